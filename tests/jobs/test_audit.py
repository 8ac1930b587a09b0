import json

import polars as pl
import pytest
from typer.testing import CliRunner

import pgmatch
from pgmatch import PgmatchError
from pgmatch.cli.app import app
from pgmatch.worker import asking, auditing
from tests.people import people


def answered(asked):
    """Row 100 + n is a copy of row n."""
    same = pl.col("left_id").cast(int) % 100 == pl.col("right_id").cast(int) % 100
    return asked.with_columns(label=same.cast(pl.Int8))


def test_an_audit_measures_the_delivered_entities_and_changes_nothing(matched, database, url, tmp_path):
    matched.decide(3, 103, False)
    matched.decide(4, 5, True)
    before, file = matched.work().entities(), tmp_path / "audit.csv"

    def run(*words):
        done = CliRunner().invoke(app, [*map(str, words), "--db", url], catch_exceptions=False)
        return done.stdout

    run("questions", "people", "--audit", "--count", 30, "--out", file)
    asked = pl.read_csv(file, infer_schema=False)
    assert asked.columns[:5] == ["left_id", "right_id", "label", "left_first_name", "right_first_name"]
    pgmatch.questions("people", 5, audit=True, database=database)  # a later audit does not get in the way
    answers = answered(asked)
    answers.select(left_id="right_id", right_id="left_id", label="label").reverse().write_csv(file)
    measured = json.loads(run("evaluate", "people", "--audit", file, "--json"))
    for figure in ("precision", "recall"):
        assert [measured[figure][end] for end in ("low", "estimate", "high")] == pytest.approx([2 / 3] * 3)
    assert "cannot see" in run("evaluate", "people", "--audit", file)
    assert (matched.work().entities(), len(matched.rows("TABLE pgmatch.people_decisions"))) == (before, 2)

    def evaluate(given):
        return pgmatch.evaluate("people", audit=given, database=database)

    assert evaluate(answers[:1]).recall.estimate is None
    with pytest.raises(PgmatchError, match="both 1 and 0"):
        evaluate(pl.concat([answers, answers[:1].with_columns(label=1 - pl.col("label"))]))
    with pytest.raises(PgmatchError, match="not one audit"):
        evaluate(pl.DataFrame({"left_id": [1, 1], "right_id": [101, 1], "label": 1}))
    pgmatch.train("people", answers, database=database)
    matched.decide(4, 5, None)
    with pytest.raises(PgmatchError, match=r"have changed .* precision was then 66\.7%"):
        matched.work(), evaluate(answers)


def test_a_scan_gives_an_audit_the_pairs_that_the_index_would(matched, database, monkeypatch):
    monkeypatch.setattr(auditing, "RECORDS_PER_BATCH", 40)

    def pairs(most_scanned):
        monkeypatch.setattr(auditing, "MOST_SCANNED", most_scanned)
        with asking.opened(database, "people") as matcher:
            found = auditing.population(matcher, matcher.members(None)).affinities
            assert isinstance(matcher.read, auditing._ScannedReads) == bool(most_scanned)
        return set(found.select("one", "other").iter_rows())

    assert pairs(1000) == pairs(0) != set()


def test_a_link_is_audited_across_its_sources_and_labels_may_name_theirs(database):
    left = people()[:40]
    right = left.with_columns(id=pl.col("id").reverse())
    pgmatch.link(left, right, database=database, name="both")
    first, again, other = (pgmatch.questions("both", 50, audit=True, seed=s, database=database) for s in (1, 1, 2))
    assert first.equals(again) and not first.equals(other)
    answers = first.with_columns(label=pl.col("left_id").cast(int) + pl.col("right_id").cast(int) == 41)
    audit = pgmatch.evaluate("both", audit=answers, database=database)
    assert (audit.inside_pairs, audit.precision.estimate, audit.recall.estimate) == (40, 1, 1)
    assert audit.precision.low < 1

    within = pl.DataFrame(
        {"left_id": "001", "right_id": "040", "label": 0, "left_source": "left", "right_source": "left"}
    )
    quality = pgmatch.evaluate("both", labels=within, database=database).pairs
    assert (quality.accuracy, quality.precision, quality.recall) == (1, None, None)
    assert pgmatch.score("both", within, database=database)["match"].to_list() == [0]

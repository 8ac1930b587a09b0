import polars as pl
import pytest

import pgmatch
from pgmatch import PgmatchError
from pgmatch.files.reading import read
from tests.people import GROUPS, groups, people
from tests.prepared import prepared


def pairs(*rows):
    return pl.DataFrame(rows, ["left_id", "right_id", "label"], orient="row")


@prepared
def folk(customers):
    truth = pl.Series([f"person {position % 40}" for position in range(45)])
    pgmatch.dedupe(people().with_columns(truth=truth), database=customers.database, name="folk", exclude=["truth"])


@pytest.fixture
def matcher(folk):
    return "folk"


def entities(database):
    return groups(pgmatch.export("folk", database=database)["entity_id"])


def test_new_questions_do_not_replace_answers_that_were_never_trained_on(database, matcher, tmp_path):
    pairs(("041", "001", 1)).write_csv(file := tmp_path / "labels.csv")
    with pytest.raises(PgmatchError, match="holds labels"):
        pgmatch.questions(matcher, database=database, out=file)
    pgmatch.train(matcher, file, database=database)
    pgmatch.questions(matcher, database=database, out=file)
    assert read(file)["label"].is_null().all()


def test_answered_questions_train_and_bind(database, db, matcher, tmp_path):
    pgmatch.questions(matcher, 3, database=database, out=tmp_path / "asked.xlsx")
    asked = read(tmp_path / "asked.xlsx")
    assert asked.columns[:5] == ["left_id", "right_id", "label", "left_first_name", "right_first_name"]
    assert 1 <= asked.height <= 3 and asked["label"].is_null().all()
    emails = dict(people().select("id", "email").rows())
    assert [emails[id] for id in asked["right_id"]] == asked["right_email"].to_list()

    pgmatch.train(matcher, pairs(("001", "041", " No"), ("002", "042", None)), database=database)
    db.execute("CREATE TABLE answers (left_id, right_id, label) AS VALUES ('003', '043', true), ('003', '043', false)")
    summary = pgmatch.train(matcher, "answers", database=database)
    assert summary.contradictions == [("003", "043")]
    assert GROUPS[0] not in entities(database)

    pgmatch.rollback(matcher, database=database)
    assert [model["active"] for model in pgmatch.models(matcher, database=database)] == [False, True, False]


def test_score_keeps_the_list_and_adds_its_verdicts(database, matcher):
    given = pairs(("001", "041", "a"), ("007", "020", "b")).with_columns(score=pl.lit("mine"))
    scored = pgmatch.score(matcher, given, database=database)
    assert scored.columns == [*given.columns, "pgmatch_score", "match"]
    assert scored["match"].to_list() == [1, 0]
    assert scored["pgmatch_score"][0] > 0.5 > scored["pgmatch_score"][1]
    assert pgmatch.score(matcher, given.clear(), database=database).height == 0
    with pytest.raises(PgmatchError, match="nobody"):
        pgmatch.score(matcher, pairs(("001", "nobody", "")), database=database)


def test_evaluate_takes_pairs_a_column_or_a_list(database, matcher):
    labels = pairs(("001", "041", "1"), ("002", "042", "1"), ("010", "011", "1"), ("012", "013", "0"))
    by_pairs = pgmatch.evaluate(matcher, database=database, labels=labels).pairs
    assert (by_pairs.accuracy, by_pairs.precision, by_pairs.recall) == (0.75, 1, pytest.approx(2 / 3))

    by_column = pgmatch.evaluate(matcher, database=database, truth_column="truth")
    assert by_column.clusters.exact.f1 == by_column.thresholds[0.5].f1 == by_column.channels["all"] == 1

    truth = pl.DataFrame({"id": ["001", "041", "020", "021"], "entity": ["a", "a", "b", "b"]})
    pairwise = pgmatch.evaluate(matcher, database=database, truth=truth).clusters.pairwise
    assert (pairwise.precision, pairwise.recall) == (1, 0.5)
    with pytest.raises(PgmatchError, match="has seen the truth"):
        pgmatch.evaluate(matcher, database=database, truth_column="email")


def test_a_new_threshold_needs_no_new_model(database, db, matcher):
    pgmatch.set_threshold(matcher, 0.25, database=database)
    assert pgmatch.status(matcher, database=database)[0]["options"]["threshold"] == 0.25
    assert len(pgmatch.models(matcher, database=database)) == 1
    with pytest.raises(PgmatchError, match="no earlier model"):
        pgmatch.rollback(matcher, database=database)
    with pytest.raises(PgmatchError, match="Choose from: folk"):
        pgmatch.export("fork", database=database)


def test_a_labelled_partner_rules_out_the_others_in_a_one_to_one_link(database):
    left, right = people()[:40], people()[:40].with_columns(id="r" + pl.col("id"))
    pgmatch.link(left, right, database=database, name="both", labels=pairs(("001", "r002", "1")))
    scored = pgmatch.score(
        "both", pairs(("001", "r001", ""), ("001", "r002", ""), ("003", "r003", "")), database=database
    )
    assert scored["match"].to_list() == [0, 1, 1]
    assert scored["score"][0] > 0.5

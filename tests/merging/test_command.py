"""`pgmatch merge` and `pgmatch unmerge`, and their Python functions."""

import json

import pytest
from typer.testing import CliRunner

import pgmatch
from pgmatch.cli.app import app


@pytest.fixture
def run(url):
    def invoke(*arguments, answer=""):
        return CliRunner().invoke(app, [*map(str, arguments), "--db", url], input=answer, catch_exceptions=False)

    return invoke


@pytest.fixture
def troubled(shop):
    """The model is unsure of rows 4 and 104, and rows 5 and 105 have a conflict that shows only at commit."""
    shop.db.execute(f"""
        UPDATE {shop.private("edges")} SET score = 0.7
        WHERE left_record IN (SELECT record FROM {shop.private("members")} WHERE key IN ('4', '104'));
        CREATE TABLE profile (owner int UNIQUE DEFERRABLE INITIALLY DEFERRED REFERENCES customer);
        INSERT INTO profile VALUES (5), (105)""")
    return shop


def test_it_shows_a_dry_run_and_merges_only_when_told(troubled, run):
    before = troubled.contents()
    shown = run("merge", "people", "--json")
    assert (shown.exit_code, troubled.contents(), troubled.merges()) == (0, before, {})
    assert "would merge 7 rows into 3" in shown.stderr and "public.orders" in shown.stderr
    assert "rows 4 and 104 score 0.70" in shown.stderr and "profile" in shown.stderr
    outcomes = [entity["outcome"] for entity in json.loads(shown.stdout[shown.stdout.index("[") :])]
    assert outcomes == ["merged", "merged", "merged", "doubtful", "refused"]

    assert run("merge", "people", "--soft-delete", "deleted_at=now", answer="y\n").exit_code == 0
    assert troubled.merges() == {101: 1, 201: 1, 102: 2, 103: 3}
    assert troubled.groups() == [[4, 104], [5, 105]]
    assert run("merge", "people", "--yes", "--include-doubtful").exit_code == 1
    assert troubled.merges().keys() == {101, 201, 102, 103, 104}

    merge_ids = troubled.one("SELECT array_agg(merge_id) FROM pgmatch.people_merges")
    assert run("unmerge", "people", *merge_ids).exit_code == 0
    assert troubled.contents() == before


def test_a_decision_ends_a_doubt_and_a_second_run_changes_nothing(troubled, url):
    troubled.decide(4, 104, True)
    chosen = [troubled.entities()[4]]
    assert pgmatch.merge("people", entities=chosen, database=url).having("merged") and troubled.merges() == {}
    merges = pgmatch.merge("people", entities=chosen, dry_run=False, database=url)
    assert (merges.changes["public.orders", "repoint"], troubled.merges()) == (2, {104: 4})
    assert pgmatch.merge("people", entities=chosen, dry_run=False, database=url).having("already merged")
    with pytest.raises(pgmatch.PgmatchError, match="no entity 987654 with duplicates"):
        pgmatch.merge("people", entities=[987654], database=url)
    with pytest.raises(pgmatch.PgmatchError, match="has no column 'gone'"):
        pgmatch.merge("people", soft_delete={"gone": True}, dry_run=False, database=url)

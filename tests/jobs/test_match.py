"""`match`, from nothing and against an indexed reference."""

import json

import polars as pl
import pytest
from typer.testing import CliRunner

import pgmatch
from pgmatch import PgmatchError
from pgmatch.cli.app import app
from tests.customers import COLUMNS, misspelt, person
from tests.prepared import prepared


def frame(rows):
    return pl.DataFrame(rows, ["id", *COLUMNS.split(", ")], orient="row")


REFERENCE = frame([(f"r{n}", *person(n)) for n in range(1, 81)] + [("twin", *person(5))])
LIST = frame([("a", *misspelt(1)), ("b", *person(1)), ("c", *person(5)), ("d", *person(900))])
ANSWERS = [("match", "r1"), ("match", "r1"), ("ambiguous", None), ("no match", None)]


def answers(result):
    return result.rows.select("outcome", "reference_id").rows()


@prepared
def master(customers):
    assert answers(pgmatch.match(LIST, REFERENCE, database=customers.database, name="master")) == ANSWERS


@pytest.fixture
def indexed(master, url):
    return lambda given, **choices: pgmatch.match(given, database=url, name="master", **choices)


def test_the_command_writes_every_row_and_leaves_nothing(url, db, tmp_path):
    for name, rows in {"list": LIST, "master": REFERENCE.rename({"email": "mail"})}.items():
        rows.write_csv(tmp_path / f"{name}.csv")
    files = [str(tmp_path / name) for name in ("list.csv", "master.csv", "out.csv")]
    done = CliRunner().invoke(app, ["match", *files[:2], "--out", files[2], "--map", "mail=email", "--db", url])
    assert done.exit_code == 0, done.output
    out = pl.read_csv(files[2])
    assert out.select(LIST.columns).equals(LIST)
    assert out.select("outcome", "reference_id").rows() == ANSWERS
    assert sorted(json.loads(out["runners_up"][2])) == ["r5", "twin"]
    assert out["reference_mail"].to_list() == [person(1)[4], person(1)[4], None, None]
    assert db.execute("SELECT count(*) FROM pgmatch.status").fetchone() == (0,)


def test_an_indexed_reference_gives_the_same_answers_and_is_only_read(indexed, db):
    db.execute(
        "CREATE TABLE lead (id text PRIMARY KEY, first_name text, surname text, birth_date date,"
        " phone text, email text)"
    )
    db.cursor().executemany("INSERT INTO lead VALUES (%s, %s, %s, %s, %s, %s)", LIST.rows())
    db.execute(f"ALTER DATABASE {db.info.dbname} SET default_transaction_read_only = on")
    assert answers(indexed("lead", mapping={"last_name": "surname"})) == ANSWERS
    assert answers(indexed(LIST.drop("birth_date"))) == ANSWERS
    assert answers(indexed(LIST.drop("birth_date").clear())) == []


def test_a_new_list_may_write_its_dates_in_its_own_way(indexed, db):
    rows = REFERENCE[10:40].select("first_name", "last_name", "birth_date")
    as_usual = indexed(rows).rows
    for style in ("%d/%m/%Y", "%m/%d/%Y"):
        found = indexed(rows.with_columns(pl.col("birth_date").str.to_date().dt.strftime(style))).rows
        assert found["probability"].equals(as_usual["probability"])
    assert as_usual["reference_id"].to_list() == REFERENCE["id"][10:40].to_list()
    assert db.execute("SELECT count(*) FROM pg_tables WHERE schemaname = 'pgmatch_files'").fetchone() == (2,)


def test_accounts_get_one_answer_each(indexed, url):
    names = frame([(n, *person(n)) for n in (7, 8, 9, 900)]).with_columns(
        iban=pl.Series(["Y", "Y", "X", "X"]), uses=pl.Series([1, 9, 1, 4])
    )
    choices = {"account": "iban", "count": "uses"}
    for result in (indexed(names, **choices), pgmatch.match(names, REFERENCE, database=url, **choices)):
        assert result.rows.select("iban", "names", "reference_id").rows() == [("Y", 2, "r8"), ("X", 2, "r9")]
    with pytest.raises(PgmatchError, match="has the count 'Y'"):
        indexed(names, account="iban", count="iban")


def test_blocks_identifiers_and_tfidf_hold_for_a_new_list(url):
    firms = pl.DataFrame(
        [("1", "Northern Oak Furniture", "GB", "GB11"), ("2", "Northern Oak Furniture", "IE", "IE22")],
        ["id", "name", "country", "vat"],
        orient="row",
    )
    options = {"method": "tfidf", "trusted": {"vat": "both"}}
    pgmatch.match(
        firms,
        firms,
        database=url,
        name="firms",
        block_by="country",
        kinds={"vat": "identifier"},
        options=options,
        threshold=0.6,
    )
    rows = [("Northern Oak Furnitures", "IE", None), ("NOF", "GB", "gb 11"), ("Northern Oak Furniture", "GB", "GB12")]
    new = pl.DataFrame(rows, firms.columns[1:], orient="row")
    assert answers(pgmatch.match(new, database=url, name="firms")) == [
        ("match", "2"),
        ("match", "1"),
        ("no match", None),
    ]
    with pytest.raises(PgmatchError, match="lacks the blocking column"):
        pgmatch.match(new.drop("country"), database=url, name="firms")


def test_a_row_that_the_filter_leaves_out_has_no_outcome(url):
    result = pgmatch.match(LIST, REFERENCE, database=url, exclude="phone", options={"filter": {"id": ["a", "d"]}})
    assert result.rows["outcome"].to_list() == ["match", None, None, "no match"]


def test_mistakes_get_one_message(indexed, url):
    for attempt, message in [
        (lambda: pgmatch.match(LIST, database=url), "Give a reference"),
        (lambda: indexed(LIST, reference=REFERENCE), "Leave out the reference"),
        (lambda: indexed(LIST, threshold=0.9), "has its threshold already"),
        (lambda: indexed(LIST, count="id"), "--account"),
        (lambda: indexed(pl.DataFrame({"colour": ["red"]})), "has none of the columns"),
    ]:
        with pytest.raises(PgmatchError, match=message):
            attempt()


def test_read_access_is_enough_to_match_a_list(indexed, db, new_role):
    reader = new_role()
    db.execute("SELECT pgmatch.grant_access(%s, 'read', 'master')", [reader.name])
    assert answers(pgmatch.match(LIST.drop("birth_date"), database=reader.url, name="master")) == ANSWERS

"""A reference with a row per alias, and every plausible reference."""

import random

import polars as pl
import pytest
from psycopg import errors

import pgmatch
from pgmatch.worker.service import run_once
from tests.sql.builds import word


def watch_list():
    """Forty listings of four aliases, one of which is nothing like the rest. Three more are namesakes of listing 9."""
    rng, rows = random.Random(0), []
    for n in range(40):
        given, middle, family, other = word(rng), word(rng), word(rng, 4), f"{word(rng)} {word(rng, 4)}"
        names = [f"{given} {middle} {family}", f"{given} {family}", f"{given} {middle} {family}i", other]
        rows += [(f"W{n}-{at}", f"W{n}", name.title(), f"{1940 + n}-03-04") for at, name in enumerate(names)]
    rows += [(f"N{n}-0", f"N{n}", *rows[36][2:]) for n in range(3)]
    return pl.DataFrame(rows, ["id", "listing", "full_name", "birth_date"], orient="row")


LISTED = watch_list()
SOUGHT = pl.DataFrame(
    [("a", *LISTED.row(0)[2:]), ("b", LISTED.row(7)[2], None), ("c", *LISTED.row(36)[2:]), ("d", "Uma Quist", None)],
    ["id", "full_name", "birth_date"],
    orient="row",
)
EVERY = [("a", "W0"), ("b", "W1"), ("c", "N0"), ("c", "N1"), ("c", "N2"), ("c", "W9"), ("d", None)]


def pairs(result):
    return sorted(result.rows.select("id", "reference_id").rows())


def test_aliases_are_one_listing_in_a_new_and_in_a_kept_matcher(url):
    first = pgmatch.match(SOUGHT, LISTED, database=url, name="watch", alias_of="listing")
    for result in (first, pgmatch.match(SOUGHT, database=url, name="watch")):
        assert result.rows["outcome"].to_list() == ["match", "match", "ambiguous", "no match"]
        assert result.rows["reference_id"].to_list() == ["W0", "W1", None, None]
        assert result.rows["reference_full_name"][1] == LISTED.row(4)[2]
    assert {("a", "W0"), ("c", "W9"), ("c", "N2")} <= set(
        pairs(pgmatch.match(SOUGHT, database=url, name="watch", all=True))
    )


def test_all_gives_a_row_for_every_namesake(url):
    assert pairs(pgmatch.match(SOUGHT, LISTED, database=url, alias_of="listing", all=True)) == EVERY


def test_with_neither_option_an_exact_name_is_never_no_match(url):
    sought = (
        LISTED.gather_every(13).drop("listing").with_columns(birth_date=pl.when(pl.col("id") < "W2").then("birth_date"))
    )
    assert "no match" not in pgmatch.match(sought, LISTED, database=url).outcomes


def test_listings_follow_the_table_and_obey_decisions(db, database):
    db.execute("CREATE TABLE listed (id text PRIMARY KEY, listing text, full_name text, birth_date date)")
    db.execute("CREATE TABLE client (id text PRIMARY KEY, full_name text, birth_date date)")
    db.cursor().executemany("INSERT INTO listed VALUES (%s, %s, %s, %s)", LISTED.rows())
    db.cursor().executemany("INSERT INTO client VALUES (%s, %s, %s)", SOUGHT.rows())
    with pytest.raises(errors.InvalidParameterValue, match="only a reference"):
        db.execute("""SELECT pgmatch.create_matcher('watch', 'listed', options => '{"alias_of": "listing"}')""")
    db.execute("""
        SELECT pgmatch.create_matcher('watch', 'listed', options =>
            '{"reference": true, "alias_of": "listing", "across_only": true, "links": "one-to-many"}');
        SELECT pgmatch.add_source('watch', 'client')
    """)

    def after(statement):
        db.execute(statement)
        run_once(database)
        return dict(db.execute("SELECT id, reference_id FROM pgmatch.watch_best WHERE outcome = 'match'"))

    assert after("SELECT") == {"a": "W0", "b": "W1"}
    assert after("INSERT INTO listed VALUES ('new', 'W5', 'Uma Quist', NULL)") == {"a": "W0", "b": "W1", "d": "W5"}
    assert db.execute("""SELECT id FROM pgmatch.search('watch', '{"full_name": "Uma Quist"}') WHERE source = 'listed'
                         LIMIT 1""").fetchall() == [("W5-0",)]
    assert after("DELETE FROM listed WHERE id IN ('W5-0', 'W1-3')") == {"a": "W0", "d": "W5"}
    assert after("UPDATE listed SET listing = 'W6' WHERE id = 'new'") == {"a": "W0", "d": "W6"}
    assert after("SELECT pgmatch.decide('watch', 'W0-2', 'a', false)") == {"d": "W6"}
    assert db.execute("SELECT main_id FROM pgmatch.watch_aliases WHERE id = 'new'").fetchall() == [("W6-0",)]


def test_a_column_of_aliases_that_only_the_reference_has_is_compared(url):
    listed = LISTED.group_by(id="listing", maintain_order=True).agg(
        pl.first("full_name", "birth_date"), aliases=pl.col("full_name").slice(1).str.join("; ")
    )
    assert pairs(pgmatch.match(SOUGHT, listed, database=url))[:2] == EVERY[:2]
    assert pairs(pgmatch.match(SOUGHT, listed, database=url, exclude="aliases"))[1] == ("b", None)

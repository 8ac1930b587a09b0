"""Paths into json and jsonb columns."""

import psycopg
import pytest

import pgmatch
from tests.customers import PLANTED, misspelt

COLUMNS = ["first_name", "last_name", "extra->>born", "extra->contact->>email"]
FOLD = """
    ALTER TABLE customer ADD extra {0};
    UPDATE customer SET extra = {0}_build_object('born', birth_date, 'tier', 'a', 'password', md5(email),
                                                 'contact', {0}_build_object('email', email));
    ALTER TABLE customer DROP birth_date, DROP email, DROP phone
"""
INSERT = """INSERT INTO customer (id, first_name, last_name, more) VALUES (%s, %s, %s, json_build_object(
    'born', %s::text, 'tier', %s::text, 'contact', json_build_object('email', %s::text)))"""


@pytest.mark.parametrize("type", ["json", "jsonb"])
def test_a_path_is_a_column_like_any_other(customers, db, type):
    customers.create()
    db.execute(FOLD.format(type))
    options = '{"filter": {"extra->>tier": "a"}, "carry": ["extra->>tier"]}'
    db.execute("SELECT pgmatch.create_matcher('people', 'customer', %s, %s)", [COLUMNS, options])
    assert customers.work().groups() == PLANTED
    kinds = customers.rows("SELECT field, kind FROM pgmatch.fields ORDER BY position")
    assert kinds[2:] == [("extra->>born", "date"), ("extra->contact->>email", "email")]

    db.execute("ALTER TABLE customer RENAME extra TO more")
    for key, tier in ((104, "a"), (105, "b")):
        first, last, born, _, email = misspelt(key - 100)
        db.execute(INSERT, [key, first, last, born, tier, email])
    assert customers.flags() == [("104", "4", "suspected")]
    if type == "json":
        db.execute(r"""INSERT INTO customer (id, more) VALUES (200, '{"born": "\u0000"}')""")
    assert customers.work().groups() == [*PLANTED, [4, 104]] and customers.status("problem") is None
    assert customers.one('SELECT count("extra->>born") FROM pgmatch.people_golden') == 30

    db.execute("ALTER TABLE customer ALTER more TYPE text")
    assert customers.work().status("state") == "paused"


def test_preview_offers_the_common_keys(customers, db, database):
    customers.create()
    db.execute(FOLD.format("jsonb"))
    offered = customers.rows("SELECT column_name FROM pgmatch.preview('customer') WHERE reason LIKE 'a common key%'")
    assert {("extra->>born",), ("extra->contact->>email",)} <= set(offered) and ("extra->>password",) not in offered
    found = pgmatch.preview("customer", columns=[",".join(COLUMNS)], database=database)
    assert [column.name for column in found.columns if column.kind] == COLUMNS and found.sample.entities == 30
    with pytest.raises(psycopg.errors.UndefinedColumn, match="A path starts at a json or jsonb column"):
        db.execute("SELECT pgmatch.preview('customer', '{last_name->>born}')")

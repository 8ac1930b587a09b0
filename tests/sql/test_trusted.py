"""Trusted identifiers in the worker, the trigger and search."""

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from tests.customers import COLUMNS, person


def write(customers, key, who, tax_id, card=None):
    query = f"INSERT INTO customer (id, {COLUMNS}, tax_id, card) VALUES (%s, %s, %s, %s, %s, %s, %s, %s)"
    customers.db.execute(query, [key, *person(who), tax_id, card])


def start(customers, **trusted):
    options = {"trusted": trusted, "kinds": {"tax_id": "identifier", "card": "identifier"}, "auto_retrain": False}
    return customers.match(**options)


def search(customers, who, tax_id):
    record = dict(zip(COLUMNS.split(", "), person(who), strict=True)) | {"tax_id": tax_id}
    return dict(customers.rows("SELECT id::int, score FROM pgmatch.search('people', %s)", Jsonb(record)))


@pytest.fixture
def taxed(customers):
    customers.create(30, 0).db.execute("ALTER TABLE customer ADD tax_id text, ADD card text")
    return customers


@pytest.mark.parametrize("live", [False, True])
def test_the_worker_obeys_identifiers_through_chains(taxed, live):
    if live:
        start(taxed, tax_id="both", card="force")
    rows = [(41, 41, "AB-11"), (42, 42, "ab 11", "C7"), (43, 43, None, "C7")]  # strangers, joined in a chain
    rows += [(51, 51, "CD-21"), (52, 51, None), (53, 51, "CD-22")]  # alike, but the ends differ
    rows += [(61, 61, "EF-31", "C8"), (62, 62, "EF-32", "C8")]  # forbidding wins
    rows += [(71, 71, "n/a"), (72, 72, "n/a")]
    for row in rows:
        write(taxed, *row)
        if live:
            taxed.work()
    if not live:
        start(taxed, tax_id="both", card="force")
    assert taxed.groups() in ([[41, 42, 43], [51, 52]], [[41, 42, 43], [52, 53]])
    taxed.db.execute("UPDATE customer SET card = NULL WHERE id = 42; UPDATE customer SET tax_id = 'CD21' WHERE id = 53")
    assert taxed.work().groups() == [[41, 42], [51, 52, 53]]


@pytest.mark.parametrize(("effect", "groups"), [("force", [[41, 42], [51, 52]]), ("forbid", [])])
def test_an_identifier_can_do_only_one_of_the_two(taxed, effect, groups):
    for row in [(41, 41, "AB11"), (42, 42, "AB11"), (51, 51, "CD21"), (52, 51, "CD22")]:
        write(taxed, *row)
    assert start(taxed, tax_id=effect).groups() == groups


def test_a_decision_overrules_an_identifier(taxed):
    for row in [(41, 41, "AB11"), (42, 42, "AB11"), (51, 51, "CD21"), (52, 51, "CD22")]:
        write(taxed, *row)
    start(taxed, tax_id="both").decide(41, 42, False)
    taxed.decide(51, 52, True)
    assert taxed.work().groups() == [[51, 52]]


def test_search_and_the_trigger_obey_identifiers(taxed):
    for row in [(41, 41, "AB11"), (51, 51, "CD21"), (52, 51, None)]:
        write(taxed, *row)
    start(taxed, tax_id="both")
    assert search(taxed, 900, "ab-11")[41] == 1
    assert {51, 52} <= search(taxed, 51, None).keys()
    assert not {51, 52} & search(taxed, 51, "CD22").keys()
    write(taxed, 42, 42, "AB11")
    write(taxed, 53, 51, "CD22")
    write(taxed, 61, 61, "EF31")
    write(taxed, 62, 62, "EF31")
    assert taxed.flags() == [("42", "41", "suspected"), ("62", "61", "suspected")]
    assert taxed.work().flags() == [("42", "41", "confirmed"), ("62", "61", "confirmed")]


def test_an_identifier_that_two_reference_rows_share_picks_neither(taxed):
    for row in [(41, 41, "AB11"), (42, 42, "AB11"), (43, 43, "CD21")]:
        write(taxed, *row)
    taxed.match(trusted={"tax_id": "force"}, kinds={"tax_id": "identifier"}, reference=True)
    taxed.db.execute(
        "CREATE TABLE lead (id int PRIMARY KEY, tax_id text); INSERT INTO lead VALUES (1, 'AB11'), (2, 'CD21')"
    )
    taxed.db.execute("SELECT pgmatch.add_source('people', 'lead')")
    query = "SELECT reference_id FROM pgmatch.people_best ORDER BY id"
    assert taxed.work().rows(query) == [(None,), ("43",)]
    taxed.db.execute("DELETE FROM customer WHERE id = 41")
    assert taxed.work().rows(query) == [("42",), ("43",)]


def test_bad_rules_are_refused(taxed):
    with pytest.raises(errors.InvalidParameterValue, match="trusted"):
        start(taxed, tax_id="always")
    with pytest.raises(errors.UndefinedColumn, match="'seen_at' is not one that"):
        start(taxed, seen_at="force")
    start(taxed, tax_id="force")
    with pytest.raises(errors.UndefinedColumn, match="trusted column"):
        taxed.db.execute("SELECT pgmatch.set_columns('people', '{first_name, email}')")

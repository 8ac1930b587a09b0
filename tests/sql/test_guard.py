import json

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from psycopg import sql

from tests.customers import misspelt, person


def guard(db, mode):
    db.execute("SELECT pgmatch.set_guard('people', %s)", [mode])


def test_a_duplicate_is_flagged_at_once_and_confirmed_later(matched):
    matched.insert(104, misspelt(4))
    matched.insert(200, person(200))
    assert matched.flags() == [("104", "4", "suspected")]
    assert matched.work().flags() == [("104", "4", "confirmed")]
    matched.decide(4, 104, False)
    assert matched.work().flags() == [("104", "4", "cleared")]


def test_an_edit_that_adds_no_likeness_is_not_rejected(matched, db):
    db.execute("""SELECT pgmatch.set_options('people', '{"threshold": 0.9999999}')""")
    matched.insert(104, misspelt(4))
    assert [4, 104] not in matched.work().groups()
    guard(db, "reject")
    assert db.execute("UPDATE customer SET first_name = upper(first_name) WHERE id IN (4, 104)").rowcount == 2
    with pytest.raises(psycopg.IntegrityError, match="duplicate"):
        db.execute("UPDATE customer SET (first_name, last_name) = (%s, %s) WHERE id = 104", person(4)[:2])


def test_a_new_catalogue_takes_products_of_one_brand(db):
    db.execute("CREATE TABLE item (id serial PRIMARY KEY, name text, brand text, sku text, price numeric)")
    db.execute("""SELECT pgmatch.create_matcher('items', 'item', options => '{"guard": "reject"}')""")
    insert = "INSERT INTO item (name, brand, sku, price) VALUES (%s, 'Lumo', %s, %s)"
    db.execute(insert, ["Lumo Ashford Rain Jacket Red S", "LU-1000-RED-S", 52])
    db.execute(insert, ["Lumo Ashwell Hoodie Red S", "LU-1001-RED-S", 114])
    with pytest.raises(psycopg.IntegrityError, match="duplicate"):
        db.execute(insert, ["Lumo Ashford Rain Jaket Red S", None, 52])


def test_flags_need_no_worker_ever(customers, db):
    customers.create()
    db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
    customers.insert(104, misspelt(4))
    assert customers.flags() == [("104", "4", "suspected")]


def test_the_first_copy_may_be_pending_or_in_the_same_statement(matched):
    matched.insert(200, person(200))
    matched.insert(201, misspelt(200))
    matched.copy([(202, *person(202)), (203, *misspelt(202))])
    assert matched.flags() == [("201", "200", "suspected"), ("203", "202", "suspected")]


def test_a_bulk_statement_only_queues_and_the_worker_flags(customers):
    customers.create(0, copies=0).copy([(n, *person(n)) for n in range(1, 200)])
    customers.match().copy([(1000, *misspelt(4))] + [(n, *person(n)) for n in range(1001, 1120)])
    assert customers.flags() == []
    assert customers.work().flags() == [("1000", "4", "confirmed")]


def test_concurrent_duplicates_end_up_flagged_and_together(matched, db, database):
    guard(db, "reject")
    with database.connect() as other, other.transaction(), db.transaction():
        matched.insert(200, person(200))
        matched.insert(201, misspelt(200), other)
    assert matched.work().flags() == [("201", "200", "confirmed")]
    assert [200, 201] in matched.groups()


def test_editing_a_known_duplicate_flags_nothing_and_moving_one_does(matched, db):
    db.execute("UPDATE customer SET email = upper(email)")
    assert matched.work().flags() == []
    db.execute("DELETE FROM customer WHERE id = 101")
    matched.copy([(101, *misspelt(9))] + [(n, *person(n)) for n in range(1001, 1120)])
    assert matched.work().flags() == [("101", "9", "confirmed")]


def test_off_flags_nothing_and_still_matches(matched, db):
    guard(db, "off")
    matched.insert(104, misspelt(4))
    assert (matched.work().flags(), matched.groups()[-1]) == ([], [4, 104])


def test_warn(matched, db):
    warnings = []
    db.add_notice_handler(lambda notice: warnings.append((notice.severity, notice.sqlstate, notice.message_primary)))
    guard(db, "warn")
    matched.insert(104, misspelt(4))
    assert warnings == [("WARNING", "01M01", "this row looks like a duplicate of row 4 of public.customer")]
    assert matched.flags() == [("104", "4", "suspected")]


def test_reject_and_its_override(matched, db):
    guard(db, "reject")
    with pytest.raises(psycopg.IntegrityError) as refusal:
        matched.copy([(n, *person(n)) for n in range(1001, 1120)] + [(104, *misspelt(4))])
    assert (refusal.value.sqlstate, json.loads(refusal.value.diag.message_detail)["id"]) == ("23M01", "4")
    assert matched.one("SELECT count(*) FROM customer") == 33
    with db.transaction():
        db.execute("SET LOCAL pgmatch.allow_duplicates = on")
        matched.insert(104, misspelt(4))
    assert matched.flags() == [("104", "4", "suspected")]
    with pytest.raises(psycopg.IntegrityError):
        matched.insert(105, misspelt(5))


def test_reject_lets_through_what_is_no_new_duplicate(matched, db):
    guard(db, "reject")
    db.execute("UPDATE customer SET phone = NULL WHERE id = 101; UPDATE customer SET id = 202 WHERE id = 102")
    db.execute("DELETE FROM customer WHERE id = 4")
    matched.insert(104, person(4))
    db.execute("TRUNCATE customer")
    matched.insert(105, person(5))
    assert matched.flags() == []


def test_reject_tells_another_size_from_a_typo(db):
    db.execute("""
        CREATE TABLE product (id serial PRIMARY KEY, title text, sku text, price numeric);
        INSERT INTO product (title, sku, price) VALUES ('Slim Fit Hoodie Navy S', 'SF-H-NAV-S', 25);
        SELECT pgmatch.create_matcher('products', 'product', options => '{"guard": "reject"}')""")
    add = "INSERT INTO product (title, sku, price) VALUES (%s, %s, 25)"
    db.execute(add, ["Slim Fit Hoodie Navy M", "SF-H-NAV-M"])
    db.execute(add, ["Slim Fit Hoodie Navy XL", "SF-H-NAV-XL"])
    with pytest.raises(psycopg.IntegrityError, match="row 1 "):
        db.execute(add, ["Slim Fit Hodie Navy S", "SF-H-NAV-S"])


def test_a_serializable_writer_only_queues(matched, db):
    db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
    matched.insert(104, misspelt(4))
    db.execute("COMMIT")
    assert matched.flags() == []
    assert matched.work().flags() == [("104", "4", "confirmed")]


@pytest.mark.parametrize("table", ["keys", "flags", "queue"])
def test_a_locked_table_of_ours_neither_fails_nor_loses_a_write(matched, db, database, table):
    with database.connect() as other, other.transaction():
        other.execute(f"LOCK TABLE {matched.private(table)}")
        matched.insert(104, misspelt(4))
    assert [4, 104] in matched.work().groups()


def test_a_broken_install_does_not_fail_a_write(matched, db):
    db.execute(f"DROP TABLE {matched.private('queue')}, pgmatch._request CASCADE")
    matched.insert(104, misspelt(4))
    assert matched.one("SELECT count(*) FROM customer") == 34


def test_the_writers_settings_are_left_as_they_were(matched, db):
    with db.transaction():
        before = matched.rows("SELECT name, setting FROM pg_settings WHERE name NOT LIKE '%.%'")
        matched.insert(104, misspelt(4))
        assert matched.rows("SELECT name, setting FROM pg_settings WHERE name NOT LIKE '%.%'") == before


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30)
SEEDED = {"derandomize": True, "deadline": None, "suppress_health_check": [HealthCheck.function_scoped_fixture]}


def test_any_text_is_guarded_without_a_fault(matched, db):
    @settings(max_examples=60, **SEEDED)
    @given(TEXT, TEXT, TEXT, st.sampled_from([1, 400]))
    def insert(first, last, contact, repeat):
        key = matched.one("SELECT max(id) + 1 FROM customer")
        matched.insert(key, (first, last * repeat, None, contact, contact * repeat))

    insert()
    # A fault would have fallen back to a bare entry, or to a request.
    assert matched.one(f"SELECT count(norm) FROM {matched.private('queue')}") == matched.status("pending") == 60
    matched.work().assert_current()


def test_any_identifier_works(customers, db):
    @settings(max_examples=6, **SEEDED)
    @given(st.lists(st.text("%$\"'\\{},. :?é青Is1", min_size=1, max_size=12), min_size=4, max_size=4, unique=True))
    def match(names):
        table, key, name, email = map(sql.Identifier, names)
        db.execute(sql.SQL("CREATE TABLE {} ({} int PRIMARY KEY, {} text, {} text)").format(table, key, name, email))
        add = sql.SQL("INSERT INTO {} VALUES ({}, 'Mina Okoye', 'mina@mail.test')").format
        db.execute(add(table, 1))
        db.execute("SELECT pgmatch.create_matcher('people', %s, %s)", [table.as_string(db), names[2:]])
        db.execute(add(table, 2))
        assert customers.flags() == [("2", "1", "suspected")]
        assert customers.work().groups() == [[1, 2]]
        db.execute(sql.SQL("SELECT pgmatch.drop_matcher('people'); DROP TABLE {}").format(table))

    match()

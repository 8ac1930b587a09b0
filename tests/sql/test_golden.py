import datetime

import pytest
from psycopg.types.json import Jsonb

from pgmatch.worker.service import run_once
from tests.customers import person

GOLDEN = "SELECT {} FROM pgmatch.people_golden JOIN pgmatch.people_entities e USING (entity_id) WHERE e.id = 1"


@pytest.fixture
def trio(customers, db):
    """Rows 1, 101 and 201 are one person, whose phone is old in two rows, new in the latest, and absent in none."""
    customers.create().insert(201, person(1))
    db.execute("""
        ALTER TABLE customer ADD tier text, ADD spent numeric;
        UPDATE customer SET seen_at = '2020-01-01';
        UPDATE customer SET phone = '+1 415 867 2200', seen_at = '2024-05-01', tier = 'gold', spent = 0 WHERE id = 101;
        UPDATE customer SET email = 'n/a', tier = 'unknown' WHERE id IN (1, 201)""")
    return customers


def match(trio, **options):
    columns = ["first_name", "last_name", "birth_date", "phone", "email"]
    trio.db.execute("SELECT pgmatch.create_matcher('people', 'customer', %s, %s)", [columns, Jsonb(options)])
    trio.decide(1, 101, True)
    trio.decide(1, 201, True)
    return trio.work()


def test_the_most_frequent_value_wins_and_no_placeholder_does(trio):
    first, last, born, phone, email = person(1)
    row = match(trio).rows(GOLDEN.format("first_name, last_name, birth_date, phone, email"))
    assert row == [(first, last, datetime.date.fromisoformat(born), phone, email)]
    assert trio.one("SELECT count(*) FROM pgmatch.people_golden") == trio.status("entities")
    origin = "SELECT id FROM pgmatch.people_golden_origins WHERE entity_id = %s AND column_name = 'email'"
    assert trio.one(origin, trio.entities()[1]) == "101"


def test_the_votes_of_a_large_entity_are_counted_as_those_of_a_small_one(db, database):
    db.execute("""
        CREATE TABLE firm AS SELECT n AS id, CASE WHEN n > 7 THEN 'GB101' ELSE 'DE202' END AS vat,
            (ARRAY['Larch Ltd', 'LARCH LTD', 'n/a', 'n/a', 'n/a', 'Holt Timber', 'n/a'])[1 + (n - 1) % 7] AS company
        FROM generate_series(1, 112) n;
        SELECT pgmatch.create_matcher('firms', 'firm', '{vat,company}', '{"key": ["id"], "trusted": {"vat": "both"}}')
    """)
    run_once(database)
    query = "SELECT entity_size, company FROM pgmatch.firms_golden ORDER BY 1"
    assert db.execute(query).fetchall() == [(7, "Larch Ltd"), (105, "Larch Ltd")]
    db.execute("DELETE FROM firm WHERE id = 3")
    run_once(database)
    assert db.execute(query).fetchall() == [(6, "Larch Ltd"), (105, "Larch Ltd")]


def test_a_thousand_carried_columns(db, database):
    names = [f"c{number}" for number in range(1000)]
    cells = ", ".join(f"nullif(id, 1) + {name[1:]} AS {name}" for name in names)
    db.execute(f"CREATE TABLE firm AS SELECT id, 'Larch Ltd' AS company, {cells} FROM generate_series(1, 2) id")
    options = Jsonb({"key": ["id"], "carry": names})
    db.execute("SELECT pgmatch.create_matcher('firms', 'firm', '{company}', %s)", [options])
    run_once(database)
    assert db.execute("TABLE pgmatch.firms_golden").fetchall() == [(1, 2, "Larch Ltd", *range(2, 1002))]
    origins = "SELECT id, count(*) FROM pgmatch.firms_golden_origins GROUP BY id"
    assert db.execute(origins).fetchall() == [("2", 1001)]


def test_rules_and_carried_columns_stay_current(trio, db):
    match(trio, golden={"phone": "most_recent"}, recency="seen_at", carry=["tier", "spent"])
    assert trio.rows(GOLDEN.format("phone, tier, spent")) == [("+1 415 867 2200", "gold", 0)]
    db.execute("UPDATE customer SET tier = 'silver' WHERE id = 101; UPDATE customer SET seen_at = now() WHERE id = 1")
    assert trio.work().rows(GOLDEN.format("phone, tier")) == [(person(1)[3], "silver")]
    db.execute("DELETE FROM customer WHERE id = 101")
    assert trio.work().rows(GOLDEN.format("email, tier")) == [(None, None)]


def test_a_preferred_source(matched, db):
    db.execute(
        "CREATE TABLE erp AS SELECT id, upper(first_name) first_name, last_name, birth_date, phone, email FROM customer"
    )
    db.execute("ALTER TABLE erp ADD PRIMARY KEY (id); SELECT pgmatch.add_source('people', 'erp')")
    db.execute("SELECT pgmatch.set_options('people', %s)", [Jsonb({"golden": {"first_name": {"source": "erp"}}})])
    assert matched.work().one(GOLDEN.format("first_name")) == person(1)[0].upper()


def test_a_users_view_survives_other_columns(matched, db):
    db.execute("CREATE VIEW mine AS SELECT last_name, phone FROM pgmatch.people_golden")
    db.execute("SELECT pgmatch.set_columns('people', '{first_name,last_name,email}')")
    db.execute("""SELECT pgmatch.set_options('people', '{"carry": ["seen_at"]}')""")
    assert matched.work().rows("SELECT count(last_name), count(phone) FROM mine") == [(30, 0)]
    assert matched.one("SELECT pg_typeof(seen_at)::text FROM pgmatch.people_golden") == "timestamp with time zone"


def test_changes_and_golden_records_need_no_lock_on_the_table(matched, db, database):
    db.execute("UPDATE customer SET first_name = 'Zed' WHERE id = 20; SELECT pgmatch.retrain('people')")
    with database.connect() as migration, migration.transaction():
        migration.execute("LOCK TABLE customer")
        assert matched.work().one("SELECT count(*) FROM pgmatch.people_golden WHERE first_name = 'Zed'") == 1

"""What pgmatch does to the application's own writes: it neither blocks them nor fails them, and its guard stays on."""

import threading
from contextlib import ExitStack

import psycopg
import pytest
from psycopg import errors

from tests.customers import DEFINITION, misspelt, person
from tests.worker.processes import wait_until

PARTITION = "CREATE TABLE part_{0} PARTITION OF customer FOR VALUES FROM ({0}00) TO ({1}00)"
BLOCKING = "SELECT granted FROM pg_locks WHERE mode = 'ShareRowExclusiveLock' AND database = %s"


@pytest.fixture
def partitioned(customers, db):
    customers.create(extra="PARTITION BY RANGE (id)")
    db.execute(PARTITION.format(0, 2))
    customers.fill()
    customers.match()
    for number in (2, 3, 4):
        db.execute(PARTITION.format(number, number + 1))
    return customers


def blocking_locks(admin):
    [(database,)] = admin.execute("SELECT oid FROM pg_database WHERE datname = current_database()")
    return admin.execute(BLOCKING, [database]).fetchall()


def test_the_worker_never_queues_for_a_new_partition_that_is_being_written(partitioned, database, admin):
    worker, seen = threading.Thread(target=partitioned.work), set()
    with database.connect() as writer, writer.transaction():
        partitioned.insert(300, person(300), writer)
        worker.start()
        while worker.is_alive():
            seen |= set(blocking_locks(admin))
        partitioned.insert(200, person(200), writer)
    assert (False,) not in seen and "part_3" in partitioned.status("problem")
    partitioned.work().assert_current()
    assert partitioned.status("problem") is None


def test_the_worker_holds_no_lock_against_writes_while_it_compares(partitioned, database, admin):
    worker = threading.Thread(target=partitioned.work)
    with database.connect() as other, other.transaction():
        other.execute(f"LOCK TABLE {partitioned.private('records')}")  # which holds the comparison up
        worker.start()
        wait_until(lambda: admin.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        held = blocking_locks(admin)
    worker.join()
    assert held == []


@pytest.mark.parametrize("mode", ["warn", "reject"])
def test_unrelated_serializable_writers_both_commit(matched, db, database, mode):
    db.execute("SELECT pgmatch.set_guard('people', %s)", [mode])
    with ExitStack() as stack:
        writers = [stack.enter_context(database.connect()) for _ in range(2)]
        for writer in writers:
            writer.execute("BEGIN ISOLATION LEVEL SERIALIZABLE")
        for turn in (200, 210):
            for at, writer in enumerate(writers):
                values = misspelt(4 + at) if (mode, turn) == ("warn", 210) else person(turn + at)
                matched.insert(turn + at, values, writer)
        for writer in writers:
            writer.execute("COMMIT")
    assert matched.status("problem") is None
    assert [flag[:2] for flag in matched.flags()] == ([("210", "4"), ("211", "5")] if mode == "warn" else [])


def test_a_serializable_writer_is_refused_a_duplicate_but_not_one_of_a_row_that_it_deleted(matched, db):
    db.execute("SELECT pgmatch.set_guard('people', 'reject')")
    db.execute("BEGIN ISOLATION LEVEL SERIALIZABLE; DELETE FROM customer WHERE id = 4")
    matched.insert(104, misspelt(4))
    with pytest.raises(psycopg.IntegrityError, match="duplicate of row 5"):
        matched.insert(105, misspelt(5))
    db.execute("ROLLBACK")


def test_many_single_writes_do_not_overflow_the_subtransaction_cache(matched, db, admin):
    query = """SELECT s.* FROM pg_stat_get_backend_idset() id, pg_stat_get_backend_subxact(id) s
               WHERE pg_stat_get_backend_pid(id) = %s"""
    with db.transaction():
        for key in range(200, 270):
            matched.insert(key, person(key))
            db.execute("UPDATE customer SET phone = NULL WHERE id = %s", [key])
        assert admin.execute(query, [db.info.backend_pid]).fetchall() == [(1, False)]
    matched.work().assert_current()


def test_reject_judges_the_rows_of_a_statement_as_it_leaves_them(matched, db):
    db.execute("SELECT pgmatch.set_guard('people', 'reject')")
    swap = """UPDATE customer c SET (first_name, last_name, birth_date, email) = (
                  SELECT first_name, last_name, birth_date, email FROM customer WHERE id = 30 - c.id)
              WHERE id IN (10, 20)"""
    assert db.execute(swap).rowcount == 2


def test_reject_after_another_owners_table_was_truncated(company):
    people = company.customers()
    company.run("app", "SELECT pgmatch.set_guard('people', 'reject'); TRUNCATE customer")
    people.insert(200, person(7))
    search = "SELECT id FROM pgmatch.search('people', jsonb_build_object('email', %s::text), 1)"
    assert company.run("reader", search, person(7)[4]) == [("200",)]
    with pytest.raises(errors.IntegrityError, match="duplicate of row 200"):
        people.work().insert(201, misspelt(7))


def test_a_virtual_column_is_guarded_and_followed(customers, db):
    if db.info.server_version < 180_000:
        pytest.skip("virtual columns came with PostgreSQL 18")
    db.execute(f"""CREATE TABLE customer (id int PRIMARY KEY, {DEFINITION},
                   full_name text GENERATED ALWAYS AS (first_name || ' ' || last_name) VIRTUAL)""")
    customers.fill()
    customers.match(guard="reject", exclude=["first_name", "last_name"])
    with pytest.raises(psycopg.IntegrityError, match="duplicate of row 4"):
        customers.insert(104, misspelt(4))
    db.execute("UPDATE customer SET first_name = 'Zed' WHERE id = 20")
    assert customers.work().one("SELECT count(*) FROM pgmatch.people_golden WHERE full_name LIKE 'Zed %'") == 1
    db.execute("ALTER TABLE customer ALTER full_name SET EXPRESSION AS (last_name || ', ' || first_name)")
    assert customers.work().one("SELECT count(*) FROM pgmatch.people_golden WHERE full_name LIKE '%, Zed'") == 1


def test_extensions_that_move_to_another_schema(customers, database, admin):
    customers.create().match(guard="reject", channels=["keys", "words", "vectors"])
    admin.execute("CREATE SCHEMA elsewhere; GRANT USAGE ON SCHEMA elsewhere TO PUBLIC")
    for name in ("pg_trgm", "fuzzystrmatch", "unaccent", "vector"):
        admin.execute(f"ALTER EXTENSION {name} SET SCHEMA elsewhere")
    with database.connect() as writer, pytest.raises(psycopg.IntegrityError, match="duplicate of row 4"):
        customers.insert(104, (misspelt(4)[0] + "é", *misspelt(4)[1:]), writer)
    customers.insert(200, person(200))
    customers.db.execute("SELECT pgmatch.rebuild('people')")
    customers.work().assert_current()

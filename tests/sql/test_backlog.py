"""What a write or a lookup costs does not grow with the queue. Costs are counted in rows and calls, never in time."""

import uuid

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from tests.customers import DEFINITION, misspelt, person

QUEUE_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE oid = %s::regclass OR oid IN (SELECT indexrelid FROM pg_index WHERE indrelid = %s::regclass)"""


def queue_rows_read(customers, query, *parameters):
    queue = customers.private("queue")
    with customers.db.transaction():
        before = customers.one(QUEUE_ROWS_READ, queue, queue)
        customers.db.execute(query, parameters)
        return customers.one(QUEUE_ROWS_READ, queue, queue) - before


def goes_the_long_way(admin, statement):
    calls = "SELECT coalesce(pg_stat_get_xact_function_calls('pgmatch._changes_sql'::regproc), 0)"
    with admin.transaction():
        admin.execute("SET LOCAL track_functions = 'pl'")
        before = admin.execute(calls).fetchone()
        admin.execute(statement)
        return admin.execute(calls).fetchone() != before


@pytest.mark.parametrize(
    ("type", "keys"),
    [("bigint", [-(2**63), 2**63 - 1, *range(1, 3000)]), ("uuid", [uuid.UUID(int=n << 90) for n in range(3000)])],
)
def test_one_rows_entity_is_found_without_reading_the_queue(customers, db, type, keys):
    db.execute(f"CREATE TABLE customer (id {type} PRIMARY KEY, {DEFINITION})")
    customers.match().copy([(key, *person(at)) for at, key in enumerate(keys)])
    db.execute(f"UPDATE customer SET phone = NULL; ANALYZE {customers.private('queue')}")
    db.execute("DELETE FROM customer WHERE id = %s", [keys.pop()])
    lookup = "SELECT entity_id FROM pgmatch.people_entities WHERE id = %s"
    entities = customers.entities()
    assert sorted(entities) == sorted(keys)
    for key in keys[:3]:
        assert customers.one(lookup, key) == entities[key]
        assert queue_rows_read(customers, lookup, key) < 20


def test_a_row_that_is_written_often_is_guarded_as_cheaply_and_found_as_it_is_now(matched, db):
    update = "UPDATE customer SET email = %s WHERE id = 20"
    costs = [queue_rows_read(matched, update, f"box{n % 2}@mail.test") for n in range(60)]
    assert costs[-1] <= costs[5]
    rewrite = (
        "UPDATE customer SET (first_name, last_name, birth_date, phone, email) = (%s, %s, %s, %s, %s) WHERE id = 20"
    )
    for number in (500, 501, 500):
        db.execute(rewrite, person(number))
    db.execute("SELECT pgmatch.set_guard('people', 'reject')")
    with pytest.raises(errors.IntegrityError, match="duplicate of row 20"):
        matched.insert(200, misspelt(500))
    matched.insert(201, misspelt(501))


def test_only_an_update_of_unused_columns_takes_the_short_way(matched, db, admin):
    touch = "UPDATE customer SET seen_at = clock_timestamp() WHERE id = 20"
    assert not goes_the_long_way(admin, touch) and matched.status("pending") == 0
    for change in ("id = 220", "phone = NULL", "first_name = upper(first_name)"):
        assert goes_the_long_way(admin, f"UPDATE customer SET {change} WHERE id IN (20, 220)")
    touch = touch.replace("20", "21")
    for change in ('RENAME phone TO "loop"', "ALTER email TYPE varchar(99)", "RENAME first_name TO to_json"):
        db.execute(f"ALTER TABLE customer {change}")
        assert goes_the_long_way(admin, touch)
        matched.work()
        assert not goes_the_long_way(admin, touch)
    assert matched.status("problem") is None
    db.execute("SELECT pgmatch.set_options('people', %s)", [Jsonb({"carry": ["seen_at"]})])
    assert goes_the_long_way(admin, touch)


def test_training_drops_old_models_but_not_the_one_in_use(matched, db):
    db.execute("""
        INSERT INTO pgmatch._model
        SELECT (jsonb_populate_record(m, jsonb_build_object('version', n))).* FROM pgmatch._model m,
               generate_series(2, pgmatch._limit('models') + 5) n""")
    db.execute("SELECT pgmatch.retrain('people')")
    assert matched.work().rows("SELECT version FROM pgmatch.models ORDER BY 1") == [(1,), *zip(range(7, 57))]

"""What a write or a lookup costs does not grow with the queue. Costs are counted in rows and calls, never in time."""

import uuid

import pytest
from psycopg import errors, sql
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


def way_of(admin, statement):
    """`long` if the trigger wrote a query, `short` if a row function had it, and `untouched` if none was needed."""
    calls = "SELECT coalesce(pg_stat_get_xact_function_calls(%s::regproc), 0)"
    ways = {"long": "pgmatch._changes_sql", "short": "pgmatch_m1.row_changes"}
    with admin.transaction():
        admin.execute("SET LOCAL track_functions = 'pl'")
        before = {way: admin.execute(calls, [name]).fetchone() for way, name in ways.items()}
        admin.execute(statement)
        taken = [way for way, name in ways.items() if admin.execute(calls, [name]).fetchone() != before[way]]
    return taken[0] if taken else "untouched"


@pytest.mark.parametrize(
    ("type", "keys"),
    [
        ("bigint", [-(2**63), 2**63 - 1, *range(1, 1000)]),
        ("uuid", [uuid.UUID(int=n << 90) for n in range(1000)]),
        ("text", [f"c-{n}" for n in range(1000)]),
    ],
)
def test_one_rows_entity_is_found_without_reading_the_queue(customers, db, type, keys):
    db.execute(f"CREATE TABLE customer (id {type} PRIMARY KEY, {DEFINITION})")
    queue = customers.match().private("queue")
    db.execute(f"VACUUM ANALYZE {queue}")
    db.execute(f"ALTER TABLE {queue} SET (autovacuum_enabled = off)")
    lookup = "SELECT entity_id FROM pgmatch.people_entities WHERE id = %s"
    planned_while_empty = sql.SQL("EXECUTE lookup({})").format
    db.prepare_threshold = None
    db.execute(f"SET plan_cache_mode = force_generic_plan; PREPARE lookup AS {lookup % '$1'}")
    assert customers.rows(planned_while_empty(keys[0])) == []
    customers.copy([(key, *person(at)) for at, key in enumerate(keys)])
    db.execute("UPDATE customer SET phone = NULL")
    db.execute("DELETE FROM customer WHERE id = %s", [keys.pop()])
    entities = customers.entities()
    assert sorted(entities) == sorted(keys)
    assert queue_rows_read(customers, planned_while_empty(keys[0])) < 20
    db.execute(f"ANALYZE {queue}; RESET plan_cache_mode")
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


def test_a_write_of_one_row_needs_no_new_query(matched, db, admin):
    touch = "UPDATE customer SET seen_at = clock_timestamp() WHERE id = 21"
    assert way_of(admin, touch) == "untouched" and matched.status("pending") == 0
    for write in (
        "UPDATE customer SET first_name = upper(first_name) WHERE id = 20",
        "DELETE FROM customer WHERE id = 19",
        "INSERT INTO customer (id, last_name) VALUES (300, 'Okoye')",
    ):
        assert way_of(admin, write) == "short"
    assert way_of(admin, "UPDATE customer SET id = 220 WHERE id = 20") == "long"
    assert matched.status("pending") == 5
    for change in ('RENAME phone TO "loop"', "ALTER email TYPE varchar(99)", "RENAME first_name TO to_json"):
        db.execute(f"ALTER TABLE customer {change}")
        assert way_of(admin, touch) == "long"
        matched.work()
        assert way_of(admin, touch) == "untouched"
        assert way_of(admin, "UPDATE customer SET birth_date = birth_date + 1 WHERE id = 22") == "short"
    assert matched.status("problem") is None
    db.execute("SELECT pgmatch.set_options('people', %s)", [Jsonb({"carry": ["seen_at"]})])
    assert way_of(admin, touch) == "long"


def test_writing_to_two_matchers_in_turn_does_not_plan_the_search_again(matched, db, admin):
    db.execute("CREATE TABLE other (LIKE customer INCLUDING ALL); SELECT pgmatch.create_matcher('others', 'other')")
    plans = []
    admin.add_notice_handler(lambda notice: plans.append(notice.context or ""))
    admin.execute("SET client_min_messages = log; SET debug_print_rewritten = on; SET debug_pretty_print = off")

    def searches_planned(key):
        plans.clear()
        for table in ("customer", "other"):
            admin.execute(f"INSERT INTO {table} (id, last_name) VALUES ({key}, 'Okoye')")
        return sum("_checked" in plan for plan in plans)

    assert searches_planned(300) > 0
    assert 0 in map(searches_planned, range(301, 305))  # autovacuum may drop a plan at any time


def test_the_short_way_follows_a_new_filter_at_once(matched, db):
    db.execute("""SELECT pgmatch.set_filter('people', '{"last_name": "Okoye"}')""")
    db.execute("INSERT INTO customer (id, last_name) VALUES (300, 'Okoye'); INSERT INTO customer VALUES (301, 'Ada')")
    assert matched.rows(f"SELECT key FROM {matched.private('queue')}") == [("300",)]


def test_training_drops_old_models_but_not_the_one_in_use(matched, db):
    db.execute("""
        INSERT INTO pgmatch._model
        SELECT (jsonb_populate_record(m, jsonb_build_object('version', n))).* FROM pgmatch._model m,
               generate_series(2, pgmatch._limit('models') + 5) n""")
    db.execute("SELECT pgmatch.retrain('people')")
    assert matched.work().rows("SELECT version FROM pgmatch.models ORDER BY 1") == [(1,), *zip(range(7, 57))]

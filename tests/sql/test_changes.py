import pytest

from tests.customers import COLUMNS, PLANTED, misspelt, person


def test_a_pending_row_is_its_own_entity_and_keeps_that_id(matched, db):
    matched.insert(200, person(200))
    matched.insert(201, person(201))
    db.execute("UPDATE customer SET phone = NULL WHERE id = 200; DELETE FROM customer WHERE id = 201")
    pending = matched.entities()
    assert 200 in pending
    assert 201 not in pending
    assert matched.work().entities() == pending


def test_every_kind_of_write_reaches_the_views(matched, db):
    matched.insert(104, misspelt(4))
    matched.copy([(105, *misspelt(5))])
    db.execute(f"UPDATE customer SET ({COLUMNS}) = (%s, %s, %s, %s, %s) WHERE id = 101", person(6))
    db.execute("UPDATE customer SET id = 202 WHERE id = 102; DELETE FROM customer WHERE id = 103")
    upsert = f"""INSERT INTO customer (id, {COLUMNS}) VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (id)
                 DO UPDATE SET ({COLUMNS}) = (%s, %s, %s, %s, %s)"""
    db.execute(upsert, [30, *person(7), *person(7)])
    db.execute(upsert, [108, *person(8), *person(8)])
    assert matched.work().groups() == [[2, 202], [4, 104], [5, 105], [6, 101], [7, 30], [8, 108]]
    matched.assert_current()


def test_truncate(matched, db):
    db.execute("TRUNCATE customer")
    matched.insert(1, person(50))
    matched.work().assert_current()
    assert matched.one("SELECT first_name FROM pgmatch.people_golden") == person(50)[0]


def test_unmatched_and_unchanged_columns_queue_nothing(matched, db):
    db.execute("UPDATE customer SET seen_at = now(), email = email")
    assert matched.status("pending") == 0


def test_a_deleted_row_leaves_every_table(matched, db, admin):
    key, values = 987654, person(60)
    matched.insert(key, values)
    matched.insert(60, values)
    matched.decide(key, 5, False)
    db.execute("SELECT pgmatch.add_labels('people', %s, '{6}', '{false}')", [[str(key)]])
    matched.work()
    db.execute("DELETE FROM customer WHERE id IN (%s, 60)", [key])
    matched.work()
    tables = matched.rows("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname LIKE 'pgmatch%'")
    for (table,) in tables:
        pattern = rf"[(,{{]{key}[,)}}]|{values[1]}"
        assert admin.execute(f"SELECT t FROM {table} t WHERE t::text ~* %s", [pattern]).fetchall() == []


def test_ids_follow_merges_and_splits(matched, db):
    first = matched.entities()
    for left, right in [(10, 11), (11, 12), (12, 13)]:
        matched.decide(left, right, True)
    assert {matched.work().entities()[key] for key in (10, 11, 12, 13)} == {first[10]}
    follow = "SELECT pgmatch.current_entity('people', %s)"
    assert matched.one(follow, first[13]) == first[10]

    db.execute("DELETE FROM customer WHERE id = 11")
    after = matched.work().entities()
    assert after[12] == after[13] == first[10]
    assert after[10] not in first.values()
    splits = matched.rows("SELECT entity_id, new_entity_id FROM pgmatch.people_history WHERE event = 'split'")
    assert splits == [(first[10], after[10])]
    db.execute("DELETE FROM customer WHERE id IN (12, 13)")
    assert matched.work().one(follow, first[13]) is None


@pytest.mark.parametrize("action", ["retrain", "rebuild", "reconcile"])
def test_ids_survive(matched, db, action):
    matched.insert(200, person(200))
    before = matched.entities()
    db.execute(f"SELECT pgmatch.{action}('people')")
    assert matched.work().entities() == before


def test_pause_lifts_the_triggers_and_resume_catches_up(matched, db):
    db.execute("SELECT pgmatch.pause('people')")
    matched.insert(104, misspelt(4))
    db.execute("DELETE FROM customer WHERE id = 101")
    assert (matched.work().status("state"), matched.status("pending")) == ("paused", 0)
    db.execute("SELECT pgmatch.resume('people')")
    assert matched.work().groups() == [*PLANTED[1:], [4, 104]]
    matched.insert(105, misspelt(5))
    assert [5, 105] in matched.work().groups()


def test_writes_with_triggers_off_are_found(matched, db):
    db.execute("ALTER TABLE customer DISABLE TRIGGER USER")
    matched.work().insert(104, misspelt(4))
    db.execute("SELECT pgmatch.reconcile('people')")
    assert [4, 104] in matched.work().groups()
    matched.insert(105, misspelt(5))
    db.execute("ALTER TABLE customer ENABLE TRIGGER USER")
    assert [5, 105] in matched.work().groups()


def test_replicated_writes_are_queued(matched, admin):
    admin.execute("SET session_replication_role = replica")
    matched.insert(104, misspelt(4), admin)
    admin.execute("UPDATE customer SET id = 202 WHERE id = 102; DELETE FROM customer WHERE id = 101")
    assert matched.work().groups() == [[2, 202], [3, 103], [4, 104]]


def test_partitions(customers, db):
    customers.create(extra="PARTITION BY RANGE (id)")
    part = "CREATE TABLE {} PARTITION OF customer FOR VALUES FROM ({}) TO ({})".format
    db.execute(part("low", 0, 100) + ";" + part("high", 100, 200))
    customers.fill()
    assert customers.match().groups() == PLANTED

    customers.insert(104, misspelt(4), table="high")
    db.execute("UPDATE customer SET id = 99 WHERE id = 103")
    assert (customers.status("pending"), customers.flags()) == (3, [("104", "4", "suspected")])
    db.execute(part("later", 200, 300))
    customers.insert(205, misspelt(5), table="later")
    assert 205 in customers.entities()
    assert customers.work().groups() == [[1, 101], [2, 102], [3, 99], [4, 104], [5, 205]]

    customers.insert(206, misspelt(6), table="later")
    assert ("206", "6", "suspected") in customers.flags()
    db.execute("TRUNCATE later; ALTER TABLE customer DETACH PARTITION high")
    customers.insert(107, misspelt(7), table="high")
    assert customers.work().groups() == [[3, 99]]
    customers.assert_current()
    db.execute("SELECT pgmatch.drop_matcher('people')")
    assert customers.rows("SELECT tgname FROM pg_trigger WHERE NOT tgisinternal") == []


def test_a_matcher_on_an_empty_table_works_from_the_first_rows_and_grows(customers):
    customers.create(0, copies=0).match()
    customers.insert(1, person(1))
    customers.insert(101, misspelt(1))
    assert customers.flags() == [("101", "1", "suspected")]
    before = customers.work().entities()
    assert customers.groups() == [[1, 101]]
    customers.copy([(1000 + n, *person(n)) for n in range(1, 300)])
    assert customers.work().groups() == [[1, 101, 1001]]
    assert (customers.status("model"), customers.entities()[1]) == (2, before[1])
    assert [(key, state) for key, _, state in customers.flags()] == [("1001", "confirmed"), ("101", "confirmed")]


def test_a_writer_whose_snapshot_predates_the_matcher(customers, database):
    customers.create()
    with database.connect() as writer:
        writer.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        customers.match().insert(104, misspelt(4), writer)
        writer.execute("COMMIT")
    assert [4, 104] in customers.work().groups()

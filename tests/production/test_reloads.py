"""Entity ids and decisions outlast rewrites, reloads and soft deletes. A row's values do not."""

import threading

import pytest

from tests.customers import COLUMNS, PLANTED, misspelt, person
from tests.prepared import prepared
from tests.worker.processes import wait_until

RELOAD = "INSERT INTO customer TABLE spare"


@prepared
def decided(customers):
    """Rows 1 and 101 are kept apart, and 4, 5 and 6 together, against what the model says."""
    customers.create().match()
    for left, right, same in [(1, 101, False), (4, 5, True), (5, 6, True)]:
        customers.decide(left, right, same)
    customers.db.execute("SELECT pgmatch.add_labels('people', '{8}', '{9}', '{false}')")
    customers.work()


def decisions(customers):
    return sorted(customers.rows("TABLE pgmatch.people_decisions"))


def state(customers):
    return customers.entities(), decisions(customers)


@pytest.mark.parametrize(
    "rewrite",
    [
        "ALTER TABLE customer ALTER phone TYPE varchar(40)",
        f"CREATE TEMP TABLE spare AS TABLE customer; TRUNCATE customer; {RELOAD}",
    ],
)
def test_a_rewrite_that_a_worker_runs_into(decided, db, database, admin, rewrite):
    before = state(decided)
    db.execute("UPDATE customer SET phone = NULL WHERE id IN (1, 101, 4, 5, 6)")
    worker = threading.Thread(target=decided.work)
    with database.connect() as migration, migration.transaction():
        migration.execute(rewrite)
        worker.start()
        wait_until(lambda: not worker.is_alive() or admin.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
    worker.join()
    decided.work().assert_current()
    assert state(decided) == before


def test_a_decided_row_that_was_edited_beyond_recognition_and_then_reloaded(decided, db):
    before = decisions(decided)
    db.execute(f"UPDATE customer SET ({COLUMNS}) = (%s, %s, %s, %s, %s) WHERE id = 5", person(500))
    db.execute(f"CREATE TABLE spare AS TABLE customer; TRUNCATE customer; {RELOAD}")
    assert decisions(decided.work()) == before


@pytest.mark.parametrize("emptying", ["TRUNCATE customer", "DELETE FROM customer"])
@pytest.mark.parametrize("meanwhile", ["reconcile", "rebuild"])
@pytest.mark.parametrize("afterwards", ["reconcile", "rebuild"])
def test_a_reload_long_after_the_table_was_emptied(decided, db, admin, emptying, meanwhile, afterwards):
    db.execute("""SELECT pgmatch.set_options('people', '{"auto_retrain": false}')""")
    before = state(decided)
    db.execute(f"CREATE TABLE spare AS TABLE customer; {emptying}; SELECT pgmatch.{meanwhile}('people')")
    assert state(decided.work()) == ({}, [])
    for (table,) in decided.rows("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname ~ '^pgmatch'"):
        assert admin.execute(f"SELECT t FROM {table} t WHERE t::text ~* %s", [person(5)[1]]).fetchall() == []

    db.execute("UPDATE spare SET phone = '617-555-0142' WHERE id IN (5, 20)")
    db.execute(f"{RELOAD} ORDER BY id DESC; SELECT pgmatch.{afterwards}('people')")
    decided.work().assert_current()
    assert state(decided) == before


def test_a_reload_in_pieces(decided, db):
    before = state(decided)
    db.execute("CREATE TABLE spare AS TABLE customer")
    db.execute("""SELECT pgmatch.set_options('people', '{"auto_retrain": false}')""")
    for piece in ("id = 5", "id < 100", "true"):
        db.execute(f"DELETE FROM customer WHERE {piece}")
        decided.work()
    for piece in ("id > 100", "id IN (4, 6)", "true"):
        db.execute(f"INSERT INTO customer SELECT * FROM spare WHERE {piece} ON CONFLICT DO NOTHING")
        decided.work()
    assert state(decided) == before


def test_rows_that_leave_the_filter_and_come_back(customers, db):
    customers.create().match(filter={"seen_at": None})
    customers.decide(1, 101, False)
    customers.decide(4, 5, True)
    before = state(customers.work())
    db.execute("UPDATE customer SET seen_at = now() WHERE id IN (1, 2, 4, 5, 20)")
    assert decisions(customers.work()) == []
    db.execute("UPDATE customer SET seen_at = NULL")
    assert state(customers.work()) == before


@pytest.mark.parametrize("worker_sees_the_gap", [False, True])
def test_a_stranger_under_an_old_key_gets_no_decisions_and_does_not_use_them_up(decided, db, worker_sees_the_gap):
    before = state(decided)
    for values in (person(600), person(6)):
        db.execute("DELETE FROM customer WHERE id = 6")
        if worker_sees_the_gap:
            decided.work()
        decided.insert(6, values)
        assert ([4, 5, 6] in decided.work().groups()) == (values == person(6))
    assert state(decided) == before


def test_a_row_comes_back_to_the_entity_that_its_own_was_merged_into(matched, db):
    db.execute("DELETE FROM customer WHERE id = 103")
    matched.work().decide(2, 3, True)
    entity = matched.work().entities()[2]
    matched.insert(103, misspelt(3))
    assert (
        matched.work().entities()[103] == entity == matched.one("SELECT pgmatch.current_entity('people', %s)", entity)
    )


def test_a_decision_that_comes_back_does_not_overrule_a_later_one(decided, db):
    db.execute("DELETE FROM customer WHERE id = 5")
    decided.work().decide(4, 6, False)
    decided.insert(5, person(5))
    entities = decided.work().entities()
    assert entities[4] != entities[6]
    assert decided.one("SELECT count(*) FROM pgmatch.people_decisions WHERE NOT binding") == 1


def test_a_row_that_the_users_own_trigger_changes_again(matched, db):
    db.execute("""
        CREATE FUNCTION tidy() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            UPDATE customer SET first_name = initcap(first_name) WHERE id = new.id;
            DELETE FROM customer WHERE id = new.id AND last_name = 'Spam';
            RETURN NULL;
        END $$;
        CREATE TRIGGER tidy AFTER INSERT ON customer FOR EACH ROW EXECUTE FUNCTION tidy();
        INSERT INTO customer (id, first_name, last_name) VALUES (200, 'ZED', 'Quill'), (201, 'EGG', 'Spam')""")
    matched.work().assert_current()
    assert matched.one("SELECT first_name FROM pgmatch.people_golden WHERE last_name = 'Quill'") == "Zed"


def test_a_write_that_commits_after_a_reconciliation_has_read_the_table(matched, db, database):
    db.execute("ALTER TABLE customer DISABLE TRIGGER USER; UPDATE customer SET first_name = 'Unseen' WHERE id = 20")
    db.execute("ALTER TABLE customer ENABLE TRIGGER USER")
    with database.connect() as writer, writer.transaction():
        writer.execute("UPDATE customer SET first_name = 'Latest' WHERE id = 20")
        db.execute("SELECT pgmatch._work_upkeep(1)")
    assert (
        matched.work().one("SELECT first_name FROM pgmatch.people_golden WHERE email = %s", person(20)[4]) == "Latest"
    )


def test_a_write_that_commits_after_the_matched_columns_have_changed(matched, db, database):
    with database.connect() as writer, writer.transaction():
        matched.insert(104, misspelt(4), writer)
        db.execute("SELECT pgmatch.set_columns('people', '{first_name,last_name,birth_date,email}')")
        matched.work()
    assert matched.work().groups() == [*PLANTED, [4, 104]]
    matched.assert_current()


def test_a_nightly_reload_of_a_large_table_keeps_its_model_and_every_id(customers, db):
    customers.create(0, copies=0).copy([(n, *(person, misspelt)[n // 2000](n % 2000)) for n in range(2400)])
    customers.match().decide(1, 2, True)
    customers.insert(5000, person(5000))
    before = state(customers.work())
    db.execute("CREATE TABLE spare AS TABLE customer; TRUNCATE customer")
    assert customers.work().entities() == {}
    db.execute(RELOAD)
    assert (state(customers.work()), customers.status("model")) == (before, 1)

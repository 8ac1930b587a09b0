import psycopg
import pytest

from tests.customers import PLANTED, misspelt


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE customer RENAME email TO mail",
        "ALTER TABLE customer RENAME id TO customer_no",
        "ALTER TABLE customer ALTER id TYPE bigint, ALTER last_name TYPE varchar(80), ALTER birth_date TYPE text",
        "ALTER TABLE customer DROP seen_at",
        "ALTER TABLE customer RENAME TO client; CREATE VIEW customer AS TABLE client",
        "CREATE SCHEMA crm; ALTER TABLE customer SET SCHEMA crm; SET search_path = crm",
    ],
)
def test_the_matcher_follows(matched, db, change):
    before = matched.entities()
    db.execute(change)
    matched.insert(104, misspelt(4))
    assert matched.flags() == [("104", "4", "suspected")]
    assert matched.work().entities() == before | {104: before[4]}
    matched.insert(105, misspelt(5))
    assert matched.work().entities()[105] == before[5]
    assert matched.status("state") == "ready"


def test_a_rewrite_that_changes_values_is_noticed(matched, db):
    db.execute("ALTER TABLE customer ALTER first_name TYPE text USING 'X' || first_name")
    assert matched.work().one("SELECT bool_and(first_name LIKE 'X%') FROM pgmatch.people_golden")


def test_a_key_of_another_type(matched, db):
    db.execute("ALTER TABLE customer ALTER id TYPE text USING 'c' || id")
    matched.insert("c104", misspelt(4))
    assert matched.work().groups() == [["c1", "c101"], ["c102", "c2"], ["c103", "c3"], ["c104", "c4"]]


def test_a_key_that_cannot_hold_the_old_ids(matched, db):
    db.execute("ALTER TABLE customer ALTER id TYPE uuid USING md5(id::text)::uuid")
    matched.work().assert_current()
    assert len(matched.groups()) == 3


def test_another_primary_key_pauses_unless_the_old_one_stays_unique(matched, db):
    db.execute(
        "ALTER TABLE customer ADD tenant int DEFAULT 1, DROP CONSTRAINT customer_pkey, ADD PRIMARY KEY (tenant, id)"
    )
    assert "has another primary key" in matched.work().status("problem")
    db.execute("CREATE UNIQUE INDEX ON customer (id)")
    matched.work().assert_current()


def test_a_dropped_column_pauses_until_others_are_chosen(matched, db):
    db.execute("ALTER TABLE customer DROP phone")
    db.execute("INSERT INTO customer SELECT 104, first_name, last_name, birth_date, email FROM customer WHERE id = 4")
    assert matched.work().status("state") == "paused"
    assert "column phone" in matched.status("problem")
    db.execute("SELECT pgmatch.set_columns('people', '{first_name,last_name,birth_date,email}')")
    assert matched.work().groups() == [*PLANTED, [4, 104]]
    matched.assert_current()


def test_a_dropped_key_breaks_no_write(matched, db):
    db.execute("ALTER TABLE customer DROP id; INSERT INTO customer (first_name) VALUES ('Ada'); DELETE FROM customer")
    assert "column id" in matched.work().status("problem")


def test_a_dropped_table_pauses_and_the_matcher_can_be_dropped(matched, db):
    db.execute("DROP TABLE customer")
    assert "was dropped" in matched.work().status("problem")
    db.execute("SELECT pgmatch.drop_matcher('people')")
    assert matched.rows("TABLE pgmatch.status") == []


@pytest.mark.parametrize("worker_sees_the_gap", [False, True])
def test_a_replaced_table_is_attached_again_and_keeps_its_ids(matched, db, worker_sees_the_gap):
    before = matched.entities()
    db.execute("CREATE TABLE fresh AS SELECT * FROM customer WHERE id <> 30 ORDER BY id DESC")
    matched.insert(104, misspelt(4), table="fresh")
    if worker_sees_the_gap:
        db.execute("DROP TABLE customer")
        matched.work()
    db.execute("ALTER TABLE IF EXISTS customer RENAME TO backup; ALTER TABLE fresh RENAME TO customer")
    del before[30]
    assert matched.work().entities() == before | {104: before[4]}
    matched.insert(105, misspelt(5))
    assert ("105", "5", "suspected") in matched.flags()


def test_a_replacement_with_repeated_ids_pauses(matched, db):
    db.execute("CREATE TABLE fresh AS TABLE customer UNION ALL TABLE customer")
    db.execute("DROP TABLE customer; ALTER TABLE fresh RENAME TO customer")
    assert "is not unique" in matched.work().status("problem")


def test_attaching_to_a_busy_table_gives_up(customers, db, database):
    customers.create()
    with database.connect() as writer, writer.transaction():
        customers.insert(104, misspelt(4), writer)
        with pytest.raises(psycopg.errors.LockNotAvailable, match="is busy"):
            customers.match()
    assert customers.rows("TABLE pgmatch.status") == []

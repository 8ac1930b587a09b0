"""The guard of a source with related tables judges the whole record, at commit."""

import psycopg
import pytest

from tests.customers import misspelt, person
from tests.sources.crm import home


@pytest.fixture
def crm(crm):
    crm.db.execute("SELECT pgmatch.set_guard('people', 'reject')")
    return crm


def refused(crm, *signups):
    try:
        with crm.db.transaction():
            for arguments in signups:
                crm.sign_up(*arguments)
    except psycopg.IntegrityError as error:
        assert error.sqlstate == "23M01"
        return True
    return False


def test_namesakes_pass_and_duplicates_do_not(crm):
    assert [refused(crm, (200 + n, 900 + n + 1, person(n))) for n in range(10, 20)] == [False] * 10
    assert [refused(crm, (300 + n, n, misspelt(n))) for n in range(10, 20)] == [True] * 10
    assert refused(crm, (400, 400), (401, 400))
    assert not refused(crm, (400, 400)) and refused(crm, (401, 400))
    assert 400 in crm.entities() and crm.flags() == []
    crm.work().assert_copied()


def test_what_counts_is_the_state_at_commit(crm):
    db = crm.db
    with db.transaction():
        crm.sign_up(105, 5)
        db.execute("DELETE FROM customer WHERE id = 105")
        with db.transaction(force_rollback=True):
            crm.sign_up(106, 6)
        crm.sign_up(107, 7)
        db.execute("DELETE FROM customer WHERE id = 7; ALTER TABLE customer ADD note text")
    with db.transaction():
        db.execute("SET LOCAL pgmatch.allow_duplicates = on")
        crm.sign_up(108, 8)
        db.execute("SET LOCAL pgmatch.allow_duplicates = off")
    assert crm.flags() == [("108", "8", "suspected")]

    crm.work()
    assert not refused(crm, (209, 903, person(9)))
    crm.work()
    with pytest.raises(psycopg.IntegrityError, match="duplicate of row 9 of"), db.transaction():
        db.execute("INSERT INTO customer_email SELECT 209, email FROM customer_email WHERE customer_id = 9")
        db.execute("INSERT INTO phone (customer_id, number) VALUES (209, %s)", [person(9)[3]])
        crm.move_in(209, home(9))
    with pytest.raises(psycopg.IntegrityError), db.transaction(force_rollback=True):
        crm.sign_up(110, 10)
        db.execute("SET CONSTRAINTS ALL IMMEDIATE")
    assert crm.flags() == [("108", "8", "confirmed")] and crm.rows("TABLE pgmatch._written") == []


def test_serializable_writers_are_guarded_and_do_not_fail_each_other(crm):
    with crm.database.connect() as other:
        crm.db.isolation_level = other.isolation_level = psycopg.IsolationLevel.SERIALIZABLE
        with crm.db.transaction(), other.transaction():
            crm.sign_up(200, 200)
            crm.sign_up(201, 201, db=other)
            for db in (crm.db, other):
                db.execute("SET CONSTRAINTS ALL IMMEDIATE")
    assert refused(crm, (105, 5)) and not refused(crm, (206, 906, person(6)))
    assert crm.status("problem") is None


def test_a_fault_at_commit_lets_the_write_through(crm):
    crm.db.execute(f"ALTER TABLE {crm.private('parts')} RENAME times TO broken")
    assert not refused(crm, (105, 5)) and "fault of its own" in crm.status("problem")
    crm.db.execute(f"ALTER TABLE {crm.private('parts')} RENAME broken TO times")
    assert [5, 105] in crm.work().groups() and crm.rows("TABLE pgmatch._written") == []

"""Where a write can pass with no trigger firing, pgmatch finds it, or says that it cannot."""

import re

import pytest
from psycopg import errors

from tests.customers import DEFINITION, PLANTED, Customers, misspelt, person


def test_a_table_that_becomes_a_partition(matched, db):
    db.execute("SELECT pgmatch.set_guard('people', 'reject')")
    db.execute("CREATE TABLE everyone (LIKE customer) PARTITION BY RANGE (id)")
    db.execute("ALTER TABLE everyone ATTACH PARTITION customer FOR VALUES FROM (0) TO (1000)")
    matched.insert(104, misspelt(4), table="everyone")
    assert matched.status("state") == "stale"
    assert matched.work().groups() == [*PLANTED, [4, 104]]
    matched.insert(200, person(200), table="everyone")
    assert 200 in matched.entities()
    with pytest.raises(errors.IntegrityError, match="duplicate of row 5"):
        matched.insert(105, misspelt(5), table="everyone")


def test_triggers_that_are_left_disabled_are_enabled_again(matched, db):
    db.execute("ALTER TABLE customer DISABLE TRIGGER USER")
    matched.work().insert(104, misspelt(4))
    assert [4, 104] in matched.work().groups()


def test_disabled_triggers_that_only_the_tables_owner_can_enable(company):
    people = company.customers()
    company.run("app", "ALTER TABLE customer DISABLE TRIGGER USER")
    people.work().insert(104, misspelt(4))
    assert people.work().status("state") == "stale"
    assert f"run as role {company.roles['app']}: SELECT pgmatch.resume('people')" in people.status("problem")
    company.run("app", "SELECT pgmatch.resume('people')")
    assert ([4, 104] in people.work().groups(), people.status("problem")) == (True, None)


def test_replicated_writes_after_all_triggers_were_disabled_and_enabled(matched, admin):
    admin.execute("ALTER TABLE customer DISABLE TRIGGER ALL; ALTER TABLE customer ENABLE TRIGGER ALL")
    matched.work().insert(200, person(200))
    assert matched.status("pending") == 1
    admin.execute("SET session_replication_role = replica")
    matched.insert(104, misspelt(4), admin)
    assert [4, 104] in matched.work().groups()


def test_an_unlogged_table_that_a_crash_has_emptied(private_server):
    with private_server.database.connect() as db:
        db.execute(f"CREATE UNLOGGED TABLE customer (id int PRIMARY KEY, {DEFINITION})")
        (customers := Customers(db, private_server.database)).fill()
        before = customers.match().entities()
    private_server.restart("immediate")
    with private_server.database.connect() as db:
        customers = Customers(db, private_server.database)
        assert (customers.status("pending"), customers.work().entities()) == (1, {})
        customers.fill()
        assert customers.work().entities() == before


def test_a_new_partition_of_another_owner_has_its_owner_told_what_to_run(company):
    company.run("app", "SELECT pgmatch.drop_matcher('people'); DROP TABLE crm.customer")
    people = company.customers().create(extra="PARTITION BY RANGE (id)")
    company.run("app", "CREATE TABLE early PARTITION OF customer FOR VALUES FROM (0) TO (200)")
    people.fill()
    people.match(guard="reject")
    company.run("app", "CREATE TABLE late PARTITION OF customer FOR VALUES FROM (200) TO (400)")
    with pytest.raises(errors.IntegrityError, match="duplicate of row 7"):
        people.insert(207, misspelt(7))
    company.run("app", "UPDATE customer SET id = 301 WHERE id = 101")
    assert people.work().groups() == [[1, 301], *PLANTED[1:]]
    assert people.status("state") == "ready" and "triggers on crm.late are incomplete" in people.status("problem")

    company.run("app", "SELECT pgmatch.resume('people')")
    people.work().insert(210, person(210))
    assert (people.status("problem"), people.status("pending")) == (None, 1)
    with pytest.raises(errors.IntegrityError, match="duplicate of row 7"):
        people.insert(207, misspelt(7), table="late")


def test_a_guard_that_falls_back_shows_in_status(matched, db, database):
    with database.connect() as other, other.transaction():
        other.execute(f"LOCK TABLE {matched.private('keys')}")
        matched.insert(104, misspelt(4))
    assert "SQLSTATE 55P03" in matched.work().status("problem") and matched.status("state") == "ready"
    db.execute("SELECT pgmatch.resume('people')")
    assert matched.status("problem") is None


def test_a_merge_that_inserts_and_updates_a_partitioned_table(customers, db):
    customers.create(extra="PARTITION BY HASH (id)")
    db.execute("CREATE TABLE part PARTITION OF customer FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    customers.fill()
    entities = customers.match().entities()
    db.execute("""
        SET enable_hashjoin = off; SET enable_mergejoin = off;
        MERGE INTO customer USING (VALUES (200), (5), (6)) v(key) ON id = key
        WHEN MATCHED THEN UPDATE SET phone = '555-0100'
        WHEN NOT MATCHED THEN INSERT (id, last_name) VALUES (key, 'Roth')
    """)
    customers.work().assert_current()
    assert entities.items() <= customers.entities().items()
    assert customers.one("SELECT record ->> 'phone' FROM pgmatch.source_rows('people', NULL, '{5}')") == "555-0100"
    db.execute("INSERT INTO customer (id) VALUES (201), (5) ON CONFLICT (id) DO UPDATE SET phone = NULL")
    assert customers.rows("TABLE pgmatch._request") == []


def test_the_advice_to_a_tables_new_owner_works_as_it_is_given(company):
    people = company.customers()
    company.run("superuser", "GRANT USAGE ON SCHEMA crm TO {stranger}; ALTER TABLE crm.customer OWNER TO {stranger}")
    company.run("stranger", "VACUUM FULL crm.customer")
    grant, resume = re.findall(r"SELECT pgmatch\.\w+\(.*?\)", people.work().status("problem"))
    company.run("app", grant)
    company.run("stranger", resume)
    assert (people.work().status("state"), people.status("problem")) == ("ready", None)

"""Sources with no primary key: views, materialised views and plain tables."""

import psycopg
import pytest
from psycopg.types.json import Jsonb

import pgmatch
from tests.customers import PLANTED, misspelt, person
from tests.production.test_foreign_code import PLANNED_CODE, TRIPWIRE


def match(db, source, **options):
    db.execute("SELECT pgmatch.create_matcher('people', %s, options => %s)", [source, Jsonb(options)])


def test_a_view_is_compared_on_demand_and_at_its_interval(customers, db):
    customers.create()
    db.execute("CREATE VIEW clients AS SELECT * FROM customer WHERE 1 / (id - 500) < 9")
    match(db, "clients", key=["id"], interval="1 hour")
    before = customers.work().entities()
    assert customers.groups() == PLANTED

    customers.insert(104, misspelt(4))
    assert customers.work().entities() == before
    db.execute("SELECT pgmatch.reconcile('people')")
    assert customers.work().entities() == before | {104: before[4]}

    db.execute("DELETE FROM customer WHERE id = 104; UPDATE pgmatch._source SET next_look = now()")
    assert customers.work().entities() == before
    db.execute("SELECT pgmatch.set_interval('people', '1 day')")
    assert customers.one("SELECT next_look > now() + interval '23 hours' FROM pgmatch._source")

    customers.insert(500, person(500))
    db.execute("SELECT pgmatch.reconcile('people')")
    assert "SQLSTATE 22012" in customers.work().status("problem")
    db.execute("CREATE OR REPLACE VIEW clients AS TABLE customer UNION ALL SELECT * FROM customer WHERE id = 7")
    assert "'7' repeats" in customers.work().status("problem")
    assert customers.entities() == before

    db.execute("DROP VIEW clients; CREATE TABLE clients AS SELECT * FROM customer WHERE id <> 500")
    assert customers.work().entities() == before and customers.status("state") == "ready"


def test_a_materialised_view_goes_by_its_unique_index_and_follows_a_refresh(customers, db):
    customers.create()
    db.execute("CREATE MATERIALIZED VIEW clients AS TABLE customer; CREATE UNIQUE INDEX ON clients (id)")
    match(db, "clients")
    before = customers.work().entities()
    customers.insert(104, misspelt(4))
    db.execute("REFRESH MATERIALIZED VIEW clients")
    assert customers.work().entities() == before | {104: before[4]}
    db.execute("REFRESH MATERIALIZED VIEW clients WITH NO DATA")
    assert "refresh it" in customers.work().status("problem") and len(customers.entities()) == 34


def test_a_table_with_no_unique_index_pauses_while_its_key_repeats(customers, db, database):
    customers.create()
    db.execute("ALTER TABLE customer DROP CONSTRAINT customer_pkey, ALTER id DROP NOT NULL")
    pgmatch.dedupe("customer", id="id", name="people", database=database)
    before = customers.entities()
    customers.insert(104, misspelt(4))
    customers.insert(None, misspelt(5))
    assert customers.work().entities() == before | {104: before[4]}
    customers.insert(9, person(900))
    assert "'9' repeats" in customers.work().status("problem")
    db.execute("DELETE FROM customer WHERE first_name = %s", [person(900)[0]])
    assert customers.work().entities() == before | {104: before[4]} and customers.status("state") == "ready"


def test_a_bad_key_is_refused(customers, db):
    customers.create()
    db.execute("CREATE VIEW clients AS SELECT *, nullif(id, 3) AS holed FROM customer")
    for options, message in [
        ({"key": ["email"]}, r"the key \(email\) of public.clients is not unique"),
        ({"key": ["holed"]}, "is null in some rows"),
        ({"key": ["number"]}, "has no column 'number'"),
        ({"key": ["id", "id"]}, "each once"),
        ({"key": "id"}, "a list of column names"),
        ({"key": ["id"], "interval": "often"}, "5 minutes"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            match(db, "clients", **options)
    assert customers.rows("TABLE pgmatch.status") == []


def test_no_code_under_a_view_runs_as_pgmatchs_owner(company):
    company.run("app", f"{TRIPWIRE}; {PLANNED_CODE}")
    company.run(
        "app",
        "CREATE VIEW crm.clients WITH (security_invoker) AS SELECT * FROM crm.customer WHERE crm.trip()",
    )
    create, keyed = "SELECT pgmatch.create_matcher(%s, %s, options => %s)", Jsonb({"key": ["id"]})
    company.run("app", create, "clients", "crm.clients", keyed)
    company.work()
    company.run("app", "DELETE FROM crm.customer WHERE id = 101; SELECT pgmatch.reconcile('clients')")
    company.work()
    assert company.run("app", "SELECT count(*) FROM pgmatch.clients_entities WHERE entity_size = 2") == [(4,)]

    for query in ("TABLE crm.customer", "SELECT 1 AS id, 'Roth' AS last_name WHERE crm.trip()"):
        company.run("owner", f"DROP VIEW IF EXISTS mine; CREATE VIEW mine AS {query}")
        with pytest.raises(psycopg.Error, match="whose code would run as pgmatch's owner"):
            company.run("owner", create, "mine", "mine", keyed)
    assert company.run("app", "SELECT is_called FROM crm.trips") == [(False,)]

"""A database that release 0.1.0 made and used, as freeze.py dumped it, opens whole and goes on working."""

import gzip
import re
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg import errors

import pgmatch
from pgmatch.database import install as installing
from pgmatch.errors import PgmatchError
from tests.customers import misspelt, person
from tests.production import snapshots
from tests.production.company import Company

MATCHERS = ["kept", "linked", "listed", "people", "staff"]


@pytest.fixture(scope="module")
def released(cluster, company_template):
    company = Company(cluster, cluster.create_database(), company_template.roles)
    cluster.create_extensions(company.name)
    dump = gzip.decompress(Path(__file__).with_name("0.1.0.sql.gz").read_bytes()).decode()
    with psycopg.connect(company.url("superuser"), autocommit=True) as connection:
        connection.execute(re.sub(r"frozen_([a-z]+)", lambda role: company.roles[role[1]], dump))
    return company


@contextmanager
def copy_of(original):
    cluster = original.cluster
    company = Company(cluster, cluster.create_database(template=original.name), original.roles)
    with company.connections:
        yield company
    cluster.drop_database(company.name)


@pytest.fixture
def old(released):
    with copy_of(released) as company:
        yield company


@pytest.fixture(scope="module")
def upgraded(released):
    """The company after `pgmatch install`, before any worker has run. `.advice` is what the command said."""
    with copy_of(released) as company:
        company.advice = upgrade(company)
        yield company


@pytest.fixture
def company(upgraded):
    with copy_of(upgraded) as company:
        yield company


def upgrade(company):
    return company.command("owner", "install").stderr


def stored(company, *suffixes):
    """The rows of each matcher's views, or of those with these suffixes."""
    query = "SELECT viewname FROM pg_views WHERE schemaname = 'pgmatch' AND viewname LIKE '%\\_%'"
    views = [view for (view,) in company.owner.execute(query) if view.endswith(suffixes or "")]
    return {view: set(company.run("owner", f"SELECT (v.*)::text FROM pgmatch.{view} v")) for view in views}


def entity_ids(company):
    return {
        (name, *row[:2]): row[2]
        for name in MATCHERS
        for row in company.run("owner", f"SELECT source, id, entity_id FROM pgmatch.{name}_members")
    }


def test_the_old_results_are_served_until_a_worker_has_rebuilt_them(old, upgraded, company):
    models = "SELECT matcher, version, active, trained_at, threshold, summary FROM pgmatch.models ORDER BY 1, 2"
    before = stored(old), old.run("owner", models), set(old.run("app", "TABLE crm.merged"))
    assert len(before[0]["people_decisions"]) == 4 and before[0]["people_history"] and len(before[1]) == 6

    assert "A worker will rebuild kept, linked, listed, people, staff" in upgraded.advice
    served = {view: rows for view, rows in stored(company).items() if view in before[0]}  # later versions add views
    assert (served, company.run("owner", models), set(company.run("app", "TABLE crm.merged"))) == before
    assert company.run("owner", "SELECT DISTINCT state FROM pgmatch.status") == [("rebuilding",)]

    people = company.customers()
    people.insert(201, misspelt(9), db=company.writer, table="crm.customer")
    assert ("201", "9", "suspected") in people.flags()
    search = "SELECT id FROM pgmatch.search('people', jsonb_build_object('email', %s::text), 1)"
    assert company.run("reader", search, person(12)[4]) == [("12",)]
    assert company.run("reader", "SELECT item FROM pgmatch.explain('people', '5', '6') LIMIT 1") == [("together",)]
    company.run("reviewer", "SELECT pgmatch.decide('people', '10', '11', true)")
    assert people.work().groups() == [[1, 101], [2, 102], [5, 6], [7, 200], [9, 201], [10, 11]]


def test_the_rebuild_keeps_ids_decisions_history_and_models(old, company):
    ids, kept = entity_ids(old), stored(old, "_decisions", "_history")
    company.work()

    assert company.run("owner", "SELECT name, state, pending, failures, problem FROM pgmatch.status ORDER BY 1") == [
        (name, "ready", 0, 0, None) for name in MATCHERS
    ]
    # The dump has a deletion and a duplicate of row 7 pending.
    del ids["people", "customer", "30"]
    assert entity_ids(company) == ids | {("people", "customer", "200"): ids["people", "customer", "7"]}
    assert all(rows <= stored(company, view)[view] for view, rows in kept.items())
    assert company.run("app", "SELECT count(*), count(phone) FROM crm.best") == [(29, 29)]

    assert company.run("app", "SELECT version, usable, active FROM pgmatch.models ORDER BY 1") == [
        (1, False, False),
        (2, False, False),
        (3, True, True),
    ]
    refusal = company.command("app", "rollback", "people", fails=True).stderr
    assert "earlier version of pgmatch" in " ".join(refusal.split())


def test_everything_goes_on_working(upgraded, company, tmp_path):
    assert f"run as role {company.roles['app']}" in " ".join(upgraded.advice.split())
    company.work()
    people, owner = company.customers(), company.url("owner")
    people.insert(201, misspelt(9), db=company.writer, table="crm.customer")
    assert [9, 201] in people.work().groups()
    assert company.allows("reviewer", "SELECT pgmatch.decide('people', '1', '2', true)")
    assert not company.allows("reader", "SELECT pgmatch.decide('people', '1', '2', true)")
    assert not company.allows("rival", "TABLE pgmatch.people_entities")

    assert pgmatch.export("kept", database=owner)["entity_id"].n_unique() == 30
    assert pgmatch.export("linked", database=owner).height == 9
    assert pgmatch.train("linked", database=owner).records == 50
    assert company.run("owner", "SELECT count(*) FROM pgmatch.listed_best WHERE outcome = 'match'") == [(10,)]

    before = people.entities()
    company.run("app", "SELECT pgmatch.rebuild('people')")
    assert "SELECT pgmatch.resume('people')" in people.work().status("problem")
    company.run("app", "SELECT pgmatch.resume('people')")
    people.work().assert_current()
    assert people.entities() == before


def test_a_command_that_needs_the_model_rebuilds_first(company):
    assert pgmatch.explain("kept", 1, 31, database=company.url("owner")).scored_by == "model"


def test_an_upgrade_ends_with_the_catalog_of_a_fresh_install(company, db):
    fresh = snapshots.catalog(db)
    # A matcher's readers have grants on the shared objects, which a fresh install has not.
    definitions = [
        {name: text.rsplit(",", 1)[0].split(',"{')[0] for name, text in catalog.items() if name in fresh}
        for catalog in (snapshots.catalog(company.owner), fresh)
    ]
    assert definitions[0] == definitions[1]


def test_every_copy_of_a_template_is_migrated(company):
    shape = """ARRAY(SELECT (attname, atttypid, attnotnull)::text FROM pg_attribute
                     WHERE attrelid = {0}.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum), {0}.relreplident"""
    tables = company.owner.execute(f"""
        SELECT c.oid::regclass::text, ({shape.format("c")}) = ({shape.format("t")}) FROM pg_class c
        LEFT JOIN pg_class t ON (t.relnamespace, t.relname::text) = ('pgmatch'::regnamespace, '_' || c.relname)
        WHERE c.relkind = 'r' AND starts_with(c.relnamespace::regnamespace::text, 'pgmatch_m')
    """).fetchall()
    assert len(tables) > 100 and [name for name, same in tables if not same] == []


def test_a_table_with_its_owners_code_in_an_index_is_not_read_until_it_has_a_reader(old):
    old.run(
        "app",
        """CREATE FUNCTION crm.tidy(text) RETURNS text IMMUTABLE RETURN lower($1);
           CREATE INDEX ON crm.customer (crm.tidy(email))""",
    )
    upgrade(old)
    people = old.customers().work()
    assert people.status("state") == "paused" and "pgmatch.resume('people')" in people.status("problem")
    with pytest.raises(errors.NoDataFound):
        old.run("reviewer", "SELECT pgmatch.decide('people', '1', '999', true)")
    old.run("app", "SELECT pgmatch.resume('people')")
    people.work().assert_current()


def test_the_old_version_is_refused_until_it_is_upgraded_and_can_be_removed(old):
    with pytest.raises(PgmatchError, match="Run `pgmatch install` to upgrade"):
        old.work()
    old.run("app", "DROP VIEW crm.merged, crm.best")
    assert installing.uninstall(installing.Database(old.url("superuser")))
    assert old.run("owner", "SELECT nspname FROM pg_namespace WHERE starts_with(nspname, 'pgmatch')") == []


def test_a_superusers_upgrade_leaves_everything_to_pgmatchs_owner(old):
    assert "belongs to role" in old.command("app", "install", fails=True).stderr
    old.command("superuser", "install")
    owners = """SELECT proowner::regrole::text FROM pg_proc WHERE pronamespace = 'pgmatch'::regnamespace
                UNION SELECT relowner::regrole::text FROM pg_class
                WHERE relnamespace::regnamespace::text ~ '^pgmatch(_m.*)?$'"""
    assert old.run("owner", owners) == [(old.roles["owner"],)]

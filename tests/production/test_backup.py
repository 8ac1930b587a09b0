"""pg_dump and pg_restore into a new server, and an upgrade of what was restored."""

import subprocess

import pytest

from pgmatch.database import install as installing
from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from pgmatch.worker.service import run_once
from tests import servers
from tests.customers import DEFINITION, PLANTED, misspelt, person
from tests.production import snapshots
from tests.production.company import Company


@pytest.fixture(scope="module")
def new_server(cluster, company_template):
    """Another server with the same roles, and its programs."""
    with servers.embedded() as server:
        other = servers.Cluster(server.start())
        with other.connection:
            for role, password in cluster.passwords.items():
                other.connection.execute(f"CREATE ROLE {role} LOGIN PASSWORD '{password}'")
            other.owner, other.passwords = cluster.owner, dict(cluster.passwords)
            yield other, server.program


def restore(url, new_server, *, role, options=()):
    """The name of a new database that holds a copy. An administrator has made its extensions."""
    other, program = new_server
    other.create_extensions(name := other.create_database())
    dumping = [program("pg_dump"), "--format=custom", "--exclude-schema=extensions", "--extension=plpgsql", url]
    restoring = [program("pg_restore"), "--exit-on-error", *options, "--dbname", other.url(name, role)]
    subprocess.run(restoring, input=subprocess.run(dumping, stdout=subprocess.PIPE, check=True).stdout, check=True)
    return name


def test_everything_survives_a_restore(company, new_server):
    people = company.customers()
    people.decide(5, 6, True)
    people.decide(3, 103, False)
    people.work().insert(200, misspelt(7))
    company.run("rival", "SELECT pgmatch.rebuild('staff')")
    company.run("worker", "SELECT pgmatch._work_upkeep(2)")
    for _ in range(3):
        company.run("worker", "SELECT pgmatch._work_finish_task(id) FROM pgmatch._work_claim_task(2)")
    before = snapshots.contents(company.owner)
    assert company.run("owner", "SELECT state, pending FROM pgmatch.status ORDER BY name") == [
        ("ready", 1),
        ("rebuilding", 1),
    ]

    other = new_server[0]
    copy = Company(other, restore(company.url("superuser"), new_server, role=other.superuser), company.roles)
    with copy.connections:
        assert snapshots.contents(copy.owner) == before
        assert snapshots.catalog(copy.owner) == snapshots.catalog(company.owner)
        restored = copy.customers()
        restored.insert(201, person(8), db=copy.writer, table="crm.customer")
        assert restored.work().groups() == [[1, 101], [2, 102], [5, 6], [7, 200], [8, 201]]
        assert people.entities().items() - restored.entities().items() == {(200, people.entities()[200])}
        assert restored.entities()[201] == restored.entities()[8]
        assert copy.run("worker", "SELECT name, state, pending, model FROM pgmatch.status ORDER BY name") == [
            ("people", "ready", 0, 1),
            ("staff", "ready", 0, 2),
        ]
        assert copy.allows("reviewer", "SELECT pgmatch.decide('people', '1', '2', true)")
        assert not copy.allows("reader", "SELECT pgmatch.decide('people', '1', '2', true)")


@pytest.fixture
def gapped(customers, db):
    """A matcher on a table with dropped columns, whose other columns a restore renumbers."""
    db.execute(f"CREATE TABLE customer (gone int, id int PRIMARY KEY, also_gone text, {DEFINITION})")
    db.execute("ALTER TABLE customer DROP gone, DROP also_gone")
    customers.fill()
    return customers.match()


def test_the_owner_can_dump_restore_and_upgrade_with_no_superuser(gapped, url, new_server):
    other = new_server[0]
    name = restore(url, new_server, role=other.owner, options=["--no-owner", "--no-privileges"])
    installing.install(database := Database(other.url(name)))
    with database.connect() as db:
        assert snapshots.catalog(db) == snapshots.catalog(gapped.db)
        restored = type(gapped)(db, database)
        assert restored.entities() == gapped.entities()
        restored.insert(200, misspelt(7))
        assert restored.work().groups() == sorted([*PLANTED, [7, 200]])
        db.execute("ALTER TABLE customer RENAME last_name TO surname")
        restored.insert(201, misspelt(8))
        assert [8, 201] in restored.work().groups()
        restored.assert_current()


OLDER_VERSION = """
    CREATE FUNCTION pgmatch._retired(integer) RETURNS integer RETURN $1;
    CREATE FUNCTION pgmatch._also_retired() RETURNS integer RETURN pgmatch._retired(1);
    CREATE FUNCTION pgmatch.retired_in_public() RETURNS integer SET search_path = pg_catalog, pg_temp RETURN 1;
    DROP FUNCTION pgmatch.explain;
    CREATE FUNCTION pgmatch.explain(matcher text, a text, b text) RETURNS text
        SET search_path = pg_catalog, pg_temp RETURN 'other arguments';
    DROP FUNCTION pgmatch.retrain;
    CREATE FUNCTION pgmatch.retrain(matcher text) RETURNS integer SET search_path = pg_catalog, pg_temp RETURN 0;
    ALTER FUNCTION pgmatch._figure RENAME TO _figure_of;
    CREATE OR REPLACE FUNCTION pgmatch._unsure(score real) RETURNS boolean RETURN pgmatch._retired(1) = 0;
"""


@pytest.fixture
def older(company):
    """The company, on a version whose functions differ from today's."""
    company.owner.execute(OLDER_VERSION)
    company.run("owner", "COMMENT ON TABLE pgmatch.alembic_version IS 'older'")
    return company


def test_a_restored_older_version_upgrades_to_the_catalog_of_a_fresh_install(older, company_template, new_server):
    older.run(
        "app",
        """CREATE VIEW crm.like_roth AS
           SELECT * FROM pgmatch.search('people', jsonb_build_object('last_name', 'Roth')) JOIN pgmatch.people_members
           USING (source, id, entity_id)""",
    )
    other = new_server[0]
    copy = Company(other, restore(older.url("superuser"), new_server, role=other.superuser), older.roles)
    fresh = Company(older.cluster, company_template.name, older.roles)
    theirs = "SELECT oid, xmin::text FROM pg_trigger UNION SELECT 'crm.like_roth'::regclass::oid, '' ORDER BY 1"
    with copy.connections, fresh.connections:
        contents, untouched = snapshots.contents(older.owner, "people_m%"), copy.run("app", theirs)
        with pytest.raises(PgmatchError, match="Run `pgmatch install`"):
            copy.work()
        installing.install(Database(copy.url("owner")))
        assert snapshots.catalog(copy.owner) == snapshots.catalog(fresh.owner)
        assert (snapshots.contents(copy.owner, "people_m%"), copy.run("app", theirs)) == (contents, untouched)
        copy.run("app", "TABLE crm.like_roth")
        copy.customers().insert(200, misspelt(7), db=copy.writer, table="crm.customer")
        assert [7, 200] in copy.customers().work().groups()
        assert copy.allows("reader", "SELECT * FROM pgmatch.explain('people', '7', '200')")


def test_an_upgrade_names_the_users_view_on_a_function_that_is_gone(older):
    older.run("app", "CREATE VIEW crm.mine AS SELECT pgmatch.retired_in_public()")
    with pytest.raises(PgmatchError, match=r"no longer has pgmatch.retired_in_public\(\), which is used by .*crm.mine"):
        installing.install(Database(older.url("owner")))
    assert older.run("app", "TABLE crm.mine") == [(1,)]


def test_an_upgrade_leaves_the_owners_own_function_in_our_schema_alone(company):
    company.run("owner", "CREATE FUNCTION pgmatch.mine() RETURNS integer RETURN 1")
    installing.install(Database(company.url("owner")))
    assert company.run("owner", "SELECT pgmatch.mine(), proacl FROM pg_proc WHERE proname = 'mine'") == [(1, None)]


def test_uninstall_leaves_the_users_schema_exactly_as_it_was(cluster, company_template, new_server):
    company = Company(cluster, cluster.create_database(), company_template.roles)
    cluster.create_extensions(company.name)

    def dump():
        command = [new_server[1]("pg_dump"), company.url("superuser")]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        return [line for line in lines if not line.startswith(("\\restrict", "\\unrestrict"))]

    with company.connections:
        company.run("superuser", "CREATE SCHEMA crm AUTHORIZATION {app}; GRANT USAGE ON SCHEMA crm TO {owner}")
        people = company.customers().create(extra="PARTITION BY RANGE (id)")
        company.run("app", "CREATE TABLE rest PARTITION OF customer DEFAULT")
        people.fill()
        before = dump()
        installing.install(owners := Database(company.url("owner")))
        company.run("owner", "SELECT pgmatch.grant_access('{app}', 'create')")
        company.run("app", "SELECT pgmatch.create_matcher('people', 'customer')")
        run_once(owners)
        with pytest.raises(PgmatchError, match=f"(?s)only the owner of crm.customer.*{company.roles['app']}"):
            installing.uninstall(owners)
        assert people.groups() == PLANTED
        assert installing.uninstall(Database(company.url("superuser")))
        assert dump() == before

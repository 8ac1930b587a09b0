"""Rules that every object must keep, checked over the catalog so that they hold for objects still to be written."""

from psycopg import errors

from pgmatch.database.connection import Database
from pgmatch.database.install import install
from tests.customers import Customers

OPEN_OBJECTS = """
    SELECT name FROM (
        SELECT oid::regprocedure::text, pronamespace, coalesce(proacl, acldefault('f', proowner)) FROM pg_proc
        UNION ALL SELECT oid::regclass::text, relnamespace, relacl FROM pg_class
        UNION ALL SELECT nspname, oid, nspacl FROM pg_namespace) o(name, schema, acl)
    WHERE schema::regnamespace::text LIKE 'pgmatch%%' AND EXISTS (
        SELECT FROM aclexplode(acl) WHERE grantee IN (0, to_regrole(%s)::oid))
"""
DEFINERS = """
    SELECT proname, proconfig, proargnames[:pronargs], proargtypes::regtype[]::text[] FROM pg_proc
    WHERE pronamespace = 'pgmatch'::regnamespace AND prosecdef AND has_function_privilege(oid, 'EXECUTE')
"""


def test_nothing_but_the_version_is_open_to_public(company):
    assert company.run("owner", OPEN_OBJECTS, company.roles["stranger"]) == [("pgmatch.alembic_version",)]


def test_every_function_is_known_as_ours(db):
    """An upgrade tells them from a user's by a leading underscore or our fixed search_path."""
    query = """SELECT proname FROM pg_proc
               WHERE pronamespace = 'pgmatch'::regnamespace AND oid NOT IN (SELECT pgmatch._functions())"""
    assert db.execute(query).fetchall() == []


def test_the_owners_default_privileges_open_nothing(cluster, company_template):
    name, stranger = cluster.create_database(), company_template.roles["stranger"]
    cluster.create_extensions(name)
    with (database := Database(cluster.url(name))).connect() as db:
        for kind in ("TABLES", "SEQUENCES", "FUNCTIONS", "SCHEMAS"):
            db.execute(f"ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO {stranger}, PUBLIC")
        install(database)
        Customers(db, database).create().match()
        assert db.execute(OPEN_OBJECTS, [stranger]).fetchall() == [("pgmatch.alembic_version",)]
        install(database)
        assert db.execute(OPEN_OBJECTS, [stranger]).fetchall() == [("pgmatch.alembic_version",)]


def test_every_function_that_runs_as_the_owner_fixes_its_search_path(company):
    definers = company.run("owner", DEFINERS)
    assert len(definers) > 50
    assert [name for name, settings, *_ in definers if "search_path=pg_catalog, pg_temp" not in settings] == []


def test_every_function_that_runs_as_the_owner_checks_its_caller(company):
    """Each is called about `staff`, by a role that administers only `people`."""
    company.run("rival", "SELECT pgmatch.rebuild('staff')")
    company.run("worker", "SELECT pgmatch._work_upkeep(2)")
    [(task,)] = company.run("owner", "SELECT min(id) FROM pgmatch._task")
    company.run("rival", "GRANT USAGE ON SCHEMA hr TO {manager}")
    by_name = {"name": "staff", "matcher_id": 2, "task_id": task, "role": company.roles["manager"], "access": "read"}
    by_type = {"jsonb": "{}", "regclass": "hr.customer", "bigint": 1, "integer": 1, "text": "1"}
    by_type |= {"double precision": 0, "boolean": "f"}

    answered = {}
    for function, _, names, types in company.run("manager", DEFINERS):
        if function == "_capture":  # only a trigger can call it, and it acts only on its matcher's own tables
            continue
        values = [by_name.get(name, by_type.get(type)) for name, type in zip(names or [], types, strict=True)]
        call = f"SELECT * FROM pgmatch.{function}({', '.join(f'%s::text::{type}' for type in types)})"
        try:
            answered[function] = company.run("manager", call, *values)
        except errors.InsufficientPrivilege:
            continue
        except errors.Error as error:
            answered[function] = error
    assert [name for _, name, *_ in answered.pop("_work_due")] == ["people"]
    assert [matcher for matcher, _ in answered.pop("_work_table_checksums")] == [1]
    assert answered == {"_worker_running": [(False,)], "_work_heartbeat": [(None,)], "_work_wait": [("",)]}
    assert company.run("owner", "SELECT count(*) FROM pgmatch._worker") == [(1,)]  # that of the first load

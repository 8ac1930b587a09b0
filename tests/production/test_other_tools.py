"""Living beside logical replication, the user's own extensions, schema dumps, backups and locales."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pgmatch
from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from tests import servers
from tests.customers import PLANTED, Customers, misspelt
from tests.production.company import command


@pytest.fixture
def bare(cluster):
    """The superuser's URL of an empty database."""
    name = cluster.create_database()
    yield cluster.url(name, cluster.superuser)
    cluster.drop_database(name)


def test_under_a_publication_of_all_tables(bare):
    with (database := Database(bare)).connect() as db:
        db.execute("CREATE PUBLICATION everything FOR ALL TABLES")
        assert "FOR TABLES IN SCHEMA" in command(bare, "install", fails=True).stderr
        assert db.execute("SELECT to_regnamespace('pgmatch')").fetchone() == (None,)
        command(bare, "install", "--allow-publication")

        customers = Customers(db, database).create().match(channels=["keys", "sorted", "vectors"])
        customers.insert(104, misspelt(4))
        customers.decide(1, 101, False)
        db.execute("DELETE FROM customer WHERE id IN (1, 2); SELECT pgmatch.retrain('people')")
        assert customers.work().groups() == [[3, 103], [4, 104]]
        lacking = """SELECT oid::regclass::text FROM pg_class c
                     WHERE relkind = 'r' AND relnamespace::regnamespace::text ~ '^pgmatch' AND relreplident <> 'f'
                       AND NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary)"""
        assert customers.rows(lacking) == []
        assert pgmatch.uninstall(bare)


def test_the_users_own_create_extension_gives_what_they_expect(bare):
    pgmatch.install(bare)
    with Database(bare).connect() as db:
        db.execute("""CREATE EXTENSION IF NOT EXISTS pg_trgm; CREATE EXTENSION IF NOT EXISTS vector;
                      CREATE TABLE note (body text, embedding vector(3));
                      CREATE INDEX ON note USING gin (body gin_trgm_ops)""")
        pgmatch.uninstall(bare)
        left = db.execute("SELECT extname FROM pg_extension ORDER BY 1").fetchall()
        assert left == [("pg_trgm",), ("plpgsql",), ("vector",)]


def test_an_upgrade_brings_hidden_extensions_into_view(bare):
    with Database(bare).connect() as db:
        db.execute("CREATE SCHEMA pgmatch_extensions; CREATE EXTENSION pg_trgm SCHEMA pgmatch_extensions")
        pgmatch.install(bare)
        assert db.execute("SELECT similarity('a', 'a')").fetchone() == (1,)


@pytest.fixture(scope="module")
def pg_dump():
    with servers.embedded() as server:
        yield server.program("pg_dump")


@pytest.fixture
def schema_only(matched, db, url, cluster, pg_dump):
    """The URL of a database that was loaded from a schema-only dump, with a view of the user's on a matcher's."""
    db.execute("CREATE VIEW merged AS SELECT * FROM pgmatch.people_entities")
    pgmatch.dedupe(pgmatch.export("people", database=url).drop("entity_id"), name="kept", database=url)
    options = ["--schema-only", "--no-owner", "--no-privileges", "--exclude-schema=extensions", "--extension=plpgsql"]
    dump = subprocess.check_output([pg_dump, *options, url], text=True)
    cluster.create_extensions(name := cluster.create_database())
    with Database(cluster.url(name)).connect() as copy:
        copy.execute(re.sub(r"(?m)^\\(un)?restrict .*", "", dump))
    yield cluster.url(name)
    cluster.drop_database(name)


def test_install_repairs_a_schema_only_dump(schema_only):
    with (database := Database(schema_only)).connect() as db:
        customers = Customers(db, database)
        customers.fill()
        with pytest.raises(PgmatchError, match="Run `pgmatch install` to repair"):
            customers.work()
        pgmatch.install(schema_only)
        assert customers.rows("TABLE merged") == customers.rows("SELECT FROM pg_trigger WHERE NOT tgisinternal") == []
        assert customers.match().groups() == PLANTED and len(customers.rows("TABLE merged")) == 33
        customers.insert(104, misspelt(4))
        assert customers.flags() == [("104", "4", "suspected")]
        frame = pgmatch.export("people", database=schema_only).drop("entity_id")
        assert pgmatch.dedupe(frame, name="kept", database=schema_only).summary.records == 34


def test_uninstall_finds_a_schema_only_dump(schema_only):
    with Database(schema_only).connect() as db:
        db.execute("DROP VIEW merged")
        assert pgmatch.uninstall(schema_only)
        assert db.execute("SELECT FROM pg_namespace WHERE nspname ~ '^pgmatch'").fetchall() == []


@pytest.mark.parametrize("action", ["retrain", "rebuild"])
def test_matching_goes_on_while_pg_dump_holds_every_table(customers, db, database, action):
    customers.create().match(channels=["keys", "vectors"])
    tables = customers.rows("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname ~ '^(pgm|public)'")
    with database.connect() as dump, dump.transaction():
        dump.execute(f"LOCK TABLE {', '.join(table for (table,) in tables)} IN ACCESS SHARE MODE")
        db.execute(f"SELECT pgmatch.{action}('people')")
        customers.insert(104, misspelt(4))
        subprocess.run([sys.executable, "-m", "pgmatch", "worker", "--once"], check=True, timeout=180, env=env_of(db))
        assert (customers.status("model"), [4, 104] in customers.groups()) == (2, True)


def env_of(db):
    return os.environ | {"PGMATCH_DATABASE_URL": db.info.dsn, "PGPASSWORD": db.info.password}


@pytest.mark.parametrize("locale", ["LOCALE 'C'", ""])
def test_blocks_ignore_case_in_any_locale(cluster, locale):
    cluster.create_extensions(name := cluster.create_database(options=locale))
    pgmatch.install(cluster.url(name))
    with (database := Database(cluster.url(name))).connect() as db:
        customers = Customers(db, database).create()
        db.execute("ALTER TABLE customer ADD town text")
        db.execute("UPDATE customer SET town = CASE WHEN id > 100 THEN 'ÉVORA' ELSE 'évora' END")
        assert customers.match(block_by="town").groups() == PLANTED
    cluster.drop_database(name)


def test_the_command_runs_on_the_oldest_typer_that_it_allows(tmp_path):
    oldest = re.search(r'"typer>=([\d.]+)"', (Path(__file__).parents[2] / "pyproject.toml").read_text())[1]
    installing = [sys.executable, "-m", "pip", "install", "-q", "--target", tmp_path, f"typer=={oldest}"]
    if subprocess.run(installing, capture_output=True).returncode:
        pytest.skip("pip cannot fetch typer")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    for arguments in (["--help"], ["dedupe", "--help"], ["db", "--help"], ["--version"]):
        done = subprocess.run(
            [sys.executable, "-m", "pgmatch", *arguments], env=os.environ | {"PYTHONPATH": path}, capture_output=True
        )
        assert (done.returncode, done.stderr) == (0, b"")

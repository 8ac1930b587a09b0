from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.script import ScriptDirectory

from pgmatch.database import schema
from pgmatch.database.connection import Database
from pgmatch.database.install import install, uninstall
from pgmatch.database.schema import require_current
from pgmatch.errors import PgmatchError
from tests.people import catalog, create_table


@pytest.fixture
def bare(cluster):
    """Connects to an empty database, as its owner or as a superuser."""
    name = cluster.create_database()
    yield lambda superuser=False: Database(cluster.url(name, cluster.superuser if superuser else None))
    cluster.drop_database(name)


def test_the_administrator_is_told_what_to_run_and_uninstall_restores_all(bare):
    with bare().connect() as db, bare(superuser=True).connect() as admin:
        create_table(db)
        db.execute("CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num")
        empty = catalog(db)
        with pytest.raises(PgmatchError, match="CREATE EXTENSION vector;") as refusal:
            install(bare())
        assert catalog(db) == empty

        admin.execute(str(refusal.value).split("\n", 1)[1])
        prepared = catalog(db)
        with ThreadPoolExecutor() as pool:
            list(pool.map(install, [bare(), bare()]))
        require_current(db)
        db.execute("SELECT pgmatch.create_matcher('customers', 'customer')")

        assert [uninstall(bare()), uninstall(bare())] == [True, False]
        assert catalog(db) == prepared
        assert db.execute("SELECT version_num, (SELECT count(*) FROM customer) FROM alembic_version").fetchall() == [
            ("theirs", 45)
        ]
        with pytest.raises(PgmatchError, match="not installed"):
            require_current(db)


def test_an_extension_that_the_user_came_to_need_outlives_uninstall(bare):
    install(database := bare(superuser=True))
    with database.connect() as db:
        db.execute("CREATE TABLE embedding (value vector(3))")
        uninstall(database)
        assert db.execute("SELECT extname FROM pg_extension ORDER BY 1").fetchall() == [("plpgsql",), ("vector",)]


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("CREATE VIEW mine AS SELECT * FROM pgmatch.customers_entities", "view public.mine"),
        ("CREATE MATERIALIZED VIEW mine AS SELECT id FROM pgmatch.customers_members", "view public.mine"),
        ("CREATE INDEX mine ON customer (pgmatch._schema(id))", "index public.mine"),
        ("CREATE TABLE pgmatch.mine AS SELECT 1", "pgmatch.mine"),
    ],
)
def test_uninstall_takes_none_of_the_users_objects_along(database, db, statement, name):
    create_table(db)
    db.execute(f"SELECT pgmatch.create_matcher('customers', 'customer'); {statement}")
    before = catalog(db)
    with pytest.raises(PgmatchError, match=f"Nothing was removed.*: {name}\\. "):
        uninstall(database)
    assert catalog(db) == before


def test_stale_functions_are_refused_until_install_replaces_them(database, db):
    before = catalog(db)
    db.execute("COMMENT ON TABLE pgmatch.alembic_version IS 'older'; DROP FUNCTION pgmatch.pause")
    with pytest.raises(PgmatchError, match="Run `pgmatch install` to upgrade"):
        require_current(db)
    install(database)
    require_current(db)
    assert catalog(db) == before


def test_a_newer_schema_is_left_alone(database, db):
    db.execute("UPDATE pgmatch.alembic_version SET version_num = '9999'")
    for action in (lambda: require_current(db), lambda: install(database), lambda: uninstall(database)):
        with pytest.raises(PgmatchError, match="Upgrade the pgmatch package"):
            action()


def test_a_failing_script_installs_nothing(bare, tmp_path, monkeypatch):
    (broken := tmp_path / "99_broken.sql").write_text("SELECT 1 / 0")
    monkeypatch.setattr(schema, "scripts", lambda: [broken])
    with (database := bare(superuser=True)).connect() as db:
        before = catalog(db)
        with pytest.raises(PgmatchError, match=r"99_broken\.sql failed: division by zero"):
            install(database)
        assert catalog(db) == before


def test_revision_files_are_named_in_alembics_order():
    history = ScriptDirectory(str(schema.ROOT / "migrations")).walk_revisions()
    assert [script.revision for script in history][::-1] == schema.revisions()

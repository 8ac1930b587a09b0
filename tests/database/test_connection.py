import traceback

import psycopg
import pytest
import sqlalchemy
from psycopg.conninfo import make_conninfo

from pgmatch.database import script
from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError


def test_every_way_to_name_a_database_reaches_it(url, database_name, monkeypatch):
    monkeypatch.setenv("PGMATCH_DATABASE_URL", url)
    alchemy = url.replace("postgresql:", "postgresql+psycopg:")
    for target in [
        None,
        url.replace("postgresql:", "postgres:"),
        make_conninfo(url, connect_timeout=5),
        url.replace("postgresql:", "postgresql+psycopg2:"),
        sqlalchemy.make_url(alchemy),
        sqlalchemy.create_engine(alchemy),
        sqlalchemy.create_engine("postgresql+psycopg://", creator=lambda: psycopg.connect(url)),
    ]:
        with Database(target).connect() as connection:
            assert connection.autocommit and connection.prepare_threshold is None
            assert connection.execute("SELECT current_database()").fetchone() == (database_name,)


def test_an_engines_pool_never_gets_our_connection_back(url):
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with Database(engine).connect() as connection:
        connection.execute("SET application_name = 'ours'")
    with engine.connect() as theirs:
        assert theirs.exec_driver_sql("SHOW application_name").scalar() != "ours"
    engine.dispose()


@pytest.mark.parametrize(
    "form",
    [
        "postgresql://me:hunter2@/db?host={folder}",
        "postgresql://me:hunter2%zz@/db?host={folder}",
        "postgresql://me:x@hunter2@/db?host={folder}",
        "postgresql://me:hunter2/x@/db?host={folder}",
        "postgresql+psycopg://me:hunter2@/db?host={folder}",
        "postgresql+psycopg://me:x@hunter2@/db?host={folder}",
        "host={folder} password=x hunter2",
        "mysql://me:hunter2@/db",
    ],
)
def test_no_failure_shows_the_password(form, tmp_path):
    with pytest.raises(PgmatchError, match="URL") as failure:
        database = Database(form.format(folder=tmp_path))
        assert "hunter2" not in repr(database)
        with database.connect():
            pass
    assert "hunter2" not in "".join(traceback.format_exception(failure.value))


def test_a_server_error_keeps_its_hint_and_drops_its_detail(database):
    with pytest.raises(PgmatchError) as failure, database.connect() as connection:
        connection.execute("DO $$ BEGIN RAISE 'no luck' USING HINT = 'Try again.', DETAIL = 'a row'; END $$")
    assert (str(failure.value), failure.value.__cause__.sqlstate) == ("no luck\nTry again.", "P0001")


def test_a_script_gets_its_placeholders_and_nothing_else_replaced(db):
    script.run(db, "CREATE TABLE made AS SELECT @extschema:pg_trgm@.similarity('a', 'a'), ':name %I %s' AS text")
    assert db.execute("TABLE made").fetchall() == [(1, ":name %I %s")]
    with pytest.raises(PgmatchError, match="extension postgis is missing"):
        script.run(db, "SELECT @extschema:postgis@.version()")

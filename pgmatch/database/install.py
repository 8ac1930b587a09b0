"""Installs, upgrades and removes pgmatch's schema, each in one transaction."""

import hashlib
from functools import cache
from pathlib import Path

import psycopg
from psycopg import sql

from pgmatch.database import prerequisites, script
from pgmatch.database.connection import Connection, Database, describe
from pgmatch.domain import storage
from pgmatch.errors import PgmatchError

PACKAGE = Path(__file__).parents[1]
# A wheel holds sql/ and migrations/ inside the package; a checkout holds them beside it.
ROOT = PACKAGE if (PACKAGE / "sql").is_dir() else PACKAGE.parent
LOCK = int.from_bytes(b"pgmatch")


def scripts() -> list[Path]:
    return sorted((ROOT / "sql").glob("*/*.sql"))


@cache
def revisions() -> list[str]:
    """A revision's file name starts with its id, which spares every command the import of Alembic."""
    return sorted(path.name.partition("_")[0] for path in (ROOT / "migrations/versions").glob("[0-9]*.py"))


@cache
def checksum() -> str:
    sources = [*scripts(), *storage.files(), PACKAGE / "database/lookups.py"]
    texts = [script.AS_OWNER, *(path.read_text("utf-8") for path in sources)]
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def installed(connection: Connection) -> tuple[str, str] | None:
    """The database's revision and the checksum of its functions."""
    if connection.execute("SELECT to_regclass('pgmatch.alembic_version')").fetchone() == (None,):
        return None
    return connection.execute(
        "SELECT version_num, obj_description(tableoid, 'pg_class') FROM pgmatch.alembic_version"
    ).fetchone()


def is_current(connection: Connection) -> bool:
    return installed(connection) == (revisions()[-1], checksum())


def require_current(connection: Connection) -> None:
    """Refuse any schema but the one that this code was written for."""
    if is_current(connection):
        return
    if _known_revision(connection) is None:
        raise PgmatchError("pgmatch is not installed in this database. Run `pgmatch install`.")
    raise PgmatchError("This database holds another version of pgmatch. Run `pgmatch install` to upgrade it.")


def install(database: Database) -> None:
    """Install pgmatch, or upgrade it to this version."""
    with database.connect() as connection:
        _apply(connection)


def keep_current(connection: Connection) -> None:
    if not is_current(connection):
        _apply(connection)


def _apply(connection: Connection) -> None:
    """Install through an autocommit connection, and leave it as it was."""
    import sqlalchemy
    from alembic import command, config

    settings = config.Config()
    settings.set_main_option("script_location", str(ROOT / "migrations").replace("%", "%%"))
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: connection, poolclass=sqlalchemy.StaticPool, use_native_hstore=False
    )
    connection.autocommit = False
    try:
        with engine.begin() as settings.attributes["connection"]:
            _begin(connection)
            _known_revision(connection)
            prerequisites.provide(connection)
            command.upgrade(settings, "head")
            _load_scripts(connection)
    except sqlalchemy.exc.DBAPIError as error:
        raise error.orig or error from None
    finally:
        if not connection.closed:
            connection.autocommit = True


def uninstall(database: Database) -> bool:
    """Remove every matcher and pgmatch itself. False if it was not installed."""
    with database.connect() as connection, connection.transaction():
        _begin(connection)
        if _known_revision(connection) is None:
            return False
        _refuse_dependents(connection)
        # Workers first finish what they hold, and then stop looking. One that went on would deadlock with the drops.
        connection.execute("SELECT pg_advisory_xact_lock(pgmatch._lock_space(), id) FROM pgmatch._matcher")
        connection.execute("LOCK TABLE pgmatch._matcher")
        for (name,) in connection.execute("SELECT name FROM pgmatch._matcher").fetchall():
            connection.execute("SELECT pgmatch.drop_matcher(%s)", [name])
        _refuse_strays(connection)
        connection.execute("DROP SCHEMA IF EXISTS pgmatch, pgmatch_files, pgmatch_stubs CASCADE")
        prerequisites.withdraw(connection)
    return True


def _begin(connection: Connection) -> None:
    connection.execute(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = pg_catalog, pg_temp;"
        " SET LOCAL client_min_messages = warning; SET LOCAL check_function_bodies = off"
    )
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])


def _known_revision(connection: Connection) -> str | None:
    found = installed(connection)
    if found and found[0] not in revisions():
        raise PgmatchError(
            f"This database holds revision {found[0]} of pgmatch's schema, which this version does not know."
            " Upgrade the pgmatch package."
        )
    return found[0] if found else None


def _load_scripts(connection: Connection) -> None:
    for path in scripts():
        try:
            script.run(connection, path.read_text("utf-8"))
        except psycopg.Error as error:
            raise PgmatchError(
                f"Nothing was installed, because sql/{path.parent.name}/{path.name} failed: {describe(error)}"
            ) from error
    connection.execute("SELECT pgmatch._check_locale()")
    connection.execute("GRANT SELECT ON pgmatch.alembic_version TO PUBLIC")
    connection.execute(sql.SQL("COMMENT ON TABLE pgmatch.alembic_version IS {}").format(checksum()))


def _refuse_dependents(connection: Connection) -> None:
    query = Path(__file__).with_name("dependents.sql").read_text("utf-8")
    if names := [name for (name,) in connection.execute(query)]:
        raise PgmatchError(
            f"Nothing was removed, because your own objects depend on pgmatch: {', '.join(names)}."
            " Drop or change them, then uninstall again."
        )


def _refuse_strays(connection: Connection) -> None:
    """A role that is itself named pgmatch makes its tables in our schema, unless it says otherwise."""
    query = """
        SELECT oid::regclass::text FROM pg_class
        WHERE relnamespace IN (to_regnamespace('pgmatch'), to_regnamespace('pgmatch_files'))
          AND relkind IN ('r', 'p', 'm') AND relname !~ '^(_|alembic_version$)' ORDER BY 1
    """
    if names := [name for (name,) in connection.execute(query)]:
        raise PgmatchError(
            f"Nothing was removed, because pgmatch's schemas hold tables that it did not make: {', '.join(names)}."
            " Move them with ALTER TABLE ... SET SCHEMA, then uninstall again."
        )

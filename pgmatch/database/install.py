"""Installs, upgrades and removes pgmatch, each in one transaction."""

import logging
from pathlib import Path

from pgmatch.database import prerequisites, schema
from pgmatch.database.connection import Database
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError

log = logging.getLogger("pgmatch.install")


def install(database: Database, allow_publication: bool = False) -> None:
    """Install pgmatch, or upgrade it to this version, or repair what a schema-only dump has left of it."""
    with database.connect() as connection:
        if not allow_publication:
            prerequisites.refuse_publication_of_all_tables(connection)
        with schema.alembic_transaction(connection) as alembic:
            schema.upgrade(connection, alembic)
        for (advice,) in connection.execute("SELECT pgmatch._advice_after_install()"):
            log.warning("%s", advice)


def uninstall(database: Database) -> bool:
    """Remove every matcher and pgmatch itself. False if it was not installed."""
    with database.connect() as connection, schema.alembic_transaction(connection) as alembic:
        if schema.known(connection) is None:
            return False
        if not schema.is_current(connection):
            schema.upgrade(connection, alembic)
        _refuse_dependents(connection)
        schema.wait_for_workers(connection)
        # Workers now stop looking. One that went on would deadlock with the drops.
        connection.execute("LOCK TABLE pgmatch._matcher")
        for (name,) in connection.execute("SELECT name FROM pgmatch._matcher").fetchall():
            connection.execute("SELECT pgmatch.drop_matcher(%s)", [name])
        _refuse_strays(connection)
        ours = prerequisites.recorded(connection)
        connection.execute("DROP SCHEMA IF EXISTS pgmatch, pgmatch_files, pgmatch_stubs CASCADE")
        prerequisites.withdraw(connection, ours)
    return True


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

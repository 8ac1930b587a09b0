"""Which version of pgmatch's schema a database holds, and bringing it to this one."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import psycopg
from psycopg import sql

from pgmatch.database import locks, prerequisites, script
from pgmatch.database.session import Connection, describe, lift_timeouts
from pgmatch.domain import storage
from pgmatch.errors import PgmatchError

if TYPE_CHECKING:
    from alembic.config import Config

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


class Installed(NamedTuple):
    revision: str
    checksum: str  # of its functions; empty if a restore has left out the table's row


def installed(connection: Connection) -> Installed | None:
    """A schema-only dump leaves out Alembic's row. It keeps the table's comment, which also names the revision."""
    query = "SELECT obj_description(oid, 'pg_class') FROM pg_class WHERE oid = to_regclass('pgmatch.alembic_version')"
    if (found := connection.execute(query).fetchone()) is None:
        return None
    revision, _, stored_checksum = (found[0] or "").rpartition(" ")
    if row := connection.execute("SELECT version_num FROM pgmatch.alembic_version").fetchone():
        return Installed(row[0], stored_checksum)
    return Installed(revision or _revision_by_tables(connection), "")


def _revision_by_tables(connection: Connection) -> str:
    """With no comment that names it: that of 0.1.0, or of a dump made without comments."""
    has_later_tables = connection.execute("SELECT to_regclass('pgmatch._departed') IS NOT NULL").fetchone() == (True,)
    return revisions()[-1] if has_later_tables else "0002"


def is_current(connection: Connection) -> bool:
    return installed(connection) == (revisions()[-1], checksum())


def require_current(connection: Connection) -> None:
    """Refuse any schema but the one that this code was written for."""
    if is_current(connection):
        return
    if (found := known(connection)) is None:
        raise PgmatchError("pgmatch is not installed in this database. Run `pgmatch install`.")
    if not found.checksum:
        raise PgmatchError("pgmatch was restored here without its rows. Run `pgmatch install` to repair it.")
    raise PgmatchError("This database holds another version of pgmatch. Run `pgmatch install` to upgrade it.")


def keep_current(connection: Connection) -> None:
    if not is_current(connection):
        with alembic_transaction(connection) as alembic:
            upgrade(connection, alembic)


@contextmanager
def alembic_transaction(connection: Connection) -> Iterator["Config"]:
    """A transaction that Alembic can join, on an autocommit connection, which it leaves as it was."""
    import sqlalchemy
    from alembic.config import Config

    settings = Config()
    settings.set_main_option("script_location", str(ROOT / "migrations").replace("%", "%%"))
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://", creator=lambda: connection, poolclass=sqlalchemy.StaticPool, use_native_hstore=False
    )
    connection.autocommit = False
    try:
        with engine.begin() as settings.attributes["connection"]:
            _begin(connection)
            yield settings
    except sqlalchemy.exc.DBAPIError as error:
        raise error.orig or error from None
    finally:
        if not connection.closed:
            connection.autocommit = True


def upgrade(connection: Connection, alembic: "Config") -> None:
    from alembic import command

    found = known(connection)
    with _as_owner(connection):
        made = prerequisites.provide(connection)
        if found:
            wait_for_workers(connection)
            locks.lock_for_upgrade(connection, found.revision, with_tables=found.revision != revisions()[-1])
            restore = "INSERT INTO pgmatch.alembic_version VALUES (%s) ON CONFLICT DO NOTHING"
            connection.execute(restore, [found.revision])
        command.upgrade(alembic, "head")
    prerequisites.record(connection, made)  # a superuser can move extensions that the owner cannot
    with _as_owner(connection):
        _load_scripts(connection)


@contextmanager
def _as_owner(connection: Connection) -> Iterator[None]:
    """Act as the role that owns the installed functions. A superuser's new ones would run with a superuser's rights."""
    query = """
        SELECT current_setting('role'), pg_get_userbyid(proowner), pg_has_role(proowner, 'SET') FROM pg_proc
        WHERE pronamespace = to_regnamespace('pgmatch') AND proname = '_open'
          AND pg_get_userbyid(proowner) <> current_user
    """
    if (found := connection.execute(query).fetchone()) is None:
        yield
        return
    previous, owner, may = found
    if not may:
        raise PgmatchError(f"Nothing was changed, because pgmatch belongs to role {owner}. Run this as that role.")
    connection.execute("SELECT set_config('role', %s, true)", [owner])
    yield
    connection.execute("SELECT set_config('role', %s, true)", [previous])


def wait_for_workers(connection: Connection) -> None:
    """They finish what they hold, and can take nothing more until this transaction ends."""
    connection.execute("SELECT pg_advisory_xact_lock(pgmatch._lock_space(), id) FROM pgmatch._matcher")


def _begin(connection: Connection) -> None:
    connection.execute(
        "SET TRANSACTION ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = pg_catalog, pg_temp;"
        " SET LOCAL client_min_messages = warning; SET LOCAL check_function_bodies = off"
    )
    lift_timeouts(connection)
    connection.execute("SELECT pg_advisory_xact_lock(%s)", [LOCK])


def known(connection: Connection) -> Installed | None:
    found = installed(connection)
    if found and found.revision not in revisions():
        raise PgmatchError(
            f"This database holds revision {found.revision} of pgmatch's schema, which this version does not know."
            " Upgrade the pgmatch package."
        )
    return found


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
    comment = f"{revisions()[-1]} {checksum()}"
    connection.execute(sql.SQL("COMMENT ON TABLE pgmatch.alembic_version IS {}").format(comment))

"""Where the database is, and connections to it."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, TypeAlias

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.rows import tuple_row

from pgmatch.database.schema import keep_current
from pgmatch.database.session import Connection, describe, with_hint
from pgmatch.errors import PgmatchError

if TYPE_CHECKING:
    from sqlalchemy import URL, Engine

    from pgmatch.database.embedded.server import Server

Target: TypeAlias = "Database | str | URL | Engine | None"

log = logging.getLogger("pgmatch.server")

MALFORMED = (
    "The database URL is malformed. Write it as postgresql://user:password@host:5432/database,"
    " with any @, / or % in the password percent-encoded."
)
# The rest of such a password would be taken for the host or the database, and shown in errors.
BARE_PASSWORD = re.compile(r"[\w+]+://([^/@]*@[^?]*@|[^/@]*/[^?]*@)")


class Database:
    """A libpq URL or conninfo, a SQLAlchemy URL or engine, or None for PGMATCH_DATABASE_URL, else the embedded server.

    It holds no connection, so threads can share it.
    """

    def __init__(self, target: Target = None) -> None:
        self._engine: Engine | None = None
        self._parameters: dict[str, Any] | None = None
        self._installed = False
        target = target or os.environ.get("PGMATCH_DATABASE_URL") or None
        if isinstance(target, str) and BARE_PASSWORD.match(target):
            raise PgmatchError(MALFORMED)
        if isinstance(target, Database):
            self._engine, self._parameters = target._engine, target._parameters
        elif isinstance(target, str) and not re.match(r"postgresql\+\w+://", target):
            self._parameters = _from_libpq(target)
        elif target:
            self._engine, self._parameters = _from_sqlalchemy(target)

    @property
    def embedded(self) -> bool:
        return self._parameters is None

    def __repr__(self) -> str:
        shown = {key: value for key, value in (self._parameters or {}).items() if key in ("host", "port", "dbname")}
        return "Database(embedded)" if self.embedded else f"Database({shown})"

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """An autocommit connection, whose notices are logged.

        A server error that leaves the block becomes a PgmatchError, with the psycopg error as its `__cause__`.
        """
        try:
            connection = self._open()
        except psycopg.Error as error:
            raise PgmatchError(
                f"Cannot connect to the database: {str(error).splitlines()[0]}\n"
                "Check that the server is running, and the URL in --db or PGMATCH_DATABASE_URL."
            ) from error
        with closing(connection):
            connection.autocommit = True
            connection.prepare_threshold = None  # a pooler may hand each transaction to another server session
            connection.add_notice_handler(_log_notice)
            try:
                if self.embedded and not self._installed:
                    keep_current(connection)
                    self._installed = True
                yield connection
            except psycopg.Error as error:
                raise PgmatchError(describe(error)) from error

    def _open(self) -> Connection:
        if self._engine is not None:
            return _detach(self._engine)
        given = _from_libpq(embedded_server().start()) if self._parameters is None else self._parameters
        defaults = {"fallback_application_name": "pgmatch", "connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", 10)}
        parameters: dict[str, Any] = defaults | given | {"client_encoding": "UTF8"}
        return psycopg.connect(**parameters)


def _log_notice(notice: psycopg.errors.Diagnostic) -> None:
    log.log(logging.WARNING if notice.severity_nonlocalized == "WARNING" else logging.INFO, "%s", with_hint(notice))


def embedded_server() -> "Server":
    if os.name != "posix":
        raise PgmatchError("The embedded server needs Linux or macOS. Give a database with --db.")
    from pgmatch.database.embedded.server import Server

    return Server()


def _from_libpq(text: str) -> dict[str, Any]:
    with suppress(psycopg.Error):  # libpq's message would quote the text
        return dict(conninfo_to_dict(text))
    raise PgmatchError(MALFORMED)


def _from_sqlalchemy(target: "str | URL | Engine") -> "tuple[Engine | None, dict[str, Any]]":
    import sqlalchemy

    if isinstance(target, sqlalchemy.Engine):
        url, engine = target.url, target if target.driver == "psycopg" else None
    else:
        try:
            url, engine = sqlalchemy.make_url(target), None
        except (sqlalchemy.exc.ArgumentError, ValueError):
            raise PgmatchError("The database must be a PostgreSQL URL or a SQLAlchemy engine.") from None
    if url.get_backend_name() != "postgresql":
        raise PgmatchError(f"pgmatch needs PostgreSQL, and this is a {url.get_backend_name()} database.")
    url = url.set(drivername="postgresql+psycopg")
    return engine, dict(url.get_dialect()().create_connect_args(url)[1])


def _detach(engine: "Engine") -> Connection:
    """Let the engine connect, with its own arguments and hooks, but never return our settings to its pool."""
    from sqlalchemy.exc import DBAPIError

    try:
        pooled = engine.raw_connection()
    except DBAPIError as error:
        raise error.orig or error from None
    connection = pooled.driver_connection
    assert isinstance(connection, psycopg.Connection)
    pooled.detach()
    connection.rollback()
    connection.row_factory = tuple_row
    return connection

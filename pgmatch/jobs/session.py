"""What every job starts with: a checked connection, and perhaps a matcher that must not outlast the job."""

import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psycopg

from pgmatch.database.connection import Database
from pgmatch.database.schema import require_current
from pgmatch.database.session import Connection, lift_timeouts
from pgmatch.errors import PgmatchError
from pgmatch.libraries import import_meanwhile
from pgmatch.worker import Progress

log = logging.getLogger("pgmatch.jobs")

# What the worker imports for each part of its work, in the order in which it comes to need them.
TO_START, TO_SCORE, TO_LINK, TO_TRAIN = (
    "pgmatch.worker.service",
    "xgboost",
    "scipy.sparse.csgraph",
    "pgmatch.worker.training",
)
TEMPORARY = re.compile(r"tmp_[0-9a-f]{15}")  # the digits are the number of its advisory lock


@contextmanager
def connect(database: Database) -> Iterator[Connection]:
    with database.connect() as connection:
        require_current(connection)
        yield connection


def finish(database: Database, name: str, progress: Progress | None, ray: str | None = None) -> None:
    """Do all of the matcher's pending work here and now."""
    from pgmatch.worker.service import run_once

    import_meanwhile(TO_SCORE, TO_LINK)
    run_once(database, name, progress, ray)


@contextmanager
def temporary_matcher(database: Database) -> Iterator[str]:
    """A name for a matcher that is dropped when the block ends, however it ends.

    An open transaction holds the name's lock, which works through a pooler too. If the process is killed the lock
    goes with it, and the next job drops the matcher.
    """
    name = f"tmp_{secrets.randbits(60):015x}"
    try:
        with connect(database) as lease, lease.transaction():
            lease.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            _claim(lease, name)
            # Last, since a query keeps its snapshot until the next statement, and that would hold back every VACUUM.
            lift_timeouts(lease)
            yield name
    finally:
        # When the server is gone, the error that says so is already on its way.
        with suppress(PgmatchError), connect(database) as connection:
            sweep(connection, name)


def sweep(connection: Connection, own: str | None = None) -> None:
    """Drop the temporary matchers whose jobs have ended."""
    names = connection.execute("SELECT name FROM pgmatch.status WHERE options @> '{\"temporary\": true}'")
    for name in [name for (name,) in names if TEMPORARY.fullmatch(name)]:
        # It may be another role's, or another job may have swept it just now.
        with suppress(psycopg.ProgrammingError), connection.transaction():
            if name == own or _claim(connection, name):
                connection.execute("SELECT pgmatch.drop_matcher(%s)", [name])


def _claim(connection: Connection, name: str) -> bool:
    lock = int(name.removeprefix("tmp_"), 16)
    return connection.execute("SELECT pg_try_advisory_xact_lock(%s::bigint)", [lock]).fetchone() == (True,)

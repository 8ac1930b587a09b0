"""Telling passing faults from lasting ones, and describing either without quoting a user's rows."""

import logging
import time
import traceback

import psycopg
from psycopg import errors

from pgmatch.database.session import Connection, describe
from pgmatch.errors import PgmatchError

log = logging.getLogger("pgmatch.worker")

RETRY_NOTE_SECONDS = 5.0  # work that waits for a lock is tried many times a second
_next_retry_note: dict[object, float] = {}  # by matcher


def is_passing(error: Exception) -> bool:
    """Whether the same work can succeed later, so that it must not count against a row or a task."""
    return isinstance(error, errors.LockNotAvailable | errors.DeadlockDetected | errors.SerializationFailure)


def is_server_lost(error: BaseException | None) -> bool:
    """Whether the server is gone, has ended the session, or has turned read-only, as in a failover."""
    invalid_transaction_state = isinstance(error, psycopg.Error) and (error.sqlstate or "").startswith("25")
    return invalid_transaction_state or isinstance(error, psycopg.OperationalError)


def cause(error: Exception) -> str:
    """Only our own messages are safe to repeat: a library's or the server's may quote a value."""
    if isinstance(error, PgmatchError):
        return cause(error.__cause__) if isinstance(error.__cause__, psycopg.Error) else str(error)
    if isinstance(error, psycopg.Error) and error.sqlstate:
        ours = error.diag.source_function == "exec_stmt_raise"
        return describe(error) if ours else f"{type(error).__name__}, SQLSTATE {error.sqlstate}"
    return type(error).__name__


def report(connection: Connection, error: Exception, event: str, **fields: object) -> str | None:
    """Log a failed piece of work, and give its cause if it counts as an attempt. A lost server is raised again."""
    if connection.closed or isinstance(error, errors.ReadOnlySqlTransaction):
        raise error
    if is_passing(error):
        if time.monotonic() >= _next_retry_note.get(fields["matcher"], 0):
            _next_retry_note[fields["matcher"]] = time.monotonic() + RETRY_NOTE_SECONDS
            note(logging.INFO, "will try again", cause=cause(error), **fields)
        return None
    where = [f"{frame.name}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    note(logging.ERROR, event, cause=cause(error), where=where, **fields)
    return cause(error)


def note(level: int, event: str, **fields: object) -> None:
    log.log(level, event, extra={"fields": fields})

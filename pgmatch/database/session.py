"""An open connection: its type, transactions of our own on it, and the server's messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import psycopg

Connection: TypeAlias = psycopg.Connection[tuple[Any, ...]]


@contextmanager
def own_transaction(connection: Connection) -> Iterator[None]:
    """A transaction that may be long, and idle while Python works. Timeouts meant for applications would cut it off."""
    with connection.transaction():
        lift_timeouts(connection)
        yield


def lift_timeouts(connection: Connection) -> None:
    """For the open transaction alone, so that a pooler hands no setting on."""
    names = ["statement_timeout", "idle_in_transaction_session_timeout"]
    if connection.info.server_version >= 170_000:
        names.append("transaction_timeout")
    connection.execute("; ".join(f"SET LOCAL {name} = 0" for name in names))


def describe(error: psycopg.Error) -> str:
    """The server's message and hint. Its detail and context are left out, since they can quote rows."""
    return with_hint(error.diag) or str(error).strip()


def with_hint(diagnostic: psycopg.errors.Diagnostic) -> str:
    return "\n".join(filter(None, [diagnostic.message_primary, diagnostic.message_hint]))

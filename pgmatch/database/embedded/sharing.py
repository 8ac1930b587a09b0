"""Lets a tool on this machine read a matcher over TCP, with a password."""

import secrets
import socket
from urllib.parse import quote

from psycopg import sql

from pgmatch.database.connection import Database
from pgmatch.database.embedded.server import Server
from pgmatch.errors import PgmatchError

PORT = 54320


def share(server: Server, matcher: str, role: str, port: int | None = None) -> str:
    """Give the role a new password and the right to read the matcher, and return its URL."""
    port = port or server.port or PORT
    if port != server.port:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError as error:
            raise PgmatchError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from error
    password = secrets.token_urlsafe(18)
    with Database(server.start()).connect() as connection, connection.transaction():
        superuser = connection.execute("SELECT rolsuper FROM pg_roles WHERE rolname = %s", [role]).fetchone()
        if superuser == (True,):
            raise PgmatchError(f"{role} is a superuser, which must not log in over TCP. Choose another --role.")
        verifier = connection.pgconn.encrypt_password(password.encode(), role.encode(), b"scram-sha-256").decode()
        statement = "CREATE ROLE {} LOGIN PASSWORD {}" if superuser is None else "ALTER ROLE {} LOGIN PASSWORD {}"
        connection.execute(sql.SQL(statement).format(sql.Identifier(role), verifier))
        connection.execute("SELECT pgmatch.grant_access(%s, 'read', %s)", [role, matcher])
    server.port = port
    server.start()
    return f"postgresql://{quote(role, safe='')}:{password}@127.0.0.1:{port}/postgres"

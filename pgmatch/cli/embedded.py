"""`pgmatch db`: the embedded server."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from pgmatch.cli import options as o

if TYPE_CHECKING:
    from pgmatch.database.embedded.server import Server

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Use the embedded server directly.")


@app.command()
def url() -> None:
    """Start it, and print its libpq URL."""
    print(_ready().start())


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def psql(context: typer.Context) -> None:
    """Start it, and run psql. Further arguments go to psql."""
    server = _ready()
    os.execv(server.program("psql"), [str(server.program("psql")), "--dbname", server.start(), *context.args])


@app.command()
def stop() -> None:
    """Stop it. The next command starts it again."""
    from pgmatch.database.connection import embedded_server

    typer.echo("Stopped the server." if embedded_server().stop() else "The server was not running.", err=True)


@app.command()
def share(
    name: o.Matcher,
    role: Annotated[str, typer.Option(help="The role to log in as. It gets a new password.")] = "reader",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="Default: the last one, else 54320.")] = None,
) -> None:
    """Let a BI tool on this machine read a matcher, and print its URL."""
    from pgmatch.database.embedded import sharing

    print(sharing.share(_ready(), name, role, port))


@app.command()
def unshare() -> None:
    """Stop listening on TCP."""
    from pgmatch.database.connection import embedded_server

    embedded_server().port = None


def _ready() -> "Server":
    """Running and installed, even where PGMATCH_DATABASE_URL names another database."""
    from pgmatch.database.connection import Database, embedded_server
    from pgmatch.database.schema import keep_current

    server = embedded_server()
    with Database(server.start()).connect() as connection:
        keep_current(connection)
    return server

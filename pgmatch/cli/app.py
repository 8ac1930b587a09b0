"""The commands, in the order that help lists them."""

import logging
import os
from typing import Annotated

import typer

from pgmatch.cli import embedded, inspecting, matching, merging, reference, service, teaching, upkeep
from pgmatch.cli.options import Db

# Rich's help takes longer to import than all the rest, and its tracebacks show variables that may hold a password.
app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)

for command in (
    matching.dedupe,
    matching.link,
    reference.match,
    matching.preview,
    matching.export,
    inspecting.explain,
    inspecting.review,
    inspecting.report,
    teaching.questions,
    teaching.train,
    teaching.score,
    teaching.evaluate,
    teaching.threshold,
    teaching.models,
    teaching.rollback,
    merging.merge,
    merging.unmerge,
    upkeep.status,
    upkeep.reconcile,
    upkeep.drop,
    upkeep.install,
    upkeep.uninstall,
    service.worker,
    service.health,
):
    app.command()(command)
app.add_typer(embedded.app, name="db")


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from pgmatch.cli import terminal

        terminal.say(record.getMessage(), "yellow" if record.levelno >= logging.WARNING else "dim")


def show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"pgmatch {version('pgmatch')}")
        raise typer.Exit


@app.callback()
def start(
    db: Db = None,
    version: Annotated[
        bool, typer.Option("--version", callback=show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Find the rows that describe the same real thing, in files or in PostgreSQL tables."""
    if db:
        os.environ["PGMATCH_DATABASE_URL"] = db
    log = logging.getLogger("pgmatch")
    log.handlers = [Messages()]
    log.setLevel(logging.INFO)
    logging.getLogger("pgmatch.worker").setLevel(logging.WARNING)

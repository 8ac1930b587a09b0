"""Commands that look after an installation and its matchers."""

from typing import Annotated

import typer

import pgmatch
from pgmatch.cli import options as o


def status(
    name: Annotated[str | None, typer.Argument(help="Show this one in detail.")] = None,
    json: o.Json = False,
    db: o.Db = None,
) -> None:
    """Show the matchers and their state."""
    from pgmatch.cli import summaries, terminal

    (terminal.print_json if json else summaries.statuses)(pgmatch.status(name, database=db))


def reconcile(name: o.Matcher, db: o.Db = None) -> None:
    """Catch up with changes that fired no trigger."""
    from pgmatch.cli import summaries, terminal

    with terminal.progress() as progress:
        summary = pgmatch.reconcile(name, database=db, progress=progress)
    summaries.counts(summary)


def drop(name: o.Matcher, yes: o.Yes = False, db: o.Db = None) -> None:
    """Remove a matcher. Your tables keep their rows."""
    pgmatch.status(name, database=db)  # an unknown name is refused before the question
    o.confirm(f"Remove matcher {name}, with its models, labels and decisions?", yes)
    pgmatch.drop(name, database=db)
    typer.echo(f"Removed matcher {name}.", err=True)


def install(
    allow_publication: Annotated[
        bool, typer.Option("--allow-publication", help="Go on although a publication takes all tables, ours too.")
    ] = False,
    db: o.Db = None,
) -> None:
    """Install pgmatch in a database, or upgrade or repair it."""
    pgmatch.install(db, allow_publication=allow_publication)
    typer.echo("pgmatch is installed and up to date.", err=True)


def uninstall(yes: o.Yes = False, db: o.Db = None) -> None:
    """Remove pgmatch and every matcher from a database."""
    o.confirm("Remove pgmatch, with every matcher and its models, labels and decisions?", yes)
    typer.echo("Removed pgmatch." if pgmatch.uninstall(db) else "pgmatch was not installed.", err=True)

"""The worker as a process, and its health check."""

import json
import logging
from datetime import UTC, datetime
from typing import Annotated

import typer

import pgmatch
from pgmatch.cli import options as o
from pgmatch.errors import PgmatchError


class JsonLines(logging.Formatter):
    """Of an exception it gives only the type, since the message may quote a row."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
        }
        if record.exc_info and record.exc_info[0]:
            entry["exception"] = record.exc_info[0].__name__
        return json.dumps(entry | getattr(record, "fields", {}), default=str)


def worker(
    once: Annotated[bool, typer.Option("--once", help="Finish all pending work, then exit.")] = False,
    ray: o.Ray = None,
    db: o.Db = None,
) -> None:
    """Keep every matcher up to date."""
    from pgmatch.cli import terminal
    from pgmatch.database.connection import Database
    from pgmatch.jobs import session
    from pgmatch.worker import service

    with session.connect(Database(db)) as connection:
        session.sweep(connection)  # nobody waits for the matcher of a job that was killed
    if once and terminal.messages.is_terminal:
        with terminal.progress() as progress:
            service.run_once(Database(db), progress=progress, ray=ray)
        return
    handler = logging.StreamHandler()
    handler.setFormatter(JsonLines())
    logging.getLogger("pgmatch").handlers = [handler]
    logging.getLogger("pgmatch.worker").setLevel(logging.INFO)
    logging.getLogger("pgmatch.server").setLevel(logging.WARNING)
    if once:
        service.run_once(Database(db), ray=ray)
    else:
        service.serve(Database(db), ray=ray)


def health(
    max_lag: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="Also fail if a change waits longer, or a matcher has stopped."),
    ] = None,
    db: o.Db = None,
) -> None:
    """Exit with 0 only if a worker is serving the matchers."""
    from pgmatch.jobs.matcher import STOPPED

    for status in pgmatch.status(database=db):
        if not status["worker_running"]:
            raise PgmatchError("No worker is running. Start `pgmatch worker`.")
        if max_lag is None:
            continue
        if status["state"] in STOPPED and status["problem"]:
            raise PgmatchError(f"Matcher {status['name']} is {status['state']}: {status['problem']}.")
        if (lag := status["lag"].total_seconds()) > max_lag:
            raise PgmatchError(f"A change to {status['name']} has waited {lag:.0f} s. See `pgmatch status`.")
    typer.echo("ok")

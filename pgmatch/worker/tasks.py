"""Taking one task of a run, from claim to commit. A lane does this itself, or has a Ray task do it."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

import psycopg
from psycopg import sql

from pgmatch.database.calls import call
from pgmatch.database.connection import Connection
from pgmatch.worker import failures, runs
from pgmatch.worker.matcher import Matcher


@dataclass
class Run:
    """A matcher's run, as one process knows it. Its Python steps go one at a time, since each needs much memory."""

    matcher_id: int
    name: str
    memory: runs.Memory = field(default_factory=runs.Memory)
    lock: threading.Lock = field(default_factory=threading.Lock)
    last_error: Exception | None = None


def take(connection: Connection, run: Run, accept: Callable[[runs.Task], bool]) -> runs.Task | None:
    """Claim a task, and do it if `accept` agrees. Gives the task whatever came of it, or None if none can start.

    A failure is counted against the task and not raised, unless the connection is lost.
    """
    task, started = None, time.monotonic()
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    try:
        with connection.transaction():
            claimed = call(connection, "_work_claim_task", run.matcher_id)
            task = runs.Task(*claimed[0]) if claimed else None
            if task is None or not accept(task):
                return task
            matcher = Matcher(connection, run.matcher_id, of_run=True)
            if not task.in_sql:
                with run.lock:
                    runs.perform(matcher, task, run.memory)
            call(connection, "_work_finish_task", task.id)
        if task.step == "index":
            # Probes are index-only scans once the visibility map is set. VACUUM cannot run in a transaction.
            with suppress(psycopg.ProgrammingError):
                connection.execute(sql.SQL("VACUUM {}").format(sql.Identifier(matcher.setup["schema"], "keys")))
    except Exception as error:
        run.last_error = error
        cause = failures.report(connection, error, "task failed", matcher=run.name, step=task and task.step)
        if cause and task:
            call(connection, "_work_fail_task", task.id, cause)
        return task
    seconds = round(time.monotonic() - started, 3)
    failures.note(logging.INFO, "task done", matcher=run.name, step=task.step, seconds=seconds)
    return task

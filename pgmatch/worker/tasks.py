"""Taking one task of a run, from claim to commit. A lane does this itself, or has a Ray task do it."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import psycopg
from psycopg import sql

from pgmatch.database.session import Connection, own_transaction
from pgmatch.worker import failures, runs
from pgmatch.worker.matcher import Matcher
from pgmatch.worker.queries.scheduling import Schedule, Task

PYTHON_TASKS = 4


@dataclass
class Run:
    """A matcher's run, as one process knows it. Only a few of its Python tasks go at once, since each needs memory."""

    matcher_id: int
    name: str
    memory: runs.Memory = field(default_factory=runs.Memory)
    room: threading.Semaphore = field(default_factory=lambda: threading.Semaphore(PYTHON_TASKS))
    in_hand: set[Task] = field(default_factory=set)
    last_error: Exception | None = None


def take(connection: Connection, run: Run, accept: Callable[[Task], bool]) -> Task | None:
    """Claim a task, and do it if `accept` agrees. Gives the task whatever came of it, or None if none can be done now.

    A failure is counted against the task and not raised, unless the server is lost.
    """
    schedule, begun, started = Schedule(connection, run.matcher_id), None, time.monotonic()
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
    try:
        with own_transaction(connection):
            task = schedule.claim_task()
            if task is None or not accept(task):
                return task
            if task.was_cut_short:
                failures.note(logging.WARNING, "the last attempt was cut short", matcher=run.name, step=task.step)
            if not schedule.begin_task(task):
                return None
        run.in_hand.add(begun := task)
        _perform(schedule, run, task)
    except Exception as error:
        run.last_error = error
        cause = failures.report(connection, error, "task failed", matcher=run.name, step=begun and begun.step)
        if begun:
            schedule.fail_task(begun, cause)
        return begun if cause else None
    finally:
        if begun:
            run.in_hand.discard(begun)
    seconds = round(time.monotonic() - started, 3)
    failures.note(logging.INFO, "task done", matcher=run.name, step=task.step, seconds=seconds)
    return task


def _perform(schedule: Schedule, run: Run, task: Task) -> None:
    with own_transaction(schedule.connection):
        if not schedule.hold_task(task):
            return
        matcher = Matcher(schedule.connection, run.matcher_id, of_run=True)
        if not task.in_sql:
            with run.room:
                runs.perform(matcher, task, run.memory)
        schedule.finish_task(task)
    if task.step == "index":
        _vacuum_keys(matcher)


def _vacuum_keys(matcher: Matcher) -> None:
    """Probes are index-only scans once the visibility map is set. It is no more than a help, so it may fail."""
    try:
        matcher.connection.execute(sql.SQL("VACUUM {}").format(sql.Identifier(matcher.setup.schema, "keys")))
    except (psycopg.ProgrammingError, psycopg.errors.QueryCanceled) as error:
        failures.note(logging.INFO, "index not vacuumed", matcher=matcher.setup.name, cause=failures.cause(error))

"""The worker's loop. It absorbs live changes itself and leaves runs to its lanes, so a first load starves nobody."""

import logging
import signal
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import psycopg

from pgmatch.database.calls import call
from pgmatch.database.connection import Connection, Database
from pgmatch.database.install import require_current
from pgmatch.errors import PgmatchError
from pgmatch.worker import Progress, failures
from pgmatch.worker.changes import absorb
from pgmatch.worker.lanes import Lanes
from pgmatch.worker.matcher import Matcher, forget_models

BATCH = 5000
POLL_SECONDS = 0.025
SWEEP_SECONDS = 1.0  # between looks at every source's schema
HEARTBEAT_SECONDS = 5.0
RECONNECT_SECONDS = 1.0


class Due(NamedTuple):
    id: int
    name: str
    halted: str | None
    failed: bool
    requested: bool
    running: bool
    queued: bool


class Worker:
    def __init__(self, database: Database, name: str | None, progress: Progress | None, ray: str | None) -> None:
        self.name, self.progress = name, progress
        self.nudge = threading.Event()
        self.lanes = Lanes(database, progress, self.nudge, ray)

    def due(self, connection: Connection) -> list[Due]:
        rows = [Due(*row) for row in call(connection, "_work_due")]
        forget_models(keep={row.id for row in rows})
        return [row for row in rows if self.name in (None, row.name)]

    def round(self, connection: Connection, sweep: bool) -> tuple[list[Due], dict[int, int]]:
        """Give each matcher one turn. Returns what was due before, and the entries absorbed for each that was taken."""
        matchers, absorbed = self.due(connection), {}
        self.lanes.offer({m.id: m.name for m in matchers if m.running and not m.halted})
        for due in matchers:
            wanted = (due.requested or (due.queued and not due.running)) and not due.halted
            if (sweep or wanted) and self._upkeep(connection, due):
                count = self._batch(connection, due) if due.queued else 0
                if count is not None:
                    absorbed[due.id] = count
        return matchers, absorbed

    def pause(self, seconds: float) -> None:
        self.nudge.wait(seconds)
        self.nudge.clear()

    def _upkeep(self, connection: Connection, due: Due) -> bool:
        try:
            with connection.transaction():
                return bool(call(connection, "_work_upkeep", due.id)[0][0])
        except psycopg.Error as error:
            self.lanes.last_error = error
            if cause := failures.report(connection, error, "upkeep failed", matcher=due.name):
                call(connection, "_work_halt", due.id, cause)
            return False

    def _batch(self, connection: Connection, due: Due) -> int | None:
        entries, started = [], time.monotonic()
        try:
            with connection.transaction():
                entries = call(connection, "_work_claim_batch", due.id, BATCH)[0][0]
                if not len(entries):
                    return 0
                if self.progress:
                    self.progress(due.name, "changes", 0, len(entries))
                absorb(Matcher(connection, due.id), entries)
        except Exception as error:
            cause = failures.report(connection, error, "batch failed", matcher=due.name, rows=len(entries))
            if cause and len(entries):
                call(connection, "_work_fail_batch", due.id, entries, cause)
            return None
        seconds = round(time.monotonic() - started, 3)
        failures.note(logging.INFO, "changes absorbed", matcher=due.name, rows=len(entries), seconds=seconds)
        return len(entries)


def run_once(
    database: Database, name: str | None = None, progress: Progress | None = None, ray: str | None = None
) -> None:
    """Finish all pending work, of one matcher or of all. Rows that are written meanwhile may be left."""
    with database.connect() as connection:
        _prepare(connection)
        if name is not None:
            call(connection, "_work_find", name)
        worker = Worker(database, name, progress, ray)
        try:
            with _heartbeat(database, running=False):
                matchers = _drain(worker, connection)
            worker.lanes.finish()
        except BaseException:
            worker.lanes.abandon()
            raise
    if name is not None and not matchers:
        failures.note(logging.WARNING, f"a worker will do this, since your role does not administer {name}")
    for due in matchers:
        if due.failed or (due.halted and name):
            raise PgmatchError(f"Matcher {due.name} is stopped: {due.halted}") from worker.lanes.last_error
        if due.halted:
            failures.note(logging.WARNING, f"matcher {due.name} is stopped: {due.halted}")


def _drain(worker: Worker, connection: Connection) -> list[Due]:
    worker.round(connection, sweep=True)
    # Writers may never stop, so the work is what was queued when the matcher was first found with nothing else to do.
    horizons: dict[int, int] = {}
    while True:
        matchers, absorbed = worker.round(connection, sweep=False)
        busy = False
        for due in matchers:
            if due.halted:
                continue
            if due.running or due.requested:
                horizons.pop(due.id, None)
                busy = True
            elif due.queued:
                oldest, newest = call(connection, "_work_queue_span", due.id)[0]
                busy |= oldest is not None and oldest <= horizons.setdefault(due.id, newest)
        if not busy:
            for due in matchers:
                call(connection, "_work_tidy", due.id)
            return matchers
        if not any(absorbed.values()) and not any(m.requested and m.id in absorbed and not m.running for m in matchers):
            # Nobody is waiting on a change here, and the end of each task of ours cuts the pause short.
            worker.pause(10 * POLL_SECONDS if all(m.running for m in matchers) else POLL_SECONDS)


def serve(database: Database, ray: str | None = None) -> None:
    """Keep every matcher current until SIGTERM or SIGINT, then finish the work in hand."""
    with database.connect() as connection:
        _prepare(connection)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    worker = Worker(database, None, None, ray)
    failures.note(logging.INFO, "worker started")
    try:
        with _heartbeat(database, running=True):
            while not stop.is_set():
                try:
                    with database.connect() as connection:
                        _serve(worker, connection, stop)
                except PgmatchError as error:
                    if not isinstance(error.__cause__, psycopg.OperationalError):
                        raise
                    failures.note(logging.WARNING, "reconnecting", cause=failures.cause(error.__cause__))
                    time.sleep(RECONNECT_SECONDS)
            worker.lanes.finish()
    except BaseException:
        worker.lanes.abandon()
        raise
    failures.note(logging.INFO, "worker stopped")


def _serve(worker: Worker, connection: Connection, stop: threading.Event) -> None:
    next_sweep = 0.0
    while not stop.is_set():
        if sweep := time.monotonic() >= next_sweep:
            _prepare(connection)
            next_sweep = time.monotonic() + SWEEP_SECONDS
        if not any(worker.round(connection, sweep)[1].values()):
            worker.pause(POLL_SECONDS)


def _prepare(connection: Connection) -> None:
    require_current(connection)
    # Each statement must see what was committed while it waited for a lock, whatever the database's default.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED


@contextmanager
def _heartbeat(database: Database, running: bool) -> Iterator[None]:
    """Beat from a thread, so that a long step does not look like a dead worker."""
    worker_id, stop = uuid.uuid4(), threading.Event()

    def beat(running: bool) -> None:
        with suppress(PgmatchError), database.connect() as connection:
            call(connection, "_work_heartbeat", worker_id, running)

    def keep_beating() -> None:
        beat(running)
        while not stop.wait(HEARTBEAT_SECONDS):
            beat(running)
        beat(False)

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()

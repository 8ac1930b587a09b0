"""The worker's loop. It absorbs live changes itself and leaves runs to its lanes, so a first load starves nobody."""

import logging
import signal
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

import psycopg

from pgmatch.database.connection import Database
from pgmatch.database.schema import require_current
from pgmatch.database.session import Connection, own_transaction
from pgmatch.errors import PgmatchError
from pgmatch.worker import Progress, failures
from pgmatch.worker.changes import absorb
from pgmatch.worker.lanes import Lanes
from pgmatch.worker.matcher import Matcher, forget_models
from pgmatch.worker.pace import SWEEP_SECONDS, Pace
from pgmatch.worker.queries import scheduling
from pgmatch.worker.queries.scheduling import Due, Schedule
from pgmatch.worker.turns import Turns

BATCH = 5000
POLL_SECONDS = 0.025
WAIT_SECONDS = 10.0  # of one wait in the server, and between checksums of the matchers' tables
HEARTBEAT_SECONDS = 10.0
RECONNECT_SECONDS = 1.0


class Worker:
    def __init__(self, database: Database, name: str | None, progress: Progress | None, ray: str | None) -> None:
        self.name, self.progress = name, progress
        self.nudge = threading.Event()
        self.followed: set[int] = set()  # the matchers whose sources have been looked at
        self._next_sweep = 0.0
        self.lanes = Lanes(database, progress, self.nudge, ray)

    def due(self, connection: Connection) -> list[Due]:
        rows = scheduling.due(connection)
        forget_models(keep={row.id for row in rows})
        matchers = [row for row in rows if self.name in (None, row.name)]
        self.lanes.offer({m.id: m.name for m in matchers if m.running and not m.halted})
        return matchers

    def round(self, connection: Connection, sweep: bool) -> tuple[list[Due], dict[int, int]]:
        """Give each matcher one turn. Returns what was due before, and the entries absorbed for each that was taken."""
        matchers, absorbed = self.due(connection), {}
        for due in matchers:
            sweeping = sweep or (due.id not in self.followed and not due.running and not due.halted)
            if (sweeping or _wants_turn(due)) and (count := self.turn(due, sweeping, connection)) is not None:
                absorbed[due.id] = count
        return matchers, absorbed

    def turn(self, due: Due, sweep: bool, connection: Connection) -> int | None:
        """Upkeep, then a batch. Returns the number of entries absorbed, or None if the turn came to nothing."""
        schedule = Schedule(connection, due.id)
        # During a run, upkeep seldom gets the matcher to itself, and a batch need not.
        if (sweep or due.requested or not due.running) and self._upkeep(schedule, due, sweep):
            self.followed.add(due.id)
        elif not due.running:
            return None
        return self._batch(schedule, due) if due.queued else 0

    def sweep_is_due(self) -> bool:
        """True at once, and then once in every SWEEP_SECONDS."""
        if due := time.monotonic() >= self._next_sweep:
            self._next_sweep = time.monotonic() + SWEEP_SECONDS
        return due

    def pause(self, seconds: float) -> None:
        self.nudge.wait(seconds)
        self.nudge.clear()

    def _upkeep(self, schedule: Schedule, due: Due, sweep: bool) -> bool:
        try:
            # Each in a transaction of its own, since it locks a user's table against writes.
            while sweep and schedule.attach():
                pass
            with own_transaction(schedule.connection):
                return schedule.upkeep()
        except psycopg.Error as error:
            self.lanes.last_error = error
            if cause := failures.report(schedule.connection, error, "upkeep failed", matcher=due.name):
                schedule.halt(cause)
            return False

    def _batch(self, schedule: Schedule, due: Due) -> int | None:
        connection, batch, started = schedule.connection, None, time.monotonic()
        try:
            batch = schedule.begin_batch(BATCH, due.running)
            if not len(batch.entries):
                return 0
            if batch.was_cut_short:
                failures.note(logging.WARNING, "the last attempt was cut short", matcher=due.name, step="changes")
            with own_transaction(connection):
                if not len(entries := schedule.hold_batch(batch)):
                    schedule.fail_batch(batch, None)
                    return 0
                if self.progress:
                    self.progress(due.name, "changes", 0, len(entries))
                absorb(Matcher(connection, due.id), entries)
        except Exception as error:
            rows = len(batch.entries) if batch else 0
            cause = failures.report(connection, error, "batch failed", matcher=due.name, rows=rows)
            if batch:
                schedule.fail_batch(batch, cause)
            return None
        seconds = round(time.monotonic() - started, 3)
        failures.note(logging.INFO, "changes absorbed", matcher=due.name, rows=len(entries), seconds=seconds)
        return len(entries)


def _wants_turn(due: Due) -> bool:
    return (due.requested or due.queued) and not due.halted


def run_once(
    database: Database, name: str | None = None, progress: Progress | None = None, ray: str | None = None
) -> None:
    """Finish all pending work, of one matcher or of all. Rows that are written meanwhile may be left."""
    with database.connect() as connection:
        _prepare(connection)
        if name is not None:
            scheduling.find(connection, name)
        worker = Worker(database, name, progress, ray)
        try:
            with _heartbeat(database, running=False):
                matchers = _drain(worker, connection)
            worker.lanes.finish()
        except BaseException:
            worker.lanes.abandon()
            raise
        for due in matchers:
            Schedule(connection, due.id).tidy()
    if name is not None and not matchers:
        failures.note(logging.WARNING, f"a worker will do this, since your role does not administer {name}")
    for due in matchers:
        if due.failed or (due.halted and name):
            raise PgmatchError(f"Matcher {due.name} is stopped: {due.halted}") from worker.lanes.last_error
        if due.halted:
            failures.note(logging.WARNING, f"matcher {due.name} is stopped: {due.halted}")


def _drain(worker: Worker, connection: Connection) -> list[Due]:
    worker.round(connection, worker.sweep_is_due())
    # Writers may never stop, so the work is what was queued when the matcher was first found with nothing else to do.
    horizons: dict[int, int] = {}
    while True:
        followed = set(worker.followed)
        matchers, absorbed = worker.round(connection, worker.sweep_is_due())
        busy = False
        for due in matchers:
            if due.halted:
                continue
            if due.running or due.requested or due.id not in followed:
                horizons.pop(due.id, None)
                busy = True
            elif due.queued:
                oldest, newest = Schedule(connection, due.id).queue_span()
                busy |= oldest is not None and oldest <= horizons.setdefault(due.id, newest or oldest)
        if not busy:
            return matchers
        if not any(absorbed.values()) and not any(m.requested and m.id in absorbed and not m.running for m in matchers):
            # Nobody is waiting on a change here, and the end of each task of ours cuts the pause short.
            worker.pause(10 * POLL_SECONDS if all(m.running for m in matchers) else POLL_SECONDS)


def serve(database: Database, ray: str | None = None) -> None:
    """Keep every matcher current until SIGTERM or SIGINT, then finish the work in hand."""
    with database.connect() as connection:
        _prepare(connection)
    service = Service(database, ray)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    failures.note(logging.INFO, "worker started")
    service.run()
    failures.note(logging.INFO, "worker stopped")


class Service:
    """A worker that keeps going. It polls while any matcher is in use, and otherwise waits in the server."""

    def __init__(self, database: Database, ray: str | None = None) -> None:
        self.database, self.worker, self.pace = database, Worker(database, None, None, ray), Pace()
        self.turns = Turns(database, self.worker.nudge)
        self._stopping = False
        self._waiting_on: Connection | None = None
        self._next_checksums = 0.0

    def stop(self) -> None:
        self._stopping = True
        if connection := self._waiting_on:
            with suppress(psycopg.Error):  # the wait then ends by itself
                connection.cancel_safe()

    def run(self) -> None:
        try:
            with _heartbeat(self.database, running=True):
                while not self._stopping:
                    self._serve_until_cut_off()
                self.turns.finish()
                self.worker.lanes.finish()
        except BaseException:
            self.worker.lanes.abandon()
            self.turns.finish()
            raise

    def _serve_until_cut_off(self) -> None:
        try:
            with self.database.connect() as connection:
                connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
                while not self._stopping:
                    self._start_turns(self._look(connection))
                    self._rest(connection)
        except PgmatchError as error:
            if not failures.is_server_lost(error.__cause__):
                raise
            failures.note(logging.WARNING, "reconnecting", cause=failures.cause(error))
            time.sleep(RECONNECT_SECONDS)
            self.turns.disconnect()

    def _look(self, connection: Connection) -> list[tuple[Due, bool]]:
        """The matchers that are free for a turn, each with whether it is to be swept."""
        # A turn that ends during the look may have done what the look finds due.
        in_progress, checksums = self.turns.in_progress(), {}
        if self.worker.sweep_is_due():
            with connection.transaction():
                require_current(connection)
                _require_writable(connection)
                if time.monotonic() >= self._next_checksums:
                    checksums = scheduling.table_checksums(connection)
                    self._next_checksums = time.monotonic() + WAIT_SECONDS
                matchers = self.worker.due(connection)
        else:
            matchers = self.worker.due(connection)
        self.pace.observe(matchers, checksums)
        return [(due, self.pace.take_sweep(due)) for due in matchers if due.id not in in_progress]

    def _start_turns(self, matchers: list[tuple[Due, bool]]) -> None:
        for due, sweep in sorted(matchers, key=lambda matcher: not matcher[0].has_work):
            if sweep or _wants_turn(due):
                self.turns.start(due.id, partial(self.worker.turn, due, sweep))

    def _rest(self, connection: Connection) -> None:
        if not self.pace.all_quiet:
            self.worker.pause(POLL_SECONDS)
            return
        self.turns.disconnect(keep=1)
        with suppress(psycopg.errors.QueryCanceled), own_transaction(connection):
            self._waiting_on = connection
            try:
                if not self._stopping:
                    scheduling.wait(connection, WAIT_SECONDS)
            finally:
                self._waiting_on = None


def _prepare(connection: Connection) -> None:
    require_current(connection)
    # Each statement must see what was committed while it waited for a lock, whatever the database's default.
    connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED


def _require_writable(connection: Connection) -> None:
    if connection.execute("SHOW transaction_read_only").fetchone() == ("on",):
        raise psycopg.errors.ReadOnlySqlTransaction("the server is read-only")


@contextmanager
def _heartbeat(database: Database, running: bool) -> Iterator[None]:
    """Beat from a thread, so that a long step does not look like a dead worker."""
    worker_id, stop = uuid.uuid4(), threading.Event()

    def beat(running: bool) -> None:
        try:
            with database.connect() as connection:
                scheduling.heartbeat(connection, worker_id, running)
        except PgmatchError as error:
            failures.note(logging.WARNING, "heartbeat failed", cause=failures.cause(error))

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

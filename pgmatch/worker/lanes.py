"""Threads that take the tasks of runs, each on a connection of its own, so that a first load uses every core."""

import logging
import os
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import psycopg
from psycopg import sql

from pgmatch.database.calls import call
from pgmatch.database.connection import Connection, Database
from pgmatch.errors import PgmatchError
from pgmatch.worker import failures, runs
from pgmatch.worker.matcher import Matcher

Progress = Callable[[str, str, int, int], None]

MOST_LANES = 8


class Lanes:
    def __init__(self, database: Database, progress: Progress | None, finished: threading.Event) -> None:
        self.database, self.progress, self.finished = database, progress, finished
        self.last_error: Exception | None = None
        self._running: dict[int, str] = {}
        self._memory: dict[int, tuple[threading.Lock, runs.Memory]] = defaultdict(
            lambda: (threading.Lock(), runs.Memory())
        )
        self._changed = threading.Condition()
        self._round = 0
        self._stopping = False
        self._connections: set[Connection] = set()
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._threads = [threading.Thread(target=self._lane, daemon=True) for _ in range(min(cores, MOST_LANES))]
        for thread in self._threads:
            thread.start()

    def offer(self, running: dict[int, str]) -> None:
        """Say which matchers, by id and name, have a run in progress."""
        for matcher_id in self._memory.keys() - running.keys():
            del self._memory[matcher_id]
        if running != self._running:
            self._running = running
            self._wake()

    def finish(self) -> None:
        """Let the tasks in hand end."""
        self._stopping = True
        self._wake()
        for thread in self._threads:
            thread.join()

    def abandon(self) -> None:
        """Roll back the tasks in hand, which frees their locks at once."""
        self._stopping = True
        self._wake()
        for connection in list(self._connections):
            with suppress(psycopg.Error):
                connection.cancel_safe()
            with connection.lock:
                connection.close()

    def _wake(self) -> None:
        with self._changed:
            self._round += 1
            self._changed.notify_all()

    def _wait(self, seen: int) -> None:
        # Nothing here hears of a step that another worker ends, hence the timeout.
        with self._changed:
            self._changed.wait_for(lambda: self._round != seen, timeout=0.25)

    def _lane(self) -> None:
        while not self._stopping:
            seen = self._round
            if self._running:
                try:
                    with self.database.connect() as connection:
                        self._serve(connection)
                    continue
                except PgmatchError as error:
                    self.last_error = error
            self._wait(seen)

    def _serve(self, connection: Connection) -> None:
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        self._connections.add(connection)
        try:
            while self._running and not self._stopping:
                seen = self._round
                # One task of each matcher in turn, so that a small first load does not wait behind a large one.
                if [self._take(connection, *matcher) for matcher in self._running.items()].count(True):
                    self._wake()
                    self.finished.set()
                else:
                    self._wait(seen)
        finally:
            self._connections.discard(connection)

    def _take(self, connection: Connection, matcher_id: int, name: str) -> bool:
        task, started = None, time.monotonic()
        try:
            with connection.transaction():
                claimed = [] if self._stopping else call(connection, "_work_claim_task", matcher_id)
                if not claimed:
                    return False
                task = runs.Task(*claimed[0])
                if self.progress:
                    self.progress(name, task.step, task.done, task.total)
                matcher = Matcher(connection, matcher_id, of_run=True)
                if not task.in_sql:
                    lock, memory = self._memory[matcher_id]
                    with lock:
                        runs.perform(matcher, task, memory)
                call(connection, "_work_finish_task", task.id)
            if task.step == "index":
                # Probes are index-only scans once the visibility map is set. VACUUM cannot run in a transaction.
                with suppress(psycopg.errors.InvalidSchemaName, psycopg.errors.UndefinedTable):
                    connection.execute(sql.SQL("VACUUM {}").format(sql.Identifier(matcher.setup["schema"], "keys")))
        except Exception as error:
            if self._stopping:
                return False
            self.last_error = error
            cause = failures.report(connection, error, "task failed", matcher=name, step=task and task.step)
            if cause and task:
                call(connection, "_work_fail_task", task.id, cause)
            return task is not None
        seconds = round(time.monotonic() - started, 3)
        failures.note(logging.INFO, "task done", matcher=name, step=task.step, seconds=seconds)
        return True

"""Threads that take the tasks of runs, each on a connection of its own, so that a first load uses every core."""

import logging
import threading
from contextlib import suppress

import psycopg

from pgmatch.compare.cores import CORES
from pgmatch.database.connection import Database
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError
from pgmatch.worker import Progress, cluster, failures, tasks
from pgmatch.worker.queries.scheduling import Schedule, Task


class Lanes:
    """`finished` is set whenever a task ends. With `ray`, an address, that cluster does the heavy steps."""

    def __init__(
        self, database: Database, progress: Progress | None, finished: threading.Event, ray: str | None
    ) -> None:
        self.database, self.progress, self.finished = database, progress, finished
        self.cluster = cluster.Cluster(ray) if ray else None
        self.runs: dict[int, tasks.Run] = {}
        self.last_error: Exception | None = None
        self._changed = threading.Condition()
        self._round = 0
        self._stopping = False
        self._connections: set[Connection] = set()
        # At least two, so that one long step does not hold up every other matcher's first load.
        count = self.cluster.width if self.cluster else max(CORES, 2)
        self._threads = [threading.Thread(target=self._lane, daemon=True) for _ in range(count)]
        for thread in self._threads:
            thread.start()

    def offer(self, running: dict[int, str]) -> None:
        """Say which matchers, by id and name, have a run in progress."""
        if running.keys() != self.runs.keys():
            self.runs = {key: self.runs.get(key) or tasks.Run(key, name) for key, name in running.items()}
            self._wake()

    def finish(self) -> None:
        """Let the tasks in hand end."""
        self._stopping = True
        self._wake()
        for thread in self._threads:
            thread.join()

    def abandon(self) -> None:
        """Roll back the tasks in hand, which frees their locks at once. These attempts do not count against them."""
        self._stopping = True
        self._wake()
        in_hand = [(run.matcher_id, task) for run in self.runs.values() for task in list(run.in_hand)]
        for connection in list(self._connections):
            with suppress(psycopg.Error):
                connection.cancel_safe()
            with connection.lock:
                connection.close()
        if in_hand:
            # The caller is on its way out with the error that matters.
            with suppress(PgmatchError), self.database.connect() as connection:
                for matcher_id, task in in_hand:
                    Schedule(connection, matcher_id).fail_task(task, None)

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
            if self.runs:
                try:
                    with self.database.connect() as connection:
                        self._serve(connection)
                    continue
                except Exception as error:
                    if not self._stopping:
                        self.last_error = error
                        failures.note(logging.WARNING, "a lane is reconnecting", cause=failures.cause(error))
            self._wait(seen)

    def _serve(self, connection: Connection) -> None:
        self._connections.add(connection)
        try:
            while self.runs and not self._stopping:
                seen = self._round
                # One task of each matcher in turn, so that a small first load does not wait behind a large one.
                if [self._take(connection, run) for run in self.runs.values()].count(True):
                    self._wake()
                    self.finished.set()
                else:
                    self._wait(seen)
        finally:
            self._connections.discard(connection)

    def _take(self, connection: Connection, run: tasks.Run) -> bool:
        def accept(task: Task) -> bool:
            if self.progress:
                self.progress(run.name, task.step, task.done, task.total)
            return not (self.cluster and task.heavy)

        task = None if self._stopping else tasks.take(connection, run, accept)
        if task and self.cluster and task.heavy:
            self.cluster.take(connection, run, task)
        self.last_error = run.last_error or self.last_error
        return task is not None

"""Threads that give matchers their turns, so that one that is slow or waits for a lock delays no other."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack

import psycopg

from pgmatch.database.connection import Database
from pgmatch.database.session import Connection

THREADS = 4


class Turns:
    """A matcher has one turn at a time. `worked` is set whenever a turn ends that says it did some work."""

    def __init__(self, database: Database, worked: threading.Event) -> None:
        self._database, self._worked = database, worked
        self._pool = ThreadPoolExecutor(THREADS)
        self._begun: dict[int, Future[object]] = {}
        # The last one back is the next one out: its server process has the plans cached.
        self._spare: list[tuple[ExitStack, Connection]] = []
        self._lock = threading.Lock()

    def start(self, matcher_id: int, turn: Callable[[Connection], object]) -> None:
        self._begun[matcher_id] = future = self._pool.submit(self._take, turn)
        future.add_done_callback(self._tell)

    def in_progress(self) -> set[int]:
        """The matchers that are having a turn. The error of a turn that has failed is raised here."""
        for matcher_id in [key for key, future in self._begun.items() if future.done()]:
            self._begun.pop(matcher_id).result()
        return set(self._begun)

    def disconnect(self, keep: int = 0) -> None:
        """Close the connections that are not in use, except for the `keep` that were used last."""
        with self._lock:
            while len(self._spare) > keep:
                self._spare.pop(0)[0].close()

    def finish(self) -> None:
        """Let the turns in hand end, and begin no more."""
        self._pool.shutdown(cancel_futures=True)
        self.disconnect()

    def _tell(self, future: Future[object]) -> None:
        if not future.cancelled() and (future.exception() or future.result()):
            self._worked.set()

    def _take(self, turn: Callable[[Connection], object]) -> object:
        with self._lock:
            spare = self._spare.pop() if self._spare else None
        closer, connection = spare or self._connect()
        with closer:  # an error closes the connection
            outcome = turn(connection)
            with self._lock:
                self._spare.append((closer.pop_all(), connection))
        return outcome

    def _connect(self) -> tuple[ExitStack, Connection]:
        closer = ExitStack()
        connection = closer.enter_context(self._database.connect())
        connection.isolation_level = psycopg.IsolationLevel.READ_COMMITTED
        return closer, connection

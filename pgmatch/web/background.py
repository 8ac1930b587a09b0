"""A worker behind the review page, so that decisions take effect while it is open."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor

from pgmatch.database.connection import Database
from pgmatch.worker.service import run_once


class Background:
    def __init__(self, database: Database, name: str) -> None:
        self._database, self._name = database, name
        self._thread = ThreadPoolExecutor(max_workers=1)
        self._lock = threading.Lock()
        self._latest: Future[None] | None = None
        self.problem: str | None = None  # why the last round failed

    def wake(self) -> None:
        """A round that has not begun will see whatever has been committed, so one in waiting is enough."""
        with self._lock:
            if self._latest is None or self._latest.running() or self._latest.done():
                self._latest = self._thread.submit(self._round)

    def finish(self) -> None:
        self._thread.shutdown()

    def _round(self) -> None:
        try:
            run_once(self._database, self._name)
            self.problem = None
        except Exception as error:  # nobody waits on this thread, so the page must say it
            self.problem = str(error) or type(error).__name__

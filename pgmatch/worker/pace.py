"""How often the service looks at each matcher's tables: often while it is in use, and seldom once it is quiet."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

from pgmatch.worker.queries.scheduling import Due

QUIET_AFTER_SECONDS = 30.0
SWEEP_SECONDS = 1.0  # between sweeps of a matcher that is in use
QUIET_SWEEP_SECONDS = 20.0  # between sweeps of any of the quiet ones, which take turns


@dataclass
class _Seen:
    due: Due
    active_at: float
    checksum: str | None = None
    swept_at: float = -math.inf


class Pace:
    """A sweep mends a matcher's triggers and follows its sources' schemas, which takes two transactions."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._seen: dict[int, _Seen] = {}
        self._quiet_sweep_at = clock()

    def observe(self, matchers: list[Due], checksums: dict[int, str]) -> None:
        """Note what is due, and the checksums of the matchers' tables if they were taken."""
        now = self._clock()
        self._seen = {due.id: self._seen.get(due.id) or _Seen(due, now) for due in matchers}
        for due in matchers:
            seen, state = self._seen[due.id], due._replace(look_due=False)
            checksum = checksums.get(due.id, seen.checksum)
            if due.has_work or (state, checksum) != (seen.due, seen.checksum):
                seen.due, seen.checksum, seen.active_at = state, checksum, now

    @property
    def all_quiet(self) -> bool:
        return all(self._is_quiet(seen) for seen in self._seen.values())

    def take_sweep(self, due: Due) -> bool:
        """Whether to sweep this matcher now. If so, it counts as done."""
        now, seen = self._clock(), self._seen[due.id]
        if now - seen.swept_at < SWEEP_SECONDS:
            return False
        if self._is_quiet(seen) and not due.look_due:
            waited = now - self._quiet_sweep_at >= QUIET_SWEEP_SECONDS
            if not waited or any(other.swept_at < seen.swept_at for other in self._seen.values()):
                return False
            self._quiet_sweep_at = now
        seen.swept_at = now
        return True

    def _is_quiet(self, seen: _Seen) -> bool:
        return self._clock() - seen.active_at >= QUIET_AFTER_SECONDS

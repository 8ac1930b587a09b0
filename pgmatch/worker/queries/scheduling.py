"""Finding work, taking it, and reporting how it went."""

from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from pgmatch.compare.records import Ints
from pgmatch.database.calls import call, value
from pgmatch.database.session import Connection


class Due(NamedTuple):
    id: int
    name: str
    halted: str | None
    failed: bool
    requested: bool
    running: bool
    queued: bool
    look_due: bool

    @property
    def has_work(self) -> bool:
        return (self.requested or self.running or self.queued) and not self.halted


class Task(NamedTuple):
    id: int
    step: str
    in_sql: bool
    heavy: bool
    first_id: int
    last_id: int
    done: int
    total: int
    was_cut_short: bool


class Batch(NamedTuple):
    entries: Ints
    was_cut_short: bool


class QueueSpan(NamedTuple):
    oldest: int | None
    newest: int | None


def due(connection: Connection) -> list[Due]:
    return [Due(*row) for row in call(connection, "_work_due")]


def table_checksums(connection: Connection) -> dict[int, str]:
    """By matcher. One differs after a change to the definition or the rights of its tables."""
    return {matcher_id: checksum for matcher_id, checksum in call(connection, "_work_table_checksums")}


def wait(connection: Connection, seconds: float) -> None:
    """Until what is due has changed, or for this long."""
    call(connection, "_work_wait", seconds)


def find(connection: Connection, name: str) -> int:
    return int(value(connection, "_work_find", name))


def heartbeat(connection: Connection, worker: UUID, running: bool) -> None:
    call(connection, "_work_heartbeat", worker, running)


@dataclass(frozen=True)
class Schedule:
    """The work of one matcher."""

    connection: Connection
    matcher_id: int

    def attach(self) -> bool:
        return bool(value(self.connection, "_work_attach", self.matcher_id))

    def upkeep(self) -> bool:
        return bool(value(self.connection, "_work_upkeep", self.matcher_id))

    def halt(self, cause: str) -> None:
        call(self.connection, "_work_halt", self.matcher_id, cause)

    def tidy(self) -> None:
        call(self.connection, "_work_tidy", self.matcher_id)

    def queue_span(self) -> QueueSpan:
        return QueueSpan(*call(self.connection, "_work_queue_span", self.matcher_id)[0])

    def claim_task(self) -> Task | None:
        claimed = call(self.connection, "_work_claim_task", self.matcher_id)
        return Task(*claimed[0]) if claimed else None

    def begin_task(self, task: Task) -> bool:
        return bool(value(self.connection, "_work_begin_task", self.matcher_id, task.id))

    def hold_task(self, task: Task) -> bool:
        return bool(value(self.connection, "_work_hold_task", self.matcher_id, task.id))

    def finish_task(self, task: Task) -> None:
        call(self.connection, "_work_finish_task", task.id)

    def fail_task(self, task: Task, cause: str | None) -> None:
        """With no cause, the attempt does not count."""
        call(self.connection, "_work_fail_task", self.matcher_id, task.id, cause)

    def begin_batch(self, size: int, beside_run: bool) -> Batch:
        return Batch(*call(self.connection, "_work_begin_batch", self.matcher_id, size, beside_run)[0])

    def hold_batch(self, batch: Batch) -> Ints:
        entries: Ints = value(self.connection, "_work_hold_batch", self.matcher_id, batch.entries)
        return entries

    def fail_batch(self, batch: Batch, cause: str | None) -> None:
        """With no cause, the attempt does not count."""
        call(self.connection, "_work_fail_batch", self.matcher_id, batch.entries, cause)

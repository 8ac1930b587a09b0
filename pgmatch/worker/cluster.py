"""Having a Ray cluster do the steps of a run that are heavy on the worker. Ray places and retries; we only submit."""

import logging
import os

from psycopg.conninfo import make_conninfo

from pgmatch.database.connection import Database
from pgmatch.database.schema import require_current
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError
from pgmatch.worker import failures, tasks
from pgmatch.worker.queries.scheduling import Schedule, Task

TASKS_AT_ONCE = 8


class Cluster:
    def __init__(self, address: str) -> None:
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        try:
            import ray
        except ImportError:
            raise PgmatchError('--ray needs Ray. Install pgmatch with its extra "ray".') from None
        try:
            ray.init(address, ignore_reinit_error=True, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError) as error:
            raise PgmatchError(f"Cannot reach Ray at {address}. Check that `ray start` has run there.") from error
        wanted = os.environ.get("PGMATCH_RAY_TASKS", str(TASKS_AT_ONCE))
        if not wanted.isdecimal() or not int(wanted):
            raise PgmatchError(f"PGMATCH_RAY_TASKS must be a whole number above 0, and is {wanted!r}.")
        # Each task in flight has one connection, and so has the lane that waits for it.
        self.width = int(wanted)

    def take(self, connection: Connection, run: tasks.Run, task: Task) -> None:
        """Have some node claim and do one task of this one's step, which the caller must not be holding."""
        import ray

        gpus = int(task.step == "embed" and ray.cluster_resources().get("GPU", 0) > 0)
        remote = ray.remote(num_gpus=gpus)(_take).options(name=f"pgmatch {run.name} {task.step}")
        # An argument goes through the object store only. Ray logs and shows environments, names and exceptions.
        conninfo = make_conninfo(connection.info.dsn, password=connection.info.password or None)
        try:
            cause = ray.get(remote.remote(conninfo, run.matcher_id, run.name, task.step))
        except ray.exceptions.RayError as error:
            cause = f"Ray gave up with {type(error).__name__}; every node needs this version of pgmatch"
        if cause:
            failures.note(logging.ERROR, "task failed", matcher=run.name, step=task.step, cause=cause)
            schedule = Schedule(connection, run.matcher_id)
            with connection.transaction():
                if schedule.begin_task(task):
                    schedule.fail_task(task, cause)


def _take(conninfo: str, matcher_id: int, name: str, step: str) -> str | None:
    """Runs on a node, and gives the reason if it cannot work there. A task that dies is rolled back whole."""
    try:
        with Database(conninfo).connect() as connection:
            require_current(connection)
            tasks.take(connection, tasks.Run(matcher_id, name), lambda task: task.step == step)
    except PgmatchError as error:
        return f"on a Ray node: {error}"
    return None

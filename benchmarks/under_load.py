"""A live matcher under load and at rest: pgbench, a backlog, a rebuild, a locked table, and an idle worker."""

import re
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import harness
import numpy as np
import psycopg
from harness import PGMATCH, milliseconds, show, timed
from live import CHANGED, COMMITS, INSERT, SINGLES, TABLE, Bench, running_worker
from psycopg.conninfo import make_conninfo

from pgmatch.database.embedded.server import Server

TRANSACTIONS, REWRITES, MATCHERS, IDLE_SECONDS = 5000, 20_000, 50, 20
UPDATE_SCRIPT = "\\set id random(1, :rows)\nUPDATE {} SET visits = visits + 1 WHERE id = :id;"
INSERT_SCRIPT = "\\set n :n + 1\nINSERT INTO {} SELECT * FROM arriving WHERE id = :n;"
LOOKUP = "SELECT entity_id FROM pgmatch.people_entities WHERE id = %s"


class UnderLoad(Bench):
    def pgbench(self, url: str, work: Path) -> None:
        """One client, with durable commits."""
        self.db.execute(TABLE.format("arriving"))
        self.copy("arriving", self.singles)
        self.db.execute("ALTER TABLE customer ADD visits int DEFAULT 0; ALTER TABLE plain ADD visits int DEFAULT 0")
        timed(PGMATCH, "worker", "--once")
        variables = ["-D", f"rows={len(self.loaded)}", "-D", f"n={self.singles['id'][0] - 1}"]

        def rate(script: str, count: int) -> float:
            (path := work / "script.sql").write_text(script)
            command = [Server().program("pgbench"), "-n", "-t", str(count), "-f", path, *variables, url]
            return float(re.findall(r"tps = ([\d.]+)", subprocess.check_output(command, text=True))[0])

        for name, script, count in (
            ("updates of an unmatched column", UPDATE_SCRIPT, TRANSACTIONS),
            ("inserts with flag", INSERT_SCRIPT, SINGLES),
        ):
            plain, ours = (rate(script.format(table), count) for table in ("plain", "customer"))
            show(f"pgbench {name}", f"{ours:.0f} a second, {plain:.0f} with no matcher: {ours / plain:.2f}")
        assert self.one("SELECT count(*) FROM customer") == len(self.loaded) + SINGLES

    def backlog(self) -> None:
        def lookup() -> float:
            return float(np.median(milliseconds(self.one, [(LOOKUP, n) for n in range(1, 60)])))

        before = lookup()
        with self.db.transaction(force_rollback=True):
            self.db.execute("UPDATE customer SET phone = NULL, zip = 'x'")
            self.db.execute("INSERT INTO customer SELECT -id, first_name FROM plain")
            queued = self.one("SELECT pending FROM pgmatch.status")
            stale = lookup()
            self.db.execute("ANALYZE pgmatch_m1.queue")  # as autovacuum does, which drops prepared plans
            show(f"one row's entity with {queued:,} queued", f"{lookup():.2f} ms, {before:.2f} ms without")
            show("  by a plan prepared while the queue was empty", f"{stale:.2f} ms")
        self.db.execute("VACUUM")

    def rewritten_row(self) -> None:
        update = "UPDATE customer SET zip = %s WHERE id = 1"
        self.db.execute("SET synchronous_commit = off")
        times = milliseconds(self.db.execute, [(update, [f"{n:05}"]) for n in range(REWRITES)])
        self.db.execute("RESET synchronous_commit")
        first, last = np.median(times[:200]), np.median(times[-200:])
        show(f"write number {REWRITES:,} of one row", f"{last:.2f} ms, the first {first:.2f} ms: {last / first:.2f}x")

    def commit_to_entity(self, name: str, going_on: Callable[[], object]) -> None:
        """Insert copies of rows one at a time, and wait until each has joined its original."""
        joined = "SELECT entity_size > 1 FROM pgmatch.people_entities WHERE id = %s"
        times = []
        while going_on():
            key = self.one("SELECT least(min(id), 0) - 1 FROM customer")
            row = self.loaded[3 * CHANGED + 1 :].drop_nulls().row(-key)  # one that is as it was loaded
            self.db.execute(INSERT.format("customer"), (key, *row[1:]))
            times.append(milliseconds(self.wait, [(joined, key)])[0])
            time.sleep(0.1)
        show(f"commit to entity {name}", f"median {np.median(times):.0f} ms, longest {max(times):.0f} ms")

    def changes(self) -> None:
        self.absorb()
        update = "UPDATE customer SET street = street || 'x', phone = NULL WHERE id BETWEEN {} AND {}".format
        seconds = np.median([self.absorb(update(n * CHANGED + 1, (n + 1) * CHANGED)) for n in range(3)])
        show(f"{CHANGED:,} changed rows absorbed", f"{seconds:.2f} s")

    def rebuild(self) -> None:
        state = "SELECT state = 'rebuilding' FROM pgmatch.status"
        self.db.execute("SELECT pgmatch.rebuild('people')")
        self.wait(state, pause=0.05)
        self.wait("SELECT step IS DISTINCT FROM 'read' FROM pgmatch.status", pause=0.05)
        started = time.perf_counter()
        self.commit_to_entity("during a rebuild", lambda: self.one(state))
        show("  the rebuild, once it had read the table", f"{time.perf_counter() - started:.1f} s")

    def locked_table(self, url: str) -> None:
        self.db.execute("CREATE TABLE other AS SELECT * FROM plain LIMIT 200; ALTER TABLE other ADD PRIMARY KEY (id)")
        self.db.execute("SELECT pgmatch.create_matcher('others', 'other')")
        self.wait("SELECT bool_and(pending = 0) FROM pgmatch.status", pause=0.05)
        self.commit_to_entity("beside another matcher", countdown(15))
        with psycopg.connect(url) as locker:
            locker.execute("LOCK TABLE other")
            self.db.execute("SELECT pgmatch.reconcile('others')")
            self.commit_to_entity("while its table is locked", countdown(15))
        self.db.execute("SELECT pgmatch.drop_matcher('others')")

    def idle(self, url: str) -> None:
        """This database has one matcher, and a second one gets many."""
        self.db.execute("CREATE DATABASE many")
        timed(PGMATCH, "install", "--db", many := make_conninfo(url, dbname="many"))
        with psycopg.connect(many, autocommit=True) as db:
            for number in range(MATCHERS):
                db.execute(f"CREATE TABLE firm_{number} (id int PRIMARY KEY, name text)")
                db.execute(f"SELECT pgmatch.create_matcher('firms_{number}', 'firm_{number}')")
        timed(PGMATCH, "worker", "--once", "--db", many)
        self.db.execute("ALTER SYSTEM SET autovacuum = off")  # its transactions would be counted with the worker's
        self.db.execute("SELECT pg_reload_conf()")
        counts = """SELECT xact_commit + xact_rollback FROM pg_stat_database
                    WHERE datname IN ('many', current_database()) ORDER BY datname = 'many'"""
        with running_worker("--db", many):
            time.sleep(60)
            before = np.array(self.db.execute(counts).fetchall())
            time.sleep(IDLE_SECONDS)
            (one,), (fifty,) = (np.array(self.db.execute(counts).fetchall()) - before) / IDLE_SECONDS
        show("transactions a second of an idle worker", f"{one:.2f} with 1 matcher, {fifty:.2f} with {MATCHERS}")
        self.commit_to_entity("after that quiet", countdown(1))


def countdown(times: int) -> Callable[[], bool]:
    left = iter(range(times))
    return lambda: next(left, None) is not None


def main() -> None:
    arguments = harness.people_parser(__doc__).parse_args()
    folder = harness.people(arguments.data, arguments.rows, arguments.seed)
    with harness.workplace() as (work, url), psycopg.connect(url, autocommit=True) as db:
        bench = UnderLoad(db, folder, arguments.rows - SINGLES - COMMITS)
        bench.first_load()
        bench.backlog()
        bench.pgbench(url, work)
        bench.rewritten_row()
        with running_worker():
            bench.changes()
            bench.rebuild()
            bench.locked_table(url)
            bench.idle(url)


if __name__ == "__main__":
    main()

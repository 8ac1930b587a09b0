"""A live matcher on generated people: first load, trigger, search, queries, storage and the running worker."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import harness
import numpy as np
import polars as pl
import psycopg
from harness import PGMATCH, milliseconds, show, timed
from psycopg.types.json import Jsonb

SINGLES, BULK, CHANGED, COMMITS = 2000, 100_000, 1000, 100
TABLE = """CREATE TABLE {} (id bigint PRIMARY KEY, first_name text, last_name text, birth_date text, street text,
                            city text, zip text, phone text, email text)"""
INSERT = "INSERT INTO {} VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)"
WHOLE = "lower(coalesce(first_name, '') || ' ' || coalesce(last_name, '') || ' ' || coalesce(street, ''))"
SIZES = """SELECT relname::text, pg_total_relation_size(oid) FROM pg_class
           WHERE relkind = 'r' AND relnamespace::regnamespace::text LIKE 'pgmatch%' ORDER BY 2 DESC"""


class Bench:
    def __init__(self, db: psycopg.Connection, folder: Path, rows: int) -> None:
        self.db = db
        everyone = pl.read_csv(folder / "records.csv", infer_schema=False).cast({"id": pl.Int64})
        self.loaded, self.singles = everyone[:rows], everyone[rows : rows + SINGLES]
        self.later = everyone[rows + SINGLES :]
        self.entity = dict(pl.read_csv(folder / "truth.csv").iter_rows())
        for table in ("customer", "plain"):
            db.execute(TABLE.format(table))
            self.copy(table, self.loaded)
        db.execute("VACUUM ANALYZE")

    def one(self, query: str, *parameters: object) -> object:
        return self.db.execute(query, parameters or None).fetchall()[0][0]

    def copy(self, table: str, rows: pl.DataFrame) -> None:
        with self.db.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            copy.write(rows.write_csv(include_header=False))

    def first_load(self) -> None:
        self.db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
        load = timed(PGMATCH, "worker", "--once")
        show("first load of a table", f"{load.seconds:.1f} s, worker's peak memory {load.peak_gb:.2f} GB")
        steps = harness.step_seconds(load.log)
        show("  seconds of task time", ", ".join(f"{step} {seconds:.1f}" for step, seconds in steps.items()))
        self.db.execute("VACUUM ANALYZE")
        sizes, source = self.db.execute(SIZES).fetchall(), self.one("SELECT pg_total_relation_size('customer')")
        show("storage against the source", f"{sum(size for _, size in sizes) / source:.1f}x of {source >> 20} MB")
        show("  MB", ", ".join(f"{name} {size >> 20}" for name, size in sizes if size >> 20))

    def queries(self) -> None:
        self.db.execute("""
            CREATE TABLE orders AS SELECT id AS customer_id, id % 100 AS total FROM customer;
            CREATE TABLE two_columns AS SELECT id, entity_id FROM pgmatch.people_entities;
            ALTER TABLE two_columns ADD PRIMARY KEY (id)""")
        self.db.execute("VACUUM ANALYZE orders, two_columns")
        join = """SELECT count(*), max(s) FROM (
                  SELECT sum(total) s FROM orders JOIN {} e ON e.id = customer_id GROUP BY e.entity_id) g"""
        ours, plain = (
            np.median(milliseconds(self.one, [(join.format(table),)] * 5))
            for table in ("pgmatch.people_entities", "two_columns")
        )
        show("GROUP BY joined to the entities", f"{ours:.0f} ms, plain table {plain:.0f} ms: {ours / plain:.2f}x")
        lookups = [("SELECT entity_id FROM pgmatch.people_entities WHERE id = %s", n) for n in range(1, 500)]
        show("one row's entity", f"median {np.median(milliseconds(self.one, lookups)):.2f} ms")
        scan = [("SELECT count(DISTINCT zip), count(email) FROM pgmatch.people_golden",)] * 3
        show("scan of the golden records", f"{np.median(milliseconds(self.one, scan)):.0f} ms")

    def search(self) -> None:
        probes = self.singles.select("first_name", "last_name", "street").drop_nulls()[:300]
        known = {self.entity[key] for key in self.loaded["id"]}
        wanted = [self.entity[key] for key in self.singles.drop_nulls(probes.columns)["id"][:300]]
        ours, peer = [], []

        def ask(answers: list[set[int]], query: str, value: object) -> None:
            answers.append({self.entity[int(key)] for (key,) in self.db.execute(query, [value])})

        query = "SELECT id FROM pgmatch.search('people', %s)"
        fast = milliseconds(ask, [(ours, query, Jsonb(row)) for row in probes.iter_rows(named=True)])
        self.db.execute("SET search_path = public, pgmatch_extensions; SET pg_trgm.similarity_threshold = 0.5")
        self.db.execute(f"CREATE INDEX trigrams ON plain USING gin (({WHOLE}) gin_trgm_ops); ANALYZE plain")
        query = f"SELECT id FROM plain, lower(%s) q WHERE {WHOLE} %% q ORDER BY similarity({WHOLE}, q) DESC LIMIT 10"
        slow = milliseconds(ask, [(peer, query, " ".join(row)) for row in probes.iter_rows()])
        self.db.execute("DROP INDEX trigrams")
        for name, times, answers in (("search", fast, ours), ("top 10 from a GIN trigram index", slow, peer)):
            found = np.mean([entity in hits for entity, hits in zip(wanted, answers, strict=True) if entity in known])
            show(name, f"median {np.median(times):.2f} ms, p99 {np.percentile(times, 99):.1f} ms, finds {found:.1%}")
        show("  search is faster by", f"{np.median(slow) / np.median(fast):.0f}x")

    def trigger(self) -> None:
        ours, plain = (
            milliseconds(self.db.execute, [(INSERT.format(table), row) for row in self.singles.iter_rows()])
            for table in ("customer", "plain")
        )
        added = ours - np.median(plain)
        show("added to a single insert", f"median {np.median(added):.2f} ms, p99 {np.percentile(added, 99):.1f} ms")
        seen, duplicates = {self.entity[key] for key in self.loaded["id"]}, 0
        for key in self.singles["id"]:
            duplicates += self.entity[key] in seen
            seen.add(self.entity[key])
        flags = self.db.execute("SELECT id::int, duplicate_of::int FROM pgmatch.people_flags").fetchall()
        right = sum(self.entity[key] == self.entity[other] for key, other in flags)
        show("  the trigger's flags", f"recall {right / duplicates:.1%}, precision {right / len(flags):.1%}")

    def bulk(self) -> None:
        rows = self.loaded[:BULK].with_columns(-pl.col("id"))
        times = {}
        for table in ("plain", "customer"):
            with self.db.transaction(force_rollback=True):
                times[table] = milliseconds(self.copy, [(table, rows)])[0]
        show(
            f"added to a COPY of {len(rows):,}",
            f"{1000 * (times['customer'] - times['plain']) / len(rows):.1f} µs a row",
        )

    def wait(self, query: str, *parameters: object, pause: float = 0.002) -> None:
        while not self.one(query, *parameters):
            time.sleep(pause)

    def absorb(self, change: str = "SELECT") -> float:
        self.db.execute(change)
        done = "SELECT pending = 0 FROM pgmatch.status"
        return milliseconds(lambda: self.wait(done, pause=0.02), [()])[0] / 1000

    def worker(self, splink_seconds: float | None) -> None:
        self.absorb()
        settled = "SELECT pending = 0 FROM pgmatch.status"
        latencies = []
        for row in self.later[:COMMITS].iter_rows():
            time.sleep(np.random.uniform(0.05, 0.1))
            self.db.execute(INSERT.format("customer"), row)
            latencies.append(milliseconds(lambda: self.wait(settled, pause=0.004), [()])[0])
        show("commit to entity", f"median {np.median(latencies):.0f} ms, p99 {np.percentile(latencies, 99):.0f} ms")
        update = "UPDATE customer SET street = street || 'x', phone = NULL WHERE id BETWEEN {} AND {}".format
        seconds = np.median([self.absorb(update(n * CHANGED + 1, (n + 1) * CHANGED)) for n in range(3)])
        against = f": {splink_seconds / seconds:.0f}x faster than Splink again" if splink_seconds else ""
        show(f"{CHANGED:,} changed rows absorbed", f"{seconds:.2f} s{against}")
        show(
            "changes absorbed in bulk",
            f"{20 * CHANGED / self.absorb(update(10_001, 10_000 + 20 * CHANGED)):.0f} a second",
        )


@contextmanager
def running_worker(*arguments: str) -> Iterator[None]:
    process = subprocess.Popen([PGMATCH, "worker", *arguments], stderr=subprocess.DEVNULL)
    try:
        yield
    finally:
        process.terminate()
        process.wait()


def main() -> None:
    parser = harness.people_parser(__doc__)
    parser.add_argument("--splink", default=sys.executable, help="a Python that has Splink; empty to leave it out")
    arguments = parser.parse_args()
    folder = harness.people(arguments.data, arguments.rows, arguments.seed)
    with harness.workplace() as (work, url), psycopg.connect(url, autocommit=True) as db:
        peer = arguments.splink and harness.splink(arguments.splink, folder, work / "out.csv")
        bench = Bench(db, folder, arguments.rows - SINGLES - COMMITS)
        for part in (bench.first_load, bench.queries, bench.search, bench.trigger):
            part()
        with running_worker():
            bench.worker(peer.seconds if peer else None)
        bench.bulk()


if __name__ == "__main__":
    main()

"""The features around a matcher, timed on generated people. Run it at two sizes to see how each grows.

Commands are timed whole, with the start of Python. `status` shows how much of each that is.
"""

import json
import subprocess
import time
import uuid
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

import harness
import numpy as np
import polars as pl
import psycopg
import related
from harness import PGMATCH, milliseconds, show, timed
from live import Bench

LOOKUPS, MERGES, LIST_ROWS = 20, 200, 1000
SOME_GROUPS = """SELECT entity_id, min(id), max(id) FROM pgmatch.people_entities WHERE entity_size BETWEEN 2 AND 4
                 GROUP BY 1 ORDER BY hashint8(entity_id) LIMIT %s"""


class Features(Bench):
    def __init__(self, db: psycopg.Connection, folder: Path, rows: int, work: Path) -> None:
        super().__init__(db, folder, rows)
        self.folder, self.work = folder, work
        self.changed = min(1000, rows // 100)  # too few to start a rebuild

    def command(self, name: str, *words: object) -> None:
        run = timed(PGMATCH, *words)
        show(name, f"{run.seconds:8.2f} s  {run.peak_gb:.2f} GB")

    def query(self, name: str, query: str, cases: list[tuple[object, ...]] | None = None) -> None:
        times = milliseconds(lambda *case: self.db.execute(query, case or None), cases or [()])
        show(name, f"{np.median(times):8.1f} ms" + (f"  median of {len(times)}" if cases else ""))

    def then_work(self, name: str, statement: str) -> None:
        """The statement, and the worker's run that follows from it."""
        written = milliseconds(self.db.execute, [(statement,)])[0] / 1000
        run = timed(PGMATCH, "worker", "--once")
        show(name, f"{written + run.seconds:8.2f} s  {run.peak_gb:.2f} GB")

    def explain(self) -> None:
        pairs = [(str(one), str(other)) for _, one, other in self.db.execute(SOME_GROUPS, [LOOKUPS])]
        self.query("explain in SQL", "SELECT * FROM pgmatch.explain('people', %s, %s)", [*pairs])
        self.command("explain", "explain", "people", *pairs[0])

    def questions(self) -> None:
        self.command("questions", "questions", "people", "--out", self.work / "questions.csv")

    def evaluate(self) -> None:
        asked, answered = self.work / "audit.csv", self.work / "answers.csv"
        self.command("questions --audit", "questions", "people", "--audit", "--seed", 1, "--out", asked)
        pairs = pl.read_csv(asked, infer_schema=False)
        same = [self.entity[int(a)] == self.entity[int(b)] for a, b in pairs["left_id", "right_id"].iter_rows()]
        pairs.with_columns(label=pl.Series(same).cast(pl.Int8)).write_csv(answered)
        self.command("evaluate --audit", "evaluate", "people", "--audit", answered)
        self.command("evaluate --labels", "evaluate", "people", "--labels", answered)
        self.command("evaluate --truth", "evaluate", "people", "--truth", self.folder / "truth.csv")

    def report(self) -> None:
        self.command("report", "report", "people", "--out", self.work / "report.html")

    def review(self) -> None:
        started = time.perf_counter()
        command = [PGMATCH, "review", "people", "--no-browser"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
            try:
                address = next(word for line in server.stdout or [] for word in line.split() if "token=" in word)
                asking = {"deck": "unsure", "page": str(uuid.uuid4()), "held": [], "passed": []}
                request = Request(address.replace("/?", "/questions?"), json.dumps(asking).encode())
                request.add_header("Content-Type", "application/json")
                build_opener(ProxyHandler({})).open(request).read()
                show("review, from its start to the first card", f"{time.perf_counter() - started:8.2f} s")
            finally:
                server.terminate()

    def households(self) -> None:
        self.query("all households", "SELECT count(DISTINCT household_id) FROM pgmatch.people_households")
        one = "SELECT household_id FROM pgmatch.people_households WHERE id = %s"
        keys = [(key,) for key in self.loaded["id"][:5]]
        self.query("one row's household, from the view", one, keys)
        self.query("  from pgmatch.household", "SELECT * FROM pgmatch.household('people', %s::text)", keys)

    def merge(self) -> None:
        self.db.execute("""
            CREATE TABLE orders (id serial PRIMARY KEY, customer_id bigint REFERENCES customer);
            INSERT INTO orders (customer_id) SELECT id FROM customer, generate_series(1, 2);
            CREATE INDEX ON orders (customer_id); ANALYZE orders""")
        entities = [row[:1] for row in self.db.execute(SOME_GROUPS, [LOOKUPS + MERGES])]
        self.query("merge in SQL", "SELECT pgmatch.merge('people', %s)", entities[:LOOKUPS])
        merges = self.db.execute("SELECT DISTINCT merge_id FROM pgmatch.people_merges").fetchall()
        self.query("unmerge in SQL", "SELECT pgmatch.unmerge('people', %s)", merges)
        chosen = [f"--entity={entity}" for (entity,) in entities[LOOKUPS:]]
        self.command(f"merge of {len(chosen)} entities", "merge", "people", "--yes", "--include-doubtful", *chosen)

    def views(self) -> None:
        self.db.execute("CREATE VIEW seen AS TABLE plain")
        create = """SELECT pgmatch.create_matcher('viewed', 'seen', options => '{"key": ["id"]}')"""
        self.then_work("a view as the source: first load", create)
        self.then_work("  a look that finds no change", "SELECT pgmatch.reconcile('viewed')")
        change = f"UPDATE plain SET phone = NULL WHERE id <= {self.changed}; SELECT pgmatch.reconcile('viewed')"
        self.then_work(f"  a look that finds {self.changed:,} changes", change)
        self.db.execute("SELECT pgmatch.drop_matcher('viewed')")

    def related(self) -> None:
        self.db.execute("CREATE SCHEMA split; SET search_path = split")
        related.fill(self.db, self.folder)
        self.then_work("three child tables: first load", related.ATTACH["split"])
        self.then_work(
            f"  {self.changed:,} changed emails", f"UPDATE customer_email SET email = 'x' WHERE id <= {self.changed}"
        )
        add = "INSERT INTO customer_phone (customer_id, phone) VALUES (%s, '415-555-0101')"
        self.query("  one more phone", add, [(key,) for key in self.loaded["id"][:LOOKUPS]])
        self.db.execute("SELECT pgmatch.drop_matcher('split'); RESET search_path")

    def aliases(self) -> None:
        """The rows of each person are the aliases of one listing."""
        reference, few = self.work / "reference.csv", self.work / "list.csv"
        self.loaded.with_columns(listing=pl.col("id").replace_strict(self.entity)).write_csv(reference)
        self.loaded.sample(LIST_ROWS, seed=0).with_columns(phone=None).write_csv(few)
        match = ["match", few, "--name", "listed", "--out", self.work / "out.csv"]
        self.command("a reference with aliases: first load", *match, reference, "--alias-of", "listing")
        self.command(f"  {LIST_ROWS:,} rows against the kept one", *match)
        timed(PGMATCH, "drop", "listed", "--yes")


ON_ONE_MATCHER = ["explain", "questions", "evaluate", "report", "review", "households", "merge"]
OTHER_SOURCES = ["views", "related", "aliases"]


def main() -> None:
    parser = harness.people_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=ON_ONE_MATCHER + OTHER_SOURCES, help="the features to time")
    arguments = parser.parse_args()
    folder = harness.people(arguments.data, arguments.rows, arguments.seed)
    chosen = arguments.only or ON_ONE_MATCHER + OTHER_SOURCES
    with harness.workplace() as (work, url), psycopg.connect(url, autocommit=True) as db:
        bench = Features(db, folder, arguments.rows, work)
        if set(chosen) & set(ON_ONE_MATCHER):
            bench.then_work("a table: first load", "SELECT pgmatch.create_matcher('people', 'customer')")
            db.execute("VACUUM ANALYZE")
            bench.command("status", "status")
        for feature in chosen:
            getattr(bench, feature)()


if __name__ == "__main__":
    main()

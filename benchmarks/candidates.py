"""The share of true pairs that the default candidates hold, how many there are, and what they cost."""

from pathlib import Path

import harness
import numpy as np
import polars as pl
import psycopg
from harness import PGMATCH, show, timed
from psycopg.types.json import Jsonb

from pgmatch.cluster.linkage import components
from pgmatch.compare.records import Pairs
from pgmatch.database import imports
from pgmatch.database.connection import Database
from pgmatch.jobs import inputs
from pgmatch.worker import asking

SETS = ["abt-buy", "amazon-google", "walmart-amazon", "dblp-acm", "people-100k"]
STEPS = ("plan", "count", "freeze", "keys", "index", "prepare", "embed", "graph", "scan", "rank", "candidates")


def read(folder: Path, name: str) -> pl.DataFrame:
    return pl.read_csv(next(folder.glob(f"{name}.csv*")), infer_schema=False).drop("source", strict=False)


def true_pairs(folder: Path, linked: bool) -> pl.DataFrame:
    if linked:
        return read(folder, "matches").select("left_id", "right_id").unique()
    truth = read(folder, "truth")
    pairs = truth.join(truth, on="entity").select(left_id="id", right_id="id_right")
    return pairs.filter(pl.col("left_id") < pl.col("right_id"))


def create(db: psycopg.Connection, folder: Path, linked: bool) -> None:
    with db.transaction():
        first, *others = (
            inputs.open_input(db, read(folder, name), "id").stage(db, name, durable=True).regclass
            for name in (["left", "right"] if linked else ["records"])
        )
        options = {"imported": True, "across_only": linked, "exclude": [imports.ROW]}
        db.execute("SELECT pgmatch.create_matcher('measured', %s::regclass, options => %s)", [first, Jsonb(options)])
        for table in others:
            db.execute(
                """SELECT pgmatch.add_source('measured', %s::regclass, options => '{"imported": true}')""", [table]
            )
        # A small table is indexed as its matcher is made, where no log times it.
        db.execute("SELECT pgmatch.rebuild('measured')")


def measure(url: str, folder: Path) -> str:
    linked = (folder / "left.csv.gz").exists()
    with psycopg.connect(url, autocommit=True) as db:
        create(db, folder, linked)
        seconds = harness.step_seconds(timed(PGMATCH, "worker", "--once").log)
        with asking.opened(Database(url), "measured") as matcher:
            ids, truth = matcher.ids(), true_pairs(folder, linked)
            ends = [asking.record_ids(matcher, column.to_list(), side) for side, column in enumerate(truth, 1)]
            lefts, rights, _ = matcher.read.candidates(ids)
        db.execute("SELECT pgmatch.drop_matcher('measured')")
    wanted, found = (Pairs.between(*(np.searchsorted(ids, end) for end in both)) for both in (ends, (lefts, rights)))
    direct = wanted.among(found)
    groups = components(len(ids), wanted[direct])
    connected, cost = groups[wanted.left] == groups[wanted.right], sum(seconds[step] for step in STEPS) / len(ids)
    each = len(found.distinct()) / len(ids)
    return f"{len(ids):9,} {100 * direct.mean():8.2f} {100 * connected.mean():10.2f} {each:15.1f} {1e6 * cost:12.0f}"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    arguments = parser.parse_args()
    show("", "  records   direct  connected  pairs a record  µs a record")
    with harness.workplace() as (_, url):
        for name in arguments.sets:
            generated = name == "people-100k"
            folder = harness.people(arguments.data, 100_000, 1) if generated else arguments.data / name
            show(name, measure(url, folder))


if __name__ == "__main__":
    main()

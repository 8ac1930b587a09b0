"""`pgmatch dedupe` and `link` on tables of other shapes than people, and a live matcher after heavy churn."""

from pathlib import Path

import harness
import live
import numpy as np
import polars as pl
import psycopg
from harness import PGMATCH, show, timed


def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False)


def shapes(data: Path, people: pl.DataFrame, seed: int) -> dict[str, list[pl.DataFrame]]:
    random = np.random.default_rng(seed)
    products = read(data / "walmart-amazon" / "right.csv.gz")
    blurbs = read(data / "abt-buy" / "left.csv.gz")["description"].sample(
        len(products), with_replacement=True, seed=seed
    )
    some = people[:20_000]
    sparse = {
        f"extra_{n}": pl.Series(random.integers(10 ** (1 + n % 5), size=len(some))).scatter(
            np.flatnonzero(random.random(len(some)) > 0.1), None
        )
        for n in range(22)
    }
    copies = some.drop_nulls()[[0] * 5000].with_columns(
        id=pl.format("c{}", pl.int_range(5000)), phone=pl.Series(random.integers(2 * 10**9, 10**10, 5000)).cast(str)
    )
    return {
        "long product text": [products.with_columns(description=blurbs)],
        "30 columns, 22 of them sparse": [some.with_columns(**sparse)],
        "one name column": [people.select("id", name=pl.format("{} {}", "first_name", "last_name"))[:100_000]],
        "musicbrainz-200k-3of5": [read(data / "musicbrainz-200k-3of5" / "records.csv.gz").drop("source")],
        "a link of two tables": [people[:100_000], people[100_000:]],
        "an entity of 5,000 rows": [pl.concat([some, copies])],
    }


def churn(url: str, folder: Path) -> None:
    """Every row changes twice, with no rebuild to clean up after it."""
    with psycopg.connect(url, autocommit=True) as db:
        bench = live.Bench(db, folder, 40_000)
        db.execute("""SELECT pgmatch.create_matcher('people', 'customer', options => '{"auto_retrain": false}')""")
        change = "UPDATE customer SET email = 'x' || email WHERE id BETWEEN {} AND {}".format
        with live.running_worker():
            bench.absorb()
            before = bench.absorb(change(1, 1000))
            seconds = sum(bench.absorb(change(1, 40_000)) for _ in range(2))
            after = bench.absorb(change(1001, 2000))
        show(
            "heavy churn, 40,000 rows",
            f"{seconds:6.1f} s; 1,000 changes take {before:.2f} s before, {after:.2f} s after",
        )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("only", nargs="?", default="", help="part of a shape's name")
    arguments = parser.parse_args()
    folder = harness.people(arguments.data, 200_000, arguments.seed)
    with harness.workplace() as (work, url):
        for name, tables in shapes(arguments.data, read(folder / "records.csv"), arguments.seed).items():
            if arguments.only in name:
                paths = [work / f"{at}.csv" for at in range(len(tables))]
                for table, path in zip(tables, paths, strict=True):
                    table.write_csv(path)
                run = timed(PGMATCH, "link" if len(paths) > 1 else "dedupe", *paths, "--out", work / "out.csv")
                rows = sum(map(len, tables))
                figures = f"{run.seconds:6.1f} s  {1e6 * run.seconds / rows:5.0f} µs a row  {run.peak_gb:.2f} GB"
                show(f"{name}, {rows:,} rows", figures)
        if arguments.only in "heavy churn":
            churn(url, folder)


if __name__ == "__main__":
    main()

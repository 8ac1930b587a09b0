"""`pgmatch dedupe --update` of a kept file of people in which 2% of the rows differ, with an id column and without."""

import harness
import numpy as np
import polars as pl
from harness import PGMATCH, show, timed

CHANGED_SHARE = 0.02


def copies(everyone: pl.DataFrame, seed: int) -> tuple[pl.DataFrame, pl.DataFrame, pl.Series]:
    """Yesterday's file and today's, and the ids of the rows that are the same in both.

    Half of the changes are edits, a quarter are new rows, and a quarter are rows that have left.
    """
    fate = pl.Series(np.random.default_rng(seed).random(len(everyone)) / CHANGED_SHARE)
    edited, added, removed = fate < 0.5, fate.is_between(0.5, 0.75), fate.is_between(0.75, 1)
    today = everyone.with_columns(phone=pl.when(edited).then(pl.col("phone").str.reverse()).otherwise("phone"))
    return everyone.filter(~added), today.filter(~removed), everyone["id"].filter(fate > 1)


def main() -> None:
    arguments = harness.people_parser(__doc__).parse_args()
    folder = harness.people(arguments.data, arguments.rows, arguments.seed)
    *files, unchanged = copies(pl.read_csv(folder / "records.csv", infer_schema=False), arguments.seed)
    with harness.workplace() as (work, _):
        for name, dropped in (("with_ids", []), ("without_ids", ["id"])):
            seconds, entities = [], []
            for rows in files:
                rows.drop(dropped).write_csv(work / "people.csv")
                run = timed(
                    PGMATCH, "dedupe", work / "people.csv", "--name", name, "--update", "--out", work / "out.csv"
                )
                seconds.append(run.seconds)
                entities.append(
                    pl.read_csv(work / "out.csv")["entity_id"].filter(rows["id"].is_in(unchanged.implode()))
                )
            first, update = seconds
            figures = f"first load {first:.1f} s, update {update:.1f} s: {update / first:.2f}"
            show(
                name.replace("_", " "),
                f"{figures}; keeps {np.mean((entities[0] == entities[1]).to_numpy()):.2%} of ids",
            )


if __name__ == "__main__":
    main()

"""`pgmatch train` with the answers to 20 questions, against the first load of the same kept file of people."""

import harness
import polars as pl
from harness import PGMATCH, show, timed


def main() -> None:
    arguments = harness.people_parser(__doc__).parse_args()
    folder = harness.people(arguments.data, arguments.rows, arguments.seed)
    entity = dict(pl.read_csv(folder / "truth.csv").iter_rows())
    with harness.workplace() as (work, _):
        first = timed(PGMATCH, "dedupe", folder / "records.csv", "--name", "people", "--out", work / "out.csv")
        timed(PGMATCH, "questions", "people", "--count", 20, "--out", work / "questions.csv")
        asked = pl.read_csv(work / "questions.csv", columns=["left_id", "right_id"])
        same = pl.Series([int(entity[left] == entity[right]) for left, right in asked.iter_rows()])
        asked.with_columns(label=same).write_csv(work / "labels.csv")
        again = timed(PGMATCH, "train", "people", "--labels", work / "labels.csv")
        figures = f"first load {first.seconds:.1f} s, train {again.seconds:.1f} s: {again.seconds / first.seconds:.2f}"
        show(f"{arguments.rows:,} rows", figures)


if __name__ == "__main__":
    main()

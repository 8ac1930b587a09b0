"""A list of people against a large reference: time and F1 of `pgmatch match`, beside TF-IDF with sparse_dot_topn."""

import string
import time
from pathlib import Path

import harness
import numpy as np
import polars as pl
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from pgmatch.learning.evaluation import Quality

COLUMNS = ["first_name", "last_name", "state"]
WITH_TYPO, WITHOUT_MATCH = 0.4, 1 / 3


def people(data: Path, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """Names as common as in the United States, so some people are namesakes. A state weighs as its ZIP codes."""

    def drawn(file: str, column: str) -> pl.Series:
        table = pl.read_csv(data / "lists" / file, infer_schema=False).drop_nulls(column)
        weights = table["count"].cast(pl.Float64).to_numpy() if "count" in table.columns else np.ones(table.height)
        return table[column].gather(rng.choice(table.height, count, p=weights / weights.sum()))

    first, last = (drawn(file, "name").str.to_titlecase() for file in ("first_names.csv.gz", "surnames.csv.gz"))
    return pl.DataFrame([first, last, drawn("zipcodes.csv.gz", "state")], COLUMNS)


def with_typo(name: str, rng: np.random.Generator) -> str:
    at, letter = int(rng.integers(len(name) - 1)), str(rng.choice(list(string.ascii_lowercase)))
    head, tail = name[:at], name[at:]
    return str(
        rng.choice([head + tail[1:], head + letter + tail, head + letter + tail[1:], head + tail[1::-1] + tail[2:]])
    )


def messy_list(data: Path, reference: pl.DataFrame, count: int, rng: np.random.Generator) -> pl.DataFrame:
    """`truth` is the reference row's id, or null."""
    strangers = people(data, round(count * WITHOUT_MATCH), rng)
    known = reference[rng.choice(reference.height, count - strangers.height, replace=False)].rename({"id": "truth"})
    rows = pl.concat([known, strangers], how="diagonal")[rng.permutation(count)].to_dicts()
    for row in rows:
        if rng.random() < WITH_TYPO:
            column = COLUMNS[rng.integers(2)]
            row[column] = with_typo(row[column], rng)
    return pl.DataFrame(rows)


def quality(found: pl.Series, truth: pl.Series) -> Quality:
    """Of a reference id or null for each row. A wrong id is both a false match and a missed one."""
    right = int((found == truth).sum())
    return Quality.of(right / max(found.count(), 1), right / truth.count())


def at_threshold(ids: pl.Series, scores: np.ndarray, threshold: float, truth: pl.Series) -> Quality:
    return quality(ids.clone().scatter(np.flatnonzero(scores < threshold), None), truth)


def at_best_threshold(ids: pl.Series, scores: np.ndarray, truth: pl.Series) -> Quality:
    return max((at_threshold(ids, scores, step / 100, truth) for step in range(100)), key=lambda each: each.f1)


def spelt(found: Quality) -> str:
    return f"F1 {100 * found.f1:.1f} (precision {100 * found.precision:.1f}, recall {100 * found.recall:.1f})"


def tfidf(reference: pl.DataFrame, listed: pl.DataFrame) -> None:
    def texts(frame: pl.DataFrame) -> pl.Series:
        return frame.select(pl.concat_str(COLUMNS, separator=" ")).to_series()

    started = time.perf_counter()
    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32)
    index = vectorizer.fit_transform(texts(reference)).T.tocsr()
    indexed = time.perf_counter()
    nearest = sp_matmul_topn(vectorizer.transform(texts(listed)), index, top_n=1, n_threads=2)
    matched = time.perf_counter()
    ids, scores = (
        reference["id"].gather(np.asarray(nearest.argmax(axis=1)).ravel()),
        nearest.max(axis=1).toarray().ravel(),
    )
    harness.show("TF-IDF with sparse_dot_topn: index, match", f"{indexed - started:.1f} s, {matched - indexed:.1f} s")
    harness.show("  at its best threshold", spelt(at_best_threshold(ids, scores, listed["truth"])))


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--reference", type=int, default=500_000, help="its rows")
    parser.add_argument("--rows", type=int, default=3_000, help="of each list")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    reference = people(arguments.data, arguments.reference, rng).with_row_index("id", 1).cast({"id": pl.String})
    first, second = (messy_list(arguments.data, reference, arguments.rows, rng) for _ in range(2))
    with harness.workplace() as (folder, _):
        reference.write_csv(folder / "reference.csv")

        def match(name: str, listed: pl.DataFrame, *more: object) -> None:
            listed.select(COLUMNS).write_csv(folder / "list.csv")
            run = harness.timed(harness.PGMATCH, "match", folder / "list.csv", *more, "--out", folder / "out.csv")
            out = pl.read_csv(folder / "out.csv", infer_schema=False)
            ambiguous = (out["outcome"] == "ambiguous").sum()
            harness.show(
                name,
                f"{run.seconds:.1f} s, {spelt(quality(out['reference_id'], listed['truth']))}, {ambiguous} ambiguous",
            )

        match("pgmatch match, from nothing", first, folder / "reference.csv")
        match("  keeping the reference indexed", first, folder / "reference.csv", "--name", "master")
        match("  a second list against that index", second, "--name", "master")
    tfidf(reference, first)


if __name__ == "__main__":
    main()

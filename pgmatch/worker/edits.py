"""Telling which of a file's new rows are edits of the rows that it no longer has. Nothing is stored."""

import json
from dataclasses import replace

import numpy as np
import polars as pl

from pgmatch.compare.records import Floats, Ints, Pairs, Records
from pgmatch.database import calls
from pgmatch.worker.embedding import vectors_of
from pgmatch.worker.matcher import Matcher

ROWS_PER_CALL = 50_000
CLUE_LETTERS = 4  # of each end of a word, so that a word with one typo keeps a clue
COMMON_CLUE = 10  # a clue that more of the old rows have points to none of them
CANDIDATES = 2  # for each new row


def normalised(matcher: Matcher, source: str, cells: pl.DataFrame) -> pl.DataFrame:
    """`cells` has the raw text of each field, in the matcher's order."""
    texts = (
        calls.value(matcher.connection, "_work_normalise_rows", matcher.id, source, json.dumps(part.rows()))
        for part in cells.iter_slices(ROWS_PER_CALL)
    )
    return pl.concat(map(matcher.values, texts))


def candidates(old: pl.DataFrame, new: pl.DataFrame, old_blocks: pl.Series, new_blocks: pl.Series) -> tuple[Ints, Ints]:
    """Positions in `old` and in `new`: for each new row, the old rows of its block that share its rarest clues."""
    known = _clues(old, old_blocks).with_columns(holders=pl.len().over("clue")).filter(pl.col("holders") <= COMMON_CLUE)
    best = (
        known.join(_clues(new, new_blocks), on="clue", suffix="_new")
        .group_by("row", "row_new")
        .agg(weight=(1 / pl.col("holders")).sum().round(6))
        .sort("weight", "row", descending=[True, False])
        .group_by("row_new")
        .head(CANDIDATES)
        .sort("row", "row_new")
    )
    return best["row"].cast(pl.Int64).to_numpy(), best["row_new"].cast(pl.Int64).to_numpy()


def scores(matcher: Matcher, old: pl.DataFrame, new: pl.DataFrame, olds: Ints, news: Ints) -> Floats:
    """The probability that each old and new row are one thing. A link's model takes them for two sources."""
    sources = np.repeat([1, min(2, len(matcher.setup.sources))], [old.height, new.height])
    records = Records(np.arange(len(sources)), sources, pl.concat([old, new], rechunk=True))
    if matcher.setup.vectors == "semantic":
        records = replace(records, embeddings=vectors_of(matcher, records))
    pairs = Pairs(olds, old.height + news)
    found = matcher.trusted.overrule(records, pairs, matcher.model.scorer(records, pairs)(pairs))
    found[old.hash_rows().to_numpy()[olds] == new.hash_rows().to_numpy()[news]] = 1
    return found


def _clues(values: pl.DataFrame, blocks: pl.Series) -> pl.DataFrame:
    """Each row's values, and the starts and ends of their words."""
    cells = pl.concat(
        pl.DataFrame({"value": column, "block": blocks}).with_row_index("row").with_columns(field=place)
        for place, column in enumerate(values)
    ).drop_nulls("value")
    words = cells.with_columns(pl.col("value").str.split(" ")).explode("value")
    ends = [pl.col("value").str.head(CLUE_LETTERS), pl.col("value").str.tail(CLUE_LETTERS)]
    clues = pl.concat([cells, *(words.with_columns(end) for end in ends)])
    return clues.select("row", clue=pl.struct("block", "field", "value").hash()).unique()

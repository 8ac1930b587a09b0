"""Web addresses. They are copied and seldom typed, so one that is spelt nearly the same is another site."""

import polars as pl

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import EQUIVALENT, FAINT, HALF


def grade(kind: str, edits: Edits) -> Graded:
    left, right = pl.lit(edits.left) + " ", pl.lit(edits.right) + " "
    page_of_site = pl.select(left.str.starts_with(right) | right.str.starts_with(left)).to_series().to_numpy()
    rules = [(page_of_site, EQUIVALENT), (edits.similarity >= 0.6, HALF), (edits.similarity >= 0.45, FAINT)]
    return rules, edits.similarity

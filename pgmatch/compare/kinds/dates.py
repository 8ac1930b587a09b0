"""Dates, as YYYY-MM-DD, or as YYYY-MM or YYYY where no more is known."""

import numpy as np
import polars as pl

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import DIFFERENT, FAINT, HALF, LOOSE, SHORTENED, TYPO

PARTIAL = r"^\d{4}(-\d\d)?$"


def grade(kind: str, edits: Edits) -> Graded:
    left, right = edits.left.str, edits.right.str
    same_year = (left.head(4) == right.head(4)).to_numpy()
    birthday = (left.tail(5) == right.tail(5)).to_numpy()
    turned = ((left.slice(5, 2) == right.slice(8, 2)) & (left.slice(8, 2) == right.slice(5, 2))).to_numpy()
    partial = edits.short <= len("YYYY-MM")
    ones, others = (side.filter(partial).str.contains(PARTIAL) for side in (edits.left, edits.right))
    partial[partial] = (ones | others).to_numpy()
    within = edits.prefix == edits.short
    years = [side.head(4).cast(pl.Float32, strict=False).to_numpy() for side in (left, right)]
    # A date that a typo made unreadable has lost its two dashes as well.
    count = edits.count - 2 * (edits.long - edits.short == 2)
    rules = [
        (partial & within, SHORTENED),
        (partial & (np.abs(years[0] - years[1]) <= 1), FAINT),  # a year alone is often worked out from an age
        (partial, DIFFERENT),
        ((count <= 1) | same_year & turned, TYPO),
        (edits.inside & (edits.short >= 4), SHORTENED),
        ((count == 2) & ~birthday, LOOSE),
        (same_year, HALF),
        (count <= 3, FAINT),
    ]
    return rules, np.where(partial, 0.8 * within, edits.similarity).astype(np.float32)

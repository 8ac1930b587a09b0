"""Comparing whole values, with a module for each way of doing so. A kind names its module under `comparison`.

Each module but `numbers` has a function `grade(kind, edits)`, which is given only the pairs of unequal values. It
returns rules and a similarity. A rule is a mask and a level, and a pair gets the level of the first rule that it meets.
"""

from importlib import import_module

import numpy as np
import polars as pl

from pgmatch.compare.edits import Edits
from pgmatch.compare.levels import DIFFERENT, EXACT, MISSING
from pgmatch.compare.records import Floats, Ints
from pgmatch.domain.kinds import kinds


def compare_values(kind: str, left: pl.Series, right: pl.Series) -> tuple[Ints, Floats]:
    """The level and the similarity of each pair of values."""
    similarity = (left == right).cast(pl.Float32).to_numpy(writable=True)
    levels = np.where(similarity == 1, EXACT, MISSING)
    unequal = similarity == 0
    if unequal.any():
        module = import_module(f"{__name__}.{kinds()[kind].comparison}")
        rules, similarity[unequal] = module.grade(kind, Edits(left.filter(unequal), right.filter(unequal)))
        levels[unequal] = np.select([rule for rule, _ in rules], [level for _, level in rules], DIFFERENT)
    return levels, similarity

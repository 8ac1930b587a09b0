"""The edit distance of pairs of values, from which most comparisons start."""

from functools import cached_property

import numpy as np
import polars as pl
from rapidfuzz.distance import OSA, Prefix
from rapidfuzz.process import cpdist

from pgmatch.compare.records import Bools, Floats, Ints

Graded = tuple[list[tuple[Bools, int]], Floats]  # rules, each a mask and a level, and a similarity


class Edits:
    """`short` and `long` are the two lengths. A pair is `inside` if leaving letters out is all that it takes."""

    def __init__(self, left: pl.Series, right: pl.Series) -> None:
        self.left, self.right, self.texts = left, right, (left.to_list(), right.to_list())
        lengths = [side.str.len_chars().to_numpy().astype(np.int32) for side in (left, right)]
        self.short, self.long = np.minimum(*lengths), np.maximum(np.maximum(*lengths), 1)
        self.count = cpdist(*self.texts, scorer=OSA.distance, dtype=np.int32)
        self.similarity = (1 - self.count / self.long).astype(np.float32)
        self.inside = self.count == self.long - self.short

    @cached_property
    def prefix(self) -> Ints:
        """How many letters both start with."""
        return cpdist(*self.texts, scorer=Prefix.similarity, dtype=np.int64)

"""How the parts of a large job hand rows to each other, so that none of them need hold all."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import polars as pl

from pgmatch.compare.records import Ints


@dataclass(frozen=True)
class Topic:
    """One kind of row."""

    name: str
    schema: pl.Schema


class Post(Protocol):
    def send(self, topic: Topic, rows: pl.DataFrame, parts: Ints) -> None:
        """Leave each row for its part."""

    def collect(self, topic: Topic, part: int) -> pl.DataFrame:
        """All the rows that were left for a part, in no set order. They stay, so a part can be tried again."""


@dataclass(frozen=True)
class Ranges:
    """Ranges of ids that cover all of them. Each is a part, named by its start."""

    starts: Ints

    def of(self, ids: Ints | pl.Series) -> Ints:
        return np.asarray(self.starts[np.searchsorted(self.starts, np.asarray(ids), "right") - 1])

    def spread(self, ids: Ints | pl.Series) -> Ints:
        """A part for each id, as if drawn at random."""
        scrambled = np.asarray(ids).astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)
        return np.asarray(self.starts[scrambled.astype(np.int64) % len(self.starts)])

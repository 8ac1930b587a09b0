"""How common each word and value was when the model was trained, kept by checksum and never in clear."""

import io
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pgmatch.matching.records import Floats, Ints

WORDS, FILLED = -1, -2  # the spaces of keys beside those of the aspects, which go by position
UNSEEN = 100  # entities imagined beside a table's own, so that a word in both rows of two is still rare


def checksums(texts: pl.Series, space: int) -> Ints:
    """A key per text that no library version can change."""
    encoded = texts.fill_null("").cast(pl.Binary).to_list()
    return np.fromiter(map(zlib.crc32, encoded), np.int64, len(encoded)) + (space << 32)


@dataclass(frozen=True)
class Counts:
    """In how many entities each key stood. Keys that stood in one are left out: they read the same as new ones."""

    keys: Ints
    counts: Floats
    entities: int

    @classmethod
    def of(cls, keys: list[Ints], counts: list[Ints], entities: int) -> Self:
        all_keys, all_counts = np.concatenate(keys), np.concatenate(counts).astype(np.float32)
        order = np.flatnonzero(all_counts > 1)
        order = order[np.argsort(all_keys[order])]
        return cls(all_keys[order], all_counts[order], entities)

    def __getitem__(self, keys: Ints) -> Floats:
        if not len(self.keys):
            return np.ones(len(keys), np.float32)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.counts[at], np.float32(1))

    def dump(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, keys=self.keys, counts=self.counts, entities=self.entities)
        return file.getvalue()

    @classmethod
    def load(cls, dumped: bytes) -> Self:
        arrays = np.load(io.BytesIO(dumped))
        return cls(arrays["keys"], arrays["counts"], int(arrays["entities"]))

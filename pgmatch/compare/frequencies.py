"""The term frequencies of words and values when the model was trained, kept by checksum and never in clear."""

import io
import zlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl

from pgmatch.compare.records import Floats, Ints

WORDS, FILLED = -1, -2  # the spaces of keys beside those of the comparisons, which go by position
UNSEEN = 100  # entities imagined beside a table's own, so that a word in both rows of two is still rare


def checksums(texts: pl.Series, space: int) -> Ints:
    """A key per text that no library version can change."""
    encoded = texts.fill_null("").cast(pl.Binary).to_list()
    return np.fromiter(map(zlib.crc32, encoded), np.int64, len(encoded)) + (space << 32)


@dataclass(frozen=True)
class Lookup:
    """A number for each of some ascending keys."""

    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: Floats = field(default_factory=lambda: np.empty(0, np.float32))

    def get(self, keys: Ints, default: float) -> Floats:
        if not len(self.keys):
            return np.full(len(keys), default, np.float32)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.values[at], np.float32(default))


@dataclass(frozen=True)
class TermFrequencies:
    """In how many entities each key stood, and what a word tells, shared or lost, by labels and by guesses."""

    holders: Lookup
    entities: int
    effects: Lookup = field(default_factory=Lookup)
    guessed_effects: Lookup = field(default_factory=Lookup)

    @classmethod
    def of(cls, keys: list[Ints], counts: list[Ints], entities: int) -> Self:
        all_keys, all_counts = np.concatenate(keys), np.concatenate(counts).astype(np.float32)
        order = np.flatnonzero(all_counts > 1)  # a key seen once reads the same as a new one
        order = order[np.argsort(all_keys[order], kind="stable")]
        return cls(Lookup(all_keys[order], all_counts[order]), entities)

    def __getitem__(self, keys: Ints) -> Floats:
        return self.holders.get(keys, 1)

    def dump(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self.entities)
        for lookup in (self.holders, self.effects, self.guessed_effects):
            np.save(file, lookup.keys)
            np.save(file, lookup.values)
        return file.getvalue()

    @classmethod
    def load(cls, dumped: bytes) -> Self:
        file = io.BytesIO(dumped)
        entities = int(np.load(file))
        holders, *effects = (Lookup(np.load(file), np.load(file)) for _ in range(3))
        return cls(holders, entities, *effects)

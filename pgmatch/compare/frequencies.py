"""The term frequencies of words and values when the model was trained, kept by checksum and never in clear."""

import io
import zlib
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from pgmatch.compare.records import Floats, Ints

WORDS, FILLED = -1, -2  # the spaces of keys beside those of the comparisons, which go by position
UNSEEN = 100  # entities imagined beside a table's own, so that a word in both rows of two is still rare


def checksums(texts: pl.Series, space: int) -> Ints:
    """A key per text that no library version can change."""
    encoded = texts.fill_null("").cast(pl.Binary).to_list()
    return np.fromiter(map(zlib.crc32, encoded), np.int64, len(encoded)) + (space << 32)


def pair_keys(ones: Ints, others: Ints) -> Ints:
    """A key for each two checksums of one space, in that space and whichever comes first."""
    return ones >> 32 << 32 | (ones + others) & 0xFFFFFFFF


@dataclass(frozen=True)
class Lookup:
    """A number for each of some ascending keys."""

    keys: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    values: Floats = field(default_factory=lambda: np.empty(0, np.float32))

    @classmethod
    def of(cls, keys: Ints, values: ArrayLike) -> Self:
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], np.asarray(values, np.float32)[order])

    def has_space(self, space: int) -> bool:
        return bool((self.keys >> 32 == space).any())

    def get(self, keys: Ints, default: float) -> Floats:
        if not len(self.keys):
            return np.full(len(keys), default, np.float32)
        at = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[at] == keys, self.values[at], np.float32(default))


@dataclass(frozen=True)
class TermFrequencies:
    """What the table showed of its words and values."""

    holders: Lookup  # in how many entities each stood
    entities: int
    crowds: Lookup = field(default_factory=Lookup)  # see crowds.py
    wordings: Lookup = field(default_factory=Lookup)  # the surprise of two values that say the same, by `pair_keys`
    # What a word tells, shared or lost, by labels and by guesses.
    effects: Lookup = field(default_factory=Lookup)
    guessed_effects: Lookup = field(default_factory=Lookup)

    @classmethod
    def of(cls, keys: list[Ints], counts: list[Ints], entities: int) -> Self:
        all_keys, all_counts = np.concatenate(keys), np.concatenate(counts).astype(np.float32)
        repeated = all_counts > 1  # a key seen once reads the same as a new one
        return cls(Lookup.of(all_keys[repeated], all_counts[repeated]), entities)

    def __getitem__(self, keys: Ints) -> Floats:
        return self.holders.get(keys, 1)

    def dump(self) -> bytes:
        file = io.BytesIO()
        np.save(file, self.entities)
        for lookup in (self.holders, self.crowds, self.wordings, self.effects, self.guessed_effects):
            np.save(file, lookup.keys)
            np.save(file, lookup.values)
        return file.getvalue()

    @classmethod
    def load(cls, dumped: bytes) -> Self:
        file = io.BytesIO(dumped)
        entities = int(np.load(file))
        holders, *others = (Lookup(np.load(file), np.load(file)) for _ in range(5))
        return cls(holders, entities, *others)

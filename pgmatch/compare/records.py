"""The data that every matching step takes: fields, records, and pairs of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bools = NDArray[np.bool_]


def distinct(*values: Ints) -> Ints:
    """In ascending order. `np.unique` takes several times as long."""
    in_order = np.sort(np.concatenate(values))
    return np.asarray(in_order[np.diff(in_order, prepend=in_order[:1] - 1) != 0])


def is_among(values: Ints, others: Ints) -> Bools:
    """`np.isin`, but by hashing. NumPy sorts both sides when the values are far apart, as ids in a large table are."""
    return pl.Series(values).is_in(pl.Series(others, dtype=pl.Int64).implode()).to_numpy()


def once_per_value(work: Callable[[pl.Series], Floats], texts: pl.Series) -> Floats:
    """`work(texts)`, which is quicker where values repeat, as names and dates do."""
    if texts.to_frame().select(2 * pl.first().approx_n_unique() > pl.len()).item():
        return work(texts)
    different = texts.unique()
    return texts.replace_strict(different, pl.Series(work(different))).to_numpy()


@dataclass(frozen=True)
class Field:
    """A matched column. With no `similarities`, it gets the defaults of its kind. See domain/roles.py for `roles`."""

    name: str
    kind: str
    similarities: tuple[str, ...] = ()
    roles: tuple[str, ...] = ()


@dataclass(frozen=True)
class Records:
    """Normalised records in ascending order of id. `values` has a text column per field; null is no evidence."""

    ids: Ints
    sources: Ints
    values: pl.DataFrame
    embeddings: Floats | None = None

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, positions: Ints) -> "Records":
        """The records at these ascending positions."""
        embeddings = None if self.embeddings is None else self.embeddings[positions]
        return Records(self.ids[positions], self.sources[positions], self.values[positions], embeddings)

    def positions(self, ids: ArrayLike) -> Ints:
        """Where these ids, which must all be present, stand."""
        ids = np.asarray(ids, dtype=np.int64)
        if not len(self) or (span := self.ids[-1] - self.ids[0] + 1) > 2 * len(ids):
            return np.searchsorted(self.ids, ids)
        by_id = np.empty(span, np.int64)  # for so many, a table is far quicker than a search
        by_id[self.ids - self.ids[0]] = np.arange(len(self))
        return np.asarray(by_id[ids - self.ids[0]])


@dataclass(frozen=True)
class Pairs:
    """Pairs of positions in one `Records`, the lower position on the left."""

    left: Ints
    right: Ints

    @classmethod
    def between(cls, one: Ints, other: Ints) -> Self:
        return cls(np.minimum(one, other), np.maximum(one, other))

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, which: Ints | Bools | slice) -> "Pairs":
        return Pairs(self.left[which], self.right[which])

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(np.concatenate([self.left, other.left]), np.concatenate([self.right, other.right]))

    def codes(self) -> Ints:
        """One integer per pair, for sorting and set operations."""
        return self.left << 32 | self.right

    def among(self, others: "Pairs") -> Bools:
        """Which of these pairs are also in `others`."""
        return is_among(self.codes(), others.codes())

    def distinct(self) -> "Pairs":
        codes = distinct(self.codes())
        return Pairs(codes >> 32, codes & 0xFFFFFFFF)


class Roster:
    """The positions in each group, where `groups` names each position's by its lowest one."""

    def __init__(self, groups: Ints) -> None:
        self.sizes = np.bincount(groups, minlength=len(groups))
        self._order, self._starts = np.argsort(groups, kind="stable"), np.cumsum(self.sizes) - self.sizes

    def at(self, groups: Ints, places: Ints) -> Ints:
        return np.asarray(self._order[self._starts[groups] + places])

    def draw(self, groups: Ints, rng: np.random.Generator) -> Ints:
        return self.at(groups, rng.integers(self.sizes[groups]))


@dataclass(frozen=True)
class Labels:
    """Pairs that somebody called the same or different."""

    pairs: Pairs
    same: Bools

    def __getitem__(self, which: Ints | Bools | slice) -> "Labels":
        return Labels(self.pairs[which], self.same[which])

    def __add__(self, other: "Labels") -> "Labels":
        return Labels(self.pairs + other.pairs, np.concatenate([self.same, other.same]))

    @classmethod
    def all(cls, pairs: Pairs, same: bool) -> Self:
        return cls(pairs, np.full(len(pairs), same))

    @classmethod
    def none(cls) -> Self:
        return cls(Pairs(np.empty(0, np.int64), np.empty(0, np.int64)), np.empty(0, np.bool_))

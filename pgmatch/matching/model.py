"""A trained model, and the scoring of pairs with it."""

from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from rapidfuzz import fuzz, process

from pgmatch.matching.records import Field, Floats, Pairs, Records


@dataclass(frozen=True)
class Rules:
    """How sources relate. A `duplicate_free` of None is inferred; without `context`, rivals do not lower a score."""

    across_only: bool = False
    duplicate_free: frozenset[int] | None = None
    context: bool = True


@dataclass(frozen=True)
class Explanation:
    """A row per pair and a column per field. Contributions are log-odds; a missing similarity is NaN."""

    similarities: Floats
    contributions: Floats


@dataclass(frozen=True)
class Model:
    fields: list[Field]
    threshold: float
    duplicate_free: frozenset[int]
    summary: dict[str, Any]

    def scorer(self, records: Records, candidates: Pairs) -> "Scorer":
        return Scorer(records)

    def dump(self) -> tuple[dict[str, Any], bytes, bytes]:
        return asdict(self) | {"duplicate_free": sorted(self.duplicate_free)}, b"", b""

    @classmethod
    def load(cls, settings: dict[str, Any], booster: bytes, counts: bytes) -> Self:
        fields = [Field(f["name"], f["kind"], tuple(f["similarities"])) for f in settings["fields"]]
        return cls(fields, settings["threshold"], frozenset(settings["duplicate_free"]), settings["summary"])


class Scorer:
    def __init__(self, records: Records) -> None:
        self.records = records

    def __call__(self, pairs: Pairs) -> Floats:
        margin = self.explain(pairs).contributions.sum(axis=1) - 2
        return np.asarray(1 / (1 + np.exp(-margin)), np.float32)

    def explain(self, pairs: Pairs) -> Explanation:
        similarities = np.full((len(pairs), self.records.values.width), np.nan, np.float32)
        for at, column in enumerate(self.records.values.cast(pl.String)):
            left, right = column.gather(pairs.left), column.gather(pairs.right)
            both = left.is_not_null() & right.is_not_null()
            if both.any():
                ratios = process.cpdist(left.filter(both).to_list(), right.filter(both).to_list(), scorer=fuzz.ratio)
                similarities[both.to_numpy(), at] = ratios / 100
        return Explanation(similarities, np.nan_to_num(similarities - 0.7) * 10)

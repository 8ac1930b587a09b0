"""The pairs that training learns from, with their comparisons, weights and labels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pgmatch.compare.evidence import Comparer, Evidence
from pgmatch.compare.levels import MISSING
from pgmatch.compare.records import Bools, Doubles, Floats, Pairs
from pgmatch.model.mixture import Mixture

STRANGERS = 0.003  # a pair is plainly two strangers if all other classes together have lower odds


@dataclass(frozen=True)
class ComparedPairs:
    """Each pair stands for `weights` others; `known` is its label, or NaN."""

    pairs: Pairs
    evidence: Evidence
    weights: Floats
    known: Floats

    @classmethod
    def of(cls, comparer: Comparer, pairs: Pairs, weight: Doubles | float, known: Bools | float = np.nan) -> Self:
        return cls(pairs, comparer(pairs), *(np.full(len(pairs), value, np.float32) for value in (weight, known)))

    def __getitem__(self, which: Bools) -> "ComparedPairs":
        return ComparedPairs(self.pairs[which], self.evidence[which], self.weights[which], self.known[which])

    def __add__(self, other: "ComparedPairs") -> "ComparedPairs":
        weights, known = np.concatenate([(self.weights, self.known), (other.weights, other.known)], axis=1)
        return ComparedPairs(self.pairs + other.pairs, Evidence.stack([self.evidence, other.evidence]), weights, known)

    def matching(self, mixture: Mixture, least_log_odds: float) -> Bools:
        """Which pairs are matches, by their labels or else by the mixture."""
        return np.where(np.isnan(self.known), mixture(self.evidence) > least_log_odds, self.known == 1)

    def without(self, comparisons: list[int]) -> "ComparedPairs":
        """As if these were missing in every pair."""
        levels = self.evidence.levels.copy()
        levels[comparisons] = MISSING
        return replace(self, evidence=replace(self.evidence, levels=levels))

    def telling(self, mixture: Mixture) -> "ComparedPairs":
        """Without the pairs that are plainly strangers, which teach nothing."""
        related = mixture.joint(self.evidence.levels, mixture.odds(self.evidence)).sum(axis=0) > STRANGERS
        return self[related | ~np.isnan(self.known)]

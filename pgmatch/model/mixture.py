"""A generative account of pairs, which needs no labels: each is one entity, two related ones, or two strangers.

In a latent class, each comparison is in one state: the same but for noise, similar, near, or left to chance.
Relatives, neighbours and variants of a product are latent classes of their own, so what they share is no sign of a
match. The classes of each entity type are in pgmatch/domain/entities.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pgmatch.compare.evidence import Evidence
from pgmatch.compare.levels import EQUIVALENT, EXACT, MISSING, TYPO
from pgmatch.compare.records import Bools, Doubles, Floats, Ints

SAME, SIMILAR, NEAR = range(3)
RULED_OUT = 1e-3
MOST_NATS = 600  # over all comparisons, which a double can still raise e to


@dataclass(frozen=True)
class Mixture:
    matching: Bools  # per class: whether its pairs are one entity
    weights: Doubles  # per class: its pairs for each pair of strangers
    shares: Doubles  # class by comparison by state; the rest is left to chance
    unequal: Bools  # class by comparison: whether it is equal only by being the same, and never by chance
    level_shares: Doubles  # state by comparison by level: how often that state shows as each level
    chance: Doubles  # comparison by level: minus the log of its u probability, which is its share between strangers
    textual: Bools  # per comparison: whether its surprise is that of just the words that agree
    naming: Bools  # per comparison: whether it is part of a variant's full name, in a table that has variants
    ceiling: Doubles  # comparison by level: the most surprise that it can bring
    name_levels: Ints  # per comparison: the least level at which it is the same name, or 0 if it is no part of one
    identifying: Bools  # per comparison: whether equal values are enough to anchor a pair
    unanchored_penalty: float = 0.0  # log-odds; see learning/anchors.py

    def anchored(self, levels: NDArray[np.int8]) -> Bools:
        """Per pair: whether it has the same name, or the same value in a field that identifies."""
        same_name = (levels >= self.name_levels[:, None]).all(axis=0)
        return np.asarray(same_name | (levels[self.identifying] == EXACT).any(axis=0))

    def odds(self, evidence: Evidence) -> Floats:
        """Comparison by pair: one over the chance that strangers agree as these do."""
        levels, value = evidence.levels, evidence.surprise
        chance = np.take_along_axis(self.chance.astype(np.float32), levels, axis=1)
        near = np.minimum(value, np.where(levels >= EQUIVALENT, (value + chance) / 2, chance))
        surprise = np.where(self.textual[:, None] | (levels == EXACT), value, near)
        ceiling = np.minimum(self.ceiling, MOST_NATS / len(levels)).astype(np.float32)
        ceiling = np.take_along_axis(ceiling, levels, axis=1)
        return np.asarray(np.exp(np.minimum(surprise, ceiling)))

    def ratios(self, levels: NDArray[np.int8], odds: Floats) -> Iterator[Floats]:
        """For each comparison, class by pair: how much likelier it is in that class than between strangers."""
        for agreeing, rest, level, odd in zip(*self._tables, levels, odds, strict=True):
            index = level.astype(np.intp)
            yield agreeing.take(index, axis=1) * odd + rest.take(index, axis=1)

    def joint(self, levels: NDArray[np.int8], odds: Floats) -> Doubles:
        """Class by pair: the odds of that class against strangers."""
        joint = np.repeat(self.weights[:, None], levels.shape[1], axis=1)
        for ratio in self.ratios(levels, odds):
            joint *= ratio
        if self.naming.any():  # each name is common there, but whatever shares it and differs nowhere is no stranger
            joint[:, (levels >= TYPO).all(axis=0) & (levels[self.naming] != MISSING).all(axis=0)] /= RULED_OUT
        return joint

    def margins(self, joint: Doubles) -> Floats:
        odds = joint[self.matching].sum(axis=0) / (1 + joint[~self.matching].sum(axis=0))
        return np.asarray(np.log(odds + 1e-30), np.float32)

    def __call__(self, evidence: Evidence) -> Floats:
        """The log-odds that each pair is one entity."""
        margins = self.margins(self.joint(evidence.levels, self.odds(evidence)))
        if self.unanchored_penalty:
            margins[~self.anchored(evidence.levels)] -= self.unanchored_penalty
        return margins

    def posterior(self, joint: Doubles, same: Floats | float, different: Floats | float) -> Doubles:
        """Class by pair: `same` spread over the matching classes, and `different` over the others and strangers."""
        yes, no = joint[self.matching].sum(axis=0) + 1e-200, 1 + joint[~self.matching].sum(axis=0)
        return np.asarray(joint * np.where(self.matching[:, None], same / yes, different / no))

    def contributions(self, evidence: Evidence) -> Floats:
        """Comparison by pair: the log-odds that it adds for one entity, against the likeliest accounts of two."""
        odds = self.odds(evidence)
        sides = self.posterior(self.joint(evidence.levels, odds), 1, -1)
        ratios = self.ratios(evidence.levels, odds)
        return np.array([(sides * np.log(ratio)).sum(axis=0) for ratio in ratios], np.float32)

    @cached_property
    def _tables(self) -> tuple[Floats, Floats]:
        agreeing, rest = np.zeros((2, self.shares.shape[1], len(self.weights), MISSING + 1), np.float32)
        agreeing[..., :MISSING] = np.einsum("kas,sal->akl", self.shares, self.level_shares)
        rest[..., :MISSING], rest[..., MISSING] = 1 - self.shares.sum(axis=2).T[..., None], 1
        copied = (self.shares[..., SAME] * self.level_shares[SAME, :, EXACT]).T
        agreeing[self.unequal.T, EXACT], rest[self.unequal.T, EXACT] = copied[self.unequal.T], RULED_OUT
        return agreeing, rest

    def dump(self) -> dict[str, Any]:
        return {name: np.asarray(getattr(self, name)).tolist() for name in self.__dataclass_fields__}

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        arrays: dict[str, Any] = {name: np.array(value)[()] for name, value in dumped.items()}
        return cls(**arrays)

"""Sums over aligned words, and the level of agreement that they give a text."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from pgmatch.compare.alignment import Aligner, Side
from pgmatch.compare.levels import CONTRAST, DIFFERENT, EQUIVALENT, EXACT, FRAGMENT, HALF, LOOSE, MISSING, TYPO
from pgmatch.compare.records import Bools, Floats, Ints

STRESS = 1.5  # a word weighs its rarity to this power
LEANING = 0.6  # towards the better covered side, since a word left out says less than a word replaced
CLASH = 0.7  # what is left of a similarity when each side has a number, a colour or the like that the other lacks
ONE_TYPO = 0.85  # the least likeness of a word with one slip in it
TEXT_STEPS = (0.12, 0.3, 0.45, 0.6, 0.75)
FRAGMENT_STEPS = (0.45, 0.7)


class Overlap:
    """Every array here is side by comparison by pair, unless it is about both sides."""

    def __init__(self, aligner: Aligner, sides: tuple[Side, Side], comparisons: int, size: int) -> None:
        self.aligner, self.sides, self.shape = aligner, sides, (2, comparisons, size)
        self.cell = np.concatenate(
            [(side.comparison.astype(np.int64) + at * comparisons) * size + side.pair for at, side in enumerate(sides)]
        )
        self.found, self.rarity, self.word, self.filler = (
            np.concatenate([getattr(side, name) for side in sides]) for name in ("found", "rarity", "word", "filler")
        )
        self.lost = self.found < 0.5
        weight = self.rarity**STRESS
        self.weight, self.found_weight = self.total(weight), self.total(weight * self.found)
        self.cover = share(self.found_weight, self.weight)
        self.most, self.least = np.fmax(*self.cover), np.fmin(*self.cover)

    def of_pairs(self, kept: Bools) -> "Overlap":
        left, right = (side.of_pairs(kept) for side in self.sides)
        return Overlap(self.aligner, (left, right), self.shape[1], int(kept.sum()))

    def total(self, values: Floats | Bools) -> Floats:
        cells = int(np.prod(self.shape))
        if values.dtype == np.bool_:
            return (
                np.bincount(self.cell[np.flatnonzero(values)], minlength=cells).astype(np.float32).reshape(self.shape)
            )
        return np.bincount(self.cell, values, cells).astype(np.float32).reshape(self.shape)

    def highest(self, values: Floats) -> Floats:
        highest = np.zeros(np.prod(self.shape), np.float32)
        np.maximum.at(highest, self.cell, values)
        return highest.reshape(self.shape)

    @cached_property
    def record_cover(self) -> Floats:
        """Side by pair: how much of the whole record is found."""
        return share(self.found_weight.sum(axis=1), self.weight.sum(axis=1))

    @cached_property
    def shared(self) -> Floats:
        """Comparison by pair: the rarity of all shared words."""
        return np.asarray(self.total(self.rarity * self.found).mean(axis=0))

    @cached_property
    def rarest(self) -> Floats:
        """Comparison by pair: the rarity of the rarest shared word."""
        return np.asarray(self.highest(self.rarity * self.found).max(axis=0))

    @cached_property
    def lost_numbers(self) -> Floats:
        return self.total(self.lost & self.aligner.digits[self.word])

    @cached_property
    def found_numbers(self) -> Floats:
        return self.total(self.found * self.aligner.digits[self.word])

    @cached_property
    def place(self) -> NDArray[np.int8]:
        return np.concatenate([side.place for side in self.sides])

    def outcomes(self) -> tuple[Ints, Ints]:
        """For each word of each pair: the pair, and a key for that word as found, or odd for that word as lost."""
        return np.concatenate([side.pair for side in self.sides]), self.aligner.keys[self.word] << 1 | self.lost

    @cached_property
    def code(self) -> Bools:
        return np.asarray(self.aligner.code[self.word])

    def texts(self, chosen: list[int]) -> tuple[Ints, Floats]:
        """Chosen comparison by pair: level and similarity. A text on one side only counts if it is found elsewhere."""
        most, least, clash = self.most[chosen], self.least[chosen], self._clash()[chosen]
        both = (self.weight[:, chosen] > 0).all(axis=0)
        similarity = most**LEANING * least ** (1 - LEANING) * np.where(clash, np.float32(CLASH), 1)
        similarity[~both & (most < 0.75)] = np.nan
        levels = np.searchsorted(TEXT_STEPS, similarity)
        lost = self.total(self.lost & ~self.filler)[:, chosen]
        whole = (lost == 0) & (self.cover[:, chosen] >= 0.6)
        # However common a name is, it is inside the same name with a shop's number.
        numbered = both & (lost == self.lost_numbers[:, chosen]).all(axis=0)
        inside = whole.any(axis=0) & ((least >= 0.15) | numbered) & ~clash
        levels[inside] = FRAGMENT + np.searchsorted(FRAGMENT_STEPS, least[inside])
        levels[whole.all(axis=0) & (least >= 0.75)] = TYPO
        # Rare words that are only somewhat alike, as Toho and Tohoku are, may well be two names.
        doubtful = (self.found < ONE_TYPO) & ~self.filler & ~self.aligner.familiar[self.word]
        levels[(levels == TYPO) & self.total(doubtful)[:, chosen].all(axis=0)] = EQUIVALENT
        levels[both & (least > 0.999)] = EXACT
        if (name := self.aligner.thing_name) in chosen:
            at = chosen.index(name)
            levels[at, self._contrast(name, clash[at])] = CONTRAST
        levels[np.isnan(similarity)] = MISSING
        return levels, similarity

    def _contrast(self, name: int, clash: Bools) -> Bools:
        """Per pair: whether two names are the same but for a clash, a word such as diet, or a negation.

        A negation may also replace a word.
        """
        negation, choice = self.aligner.negation[self.word], self.aligner.choice[self.word] > 0
        negated = self.total(self.lost & negation)[:, name].any(axis=0)
        others_lost = self.total(self.lost & ~(self.filler | negation | choice))[:, name].sum(axis=0)
        varied = self.total(self.lost & self.aligner.variant[self.word])[:, name].sum(axis=0)
        contrast = clash & (others_lost == 0) | negated & (others_lost <= 1) | (varied > 0) & (others_lost == varied)
        return np.asarray(contrast & (self.least[name] > 0))

    def _clash(self) -> Bools:
        """Comparison by pair: whether each side has a number, or a choice of one kind, that the other lacks."""
        slots = np.flatnonzero(self.lost & (self.aligner.choice[self.word] > 0))
        kinds = np.zeros(np.prod(self.shape), np.int64)
        np.bitwise_or.at(kinds, self.cell[slots], self.aligner.choice[self.word[slots]])
        return np.asarray(np.bitwise_and(*kinds.reshape(self.shape)) > 0)

    def codes(self, name: int, identifiers: list[int]) -> tuple[Ints, Floats, Floats]:
        """Per pair: level, surprise and similarity of the model codes in the name."""
        found = self.highest(self.found * self.code)[:, name].max(axis=0)
        surprise = self.highest(self.rarity * self.found * self.code)[:, name].max(axis=0)
        clash = (self.total((1 - self.found) * self.code)[:, name] >= 0.5).all(axis=0)
        both = self.total(self.code)[:, [name, *identifiers]].any(axis=1).all(axis=0)
        rules = [(found >= 0.85) & clash, found == 1, found >= 0.85, found >= 0.5, found > 0, both]
        levels = np.select(rules, [LOOSE, EXACT, TYPO, EQUIVALENT, HALF, DIFFERENT], MISSING)
        return levels, surprise, np.where(levels == MISSING, np.nan, found)


def share(part: Floats, whole: Floats) -> Floats:
    """NaN where there is no whole."""
    return np.asarray(np.divide(part, whole, out=np.full_like(part, np.nan), where=whole > 0))

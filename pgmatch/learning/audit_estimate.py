"""Pairwise precision and recall, with 95% intervals, from the answers to an audit."""

from dataclasses import dataclass

import numpy as np

from pgmatch.compare.records import Bools, Doubles, Ints
from pgmatch.learning.audit_sample import Design

TAIL = 0.025
SIMULATIONS = 4000
# How many missed matches may lie beyond the sample, for each one that it finds past its nearest stratum. A link gets
# more, because every row of a list may have a partner in the other, however unlike it is.
UNSEEN_PER_MISS, UNSEEN_PER_MISS_IN_A_LINK = 1 / 3, 4


@dataclass(frozen=True)
class Interval:
    """A share with its 95% interval, and the answers that it rests on. All three are None if it was not measured."""

    estimate: float | None
    low: float | None
    high: float | None
    answers: int


@dataclass(frozen=True)
class Estimates:
    """Recall counts the misses among the `near_pairs`, and its low end allows for `unseen_misses` beyond them.

    With `misses_beyond`, even the farthest of the near pairs held matches.
    """

    precision: Interval
    recall: Interval
    inside_pairs: int
    near_pairs: int
    unseen_misses: int
    misses_beyond: bool


@dataclass(frozen=True)
class _Tally:
    """For each of some strata: its pairs, how many were answered, and how many of those are the same."""

    sizes: Ints
    answered: Ints
    same: Ints

    @property
    def measured(self) -> bool:
        return bool(((self.answered > 0) | (self.sizes == 0)).all())

    @property
    def matches(self) -> Doubles:
        """Of each stratum."""
        return np.asarray(self.sizes * self.same / np.maximum(self.answered, 1), np.float64)

    def simulate(self, rng: np.random.Generator, doubt: bool) -> Doubles:
        """Plausible totals of matches, had there been one more answer, `doubt`, spread over the strata.

        With one stratum, the quantiles of these are the ends of the Clopper-Pearson interval.
        """
        open_strata = self.answered < self.sizes
        extra, shape = open_strata / max(open_strata.sum(), 1), (SIMULATIONS, len(self.sizes))
        yes = rng.gamma(self.same + extra * doubt, size=shape)
        no = rng.gamma(self.answered - self.same + extra * (not doubt), size=shape)
        unanswered = rng.binomial(self.sizes - self.answered, yes / np.maximum(yes + no, np.finfo(float).tiny))
        return np.asarray((self.same + unanswered).sum(axis=1), np.float64)


def estimate(design: Design, strata: Ints, same: Bools) -> Estimates:
    """`strata` and `same` are those of the answered pairs. Each answer stands for its share of its stratum."""
    sizes = np.array([*design.inside, *design.near])
    counts = sizes, np.bincount(strata, minlength=len(sizes)), np.bincount(strata[same], minlength=len(sizes))
    inside = _Tally(*(count[: len(design.inside)] for count in counts))
    near = _Tally(*(count[len(design.inside) :] for count in counts))
    rng, delivered = np.random.default_rng(0), sum(design.inside)
    fewest_found, most_found = inside.simulate(rng, False), inside.simulate(rng, True)
    fewest_missed, most_missed = near.simulate(rng, False), near.simulate(rng, True)
    found, missed, unseen = float(inside.matches.sum()), float(near.matches.sum()), _unseen_misses(design, near)

    precision = Interval(None, None, None, int(inside.answered.sum()))
    if inside.measured and delivered:
        ends = fewest_found / delivered, most_found / delivered
        precision = _interval(found / delivered, *ends, precision.answers)
    recall = Interval(None, None, None, len(strata))
    if inside.measured and near.measured and found + missed and sum(design.near):
        lows = fewest_found / np.maximum(fewest_found + most_missed + unseen, 1)
        highs = most_found / np.maximum(most_found + fewest_missed, 1)
        recall = _interval(found / (found + missed), lows, highs, recall.answers)
    return Estimates(precision, recall, delivered, sum(design.near), unseen, design.open_ended and bool(near.same[-1]))


def _unseen_misses(design: Design, near: _Tally) -> int:
    """An allowance for the matches that are too unlike to be drawn, or were never candidates.

    No sample of a few hundred pairs can count them. But where misses go on past the nearest pairs, they seldom stop
    at the farthest.
    """
    far = float(near.matches[1:].sum()) if design.open_ended else 0.0
    return round(max(UNSEEN_PER_MISS * far, min(UNSEEN_PER_MISS_IN_A_LINK * far, design.unmatched)))


def _interval(share: float, lows: Doubles, highs: Doubles, answers: int) -> Interval:
    low, high = float(np.quantile(lows, TAIL)), float(np.quantile(highs, 1 - TAIL))
    return Interval(share, min(low, share), max(high, share), answers)

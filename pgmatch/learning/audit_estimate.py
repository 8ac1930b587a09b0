"""Pairwise precision and recall, with 95% intervals, from the answers to an audit."""

from dataclasses import dataclass

import numpy as np

from pgmatch.compare.records import Bools, Doubles, Ints
from pgmatch.learning.audit_sample import Design

TAIL = 0.025
SIMULATIONS = 4000


@dataclass(frozen=True)
class Interval:
    """A share with its 95% interval, and the answers that it rests on. All three are None if it was not measured."""

    estimate: float | None
    low: float | None
    high: float | None
    answers: int


@dataclass(frozen=True)
class Estimates:
    """Recall sees only the `near_pairs`. With `misses_beyond`, even the farthest of those held matches."""

    precision: Interval
    recall: Interval
    inside_pairs: int
    near_pairs: int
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
    def matches(self) -> float:
        return float((self.sizes * self.same / np.maximum(self.answered, 1)).sum())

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

    precision = Interval(None, None, None, int(inside.answered.sum()))
    if inside.measured and delivered:
        ends = fewest_found / delivered, most_found / delivered
        precision = _interval(inside.matches / delivered, *ends, precision.answers)
    recall = Interval(None, None, None, len(strata))
    if inside.measured and near.measured and (matches := inside.matches + near.matches) and sum(design.near):
        lows = fewest_found / np.maximum(fewest_found + most_missed, 1)
        highs = most_found / np.maximum(most_found + fewest_missed, 1)
        recall = _interval(inside.matches / matches, lows, highs, recall.answers)
    return Estimates(precision, recall, delivered, sum(design.near), design.open_ended and bool(near.same[-1]))


def _interval(share: float, lows: Doubles, highs: Doubles, answers: int) -> Interval:
    low, high = float(np.quantile(lows, TAIL)), float(np.quantile(highs, 1 - TAIL))
    return Interval(share, min(low, share), max(high, share), answers)

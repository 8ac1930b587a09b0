"""Measures of a result against labelled pairs or known entities. All are shares between 0 and 1."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pgmatch.compare.records import Bools, Floats, Ints

THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Quality:
    """A figure that rests on nothing is None: the precision of no pairs found, for example."""

    precision: float | None
    recall: float | None
    f1: float | None

    @classmethod
    def of(cls, precision: float, recall: float) -> Self:
        return cls(precision, recall, 2 * precision * recall / (precision + recall) if precision + recall else 0.0)

    @classmethod
    def counted(cls, right: int, found: int, wanted: int) -> Self:
        return cls(_measured(right, found), _measured(right, wanted), _measured(2 * right, found + wanted))


@dataclass(frozen=True)
class PairQuality:
    """Precision rests on the pairs `found`, and recall on those that are the `same`. With none, a figure is None."""

    pairs: int
    accuracy: float | None
    error_rate: float | None
    precision: float | None
    recall: float | None
    f1: float | None
    found: int
    same: int


@dataclass(frozen=True)
class ClusterQuality:
    """Over so many `rows`. Pairwise precision rests on the pairs `found`, and recall on those that are the `same`."""

    pairwise: Quality
    b_cubed: Quality
    exact: Quality
    rows: int
    found: int
    same: int


def pair_quality(found: Bools, same: Bools) -> PairQuality:
    """How well the verdicts `found` agree with the labels `same`."""
    right, said, wanted = int((found & same).sum()), int(found.sum()), int(same.sum())
    errors = said + wanted - 2 * right
    return PairQuality(
        pairs=len(same),
        accuracy=_measured(len(same) - errors, len(same)),
        error_rate=_measured(errors, len(same)),
        **vars(Quality.counted(right, said, wanted)),
        found=said,
        same=wanted,
    )


def threshold_table(scores: Floats, same: Bools, thresholds: Sequence[float] = THRESHOLDS) -> dict[float, PairQuality]:
    """What each threshold would give on these labelled pairs."""
    return {threshold: pair_quality(scores >= threshold, same) for threshold in thresholds}


def cluster_quality(found: ArrayLike, truth: ArrayLike) -> ClusterQuality:
    """Compare two groupings, each given as one entity id per record. There must be a record."""
    _, ours, our_sizes = np.unique(found, return_inverse=True, return_counts=True)
    _, theirs, their_sizes = np.unique(truth, return_inverse=True, return_counts=True)
    cells, shared = np.unique(ours.astype(np.int64) << 32 | theirs, return_counts=True)
    in_ours, in_theirs = our_sizes[cells >> 32], their_sizes[cells & 0xFFFFFFFF]
    exactly_right = int(((shared == in_ours) & (shared == in_theirs)).sum())
    return ClusterQuality(
        pairwise=Quality.counted(_pairs(shared), _pairs(our_sizes), _pairs(their_sizes)),
        b_cubed=Quality.of(*(float((shared**2 / sizes).sum()) / len(ours) for sizes in (in_ours, in_theirs))),
        exact=Quality.counted(exactly_right, len(our_sizes), len(their_sizes)),
        rows=len(ours),
        found=_pairs(our_sizes),
        same=_pairs(their_sizes),
    )


def _pairs(sizes: Ints) -> int:
    return int((sizes * (sizes - 1) // 2).sum())


def _measured(part: int, whole: int) -> float | None:
    return part / whole if whole else None

"""The labels that follow from others."""

import numpy as np

from pgmatch.compare.records import Ints, Labels, Pairs


def with_implied(labels: Labels, candidates: Pairs, sources: Ints, duplicate_free: frozenset[int]) -> Labels:
    """A record that is the same as one of a duplicate-free source differs from its other candidates there."""
    if not duplicate_free or not labels.same.any():
        return labels
    width, taken = sources.max() + 1, _taken(labels, sources, duplicate_free)
    rival = np.isin(candidates.left * width + sources[candidates.right], taken)
    rival |= np.isin(candidates.right * width + sources[candidates.left], taken)
    different = candidates[rival & ~candidates.among(labels.pairs)]
    return labels + Labels.all(different, False)


def unrefuted(labels: Labels, sources: Ints, duplicate_free: frozenset[int]) -> frozenset[int]:
    """Those of these sources in which the labels give no record two partners."""
    taken, partners = np.unique(_taken(labels, sources, duplicate_free), return_counts=True)
    return duplicate_free - set((taken[partners > 1] % (sources.max(initial=0) + 1)).tolist())


def _taken(labels: Labels, sources: Ints, duplicate_free: frozenset[int]) -> Ints:
    """A code of the record and the source, for each partner that a record has in a duplicate-free source."""
    same = labels.pairs[labels.same].distinct()
    ones, others = np.concatenate([same.left, same.right]), np.concatenate([same.right, same.left])
    codes = ones * (sources.max(initial=0) + 1) + sources[others]
    return np.asarray(codes[np.isin(sources[others], list(duplicate_free))])

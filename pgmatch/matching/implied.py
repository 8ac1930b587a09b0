"""The labels that follow from others."""

import numpy as np

from pgmatch.matching.records import Ints, Labels, Pairs


def with_implied(labels: Labels, candidates: Pairs, sources: Ints, duplicate_free: frozenset[int]) -> Labels:
    """A record that is the same as one of a duplicate-free source differs from its other candidates there."""
    if not duplicate_free or not labels.same.any():
        return labels
    same, width = labels.pairs[labels.same], sources.max() + 1
    ones, others = np.concatenate([same.left, same.right]), np.concatenate([same.right, same.left])
    taken = (ones * width + sources[others])[np.isin(sources[others], list(duplicate_free))]
    rival = np.isin(candidates.left * width + sources[candidates.right], taken)
    rival |= np.isin(candidates.right * width + sources[candidates.left], taken)
    different = candidates[rival & ~candidates.among(labels.pairs)]
    return Labels(labels.pairs + different, np.concatenate([labels.same, np.zeros(len(different), np.bool_)]))

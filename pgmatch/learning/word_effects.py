"""Learning which words matter when one record of a pair lacks them: "upgrade" does, and "software" does not."""

import numpy as np
from scipy.special import logit

from pgmatch.compare.evidence import Comparer
from pgmatch.compare.frequencies import Lookup
from pgmatch.compare.records import Bools, Floats, Ints, Labels, Pairs

FEWEST_LOSSES = 8  # of a word, so that no pair's own verdict shows in its features
IMAGINED_PAIRS = 50  # beside those that lost a word, which match as often as any


def outcomes(comparer: Comparer, pairs: Pairs) -> tuple[Ints, Ints]:
    """`Overlap.outcomes` for any number of pairs."""
    parts = comparer.in_batches(lambda batch: (len(batch), *comparer.compare(batch)[1].outcomes()), pairs)
    sizes, pair, keys = zip(*parts, strict=True)
    starts = np.repeat(np.cumsum(sizes) - sizes, [len(each) for each in pair])
    return np.concatenate(pair) + starts, np.concatenate(keys)


def from_labels(pair: Ints, keys: Ints, same: Bools, expected: Floats) -> Lookup:
    """For each word, shared or lost, one Newton step from what was expected towards the labels."""
    distinct, at = np.unique(keys, return_inverse=True)
    gradient = np.bincount(at, (same - expected)[pair])
    curvature = np.bincount(at, (expected * (1 - expected) + 0.02)[pair])
    return Lookup(distinct, (gradient / (curvature + 1)).astype(np.float32))


def from_guesses(comparer: Comparer, guesses: Labels) -> Lookup:
    """For each word that is often lost, the log-odds ratio of a match then. Guesses see more words than labels."""
    pair, keys = outcomes(comparer, guesses.pairs)
    lost = keys & 1 == 1
    distinct, at, losses = np.unique(keys[lost], return_inverse=True, return_counts=True)
    usual = (guesses.same.sum() + 1) / (len(guesses.same) + 2)
    matching = (np.bincount(at, guesses.same[pair[lost]], len(distinct)) + IMAGINED_PAIRS * usual) / (
        losses + IMAGINED_PAIRS
    )
    often = losses >= FEWEST_LOSSES
    return Lookup(distinct[often], (logit(matching[often]) - logit(usual)).astype(np.float32))

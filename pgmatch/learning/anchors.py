"""Keeping the matches of a single table in proportion to its plain duplicates.

Among things with like names, a mixture finds a class that looks like matches whether or not any are: a university and
its medical school, or beans with salt and without. But whatever makes loose duplicates makes plain ones too. So the
anchored matches, which have the same name or identifier, bound how many others there can be. This is posterior
regularisation: one penalty on the log-odds of all unanchored pairs, the smallest that meets the bound.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from pgmatch.compare.levels import EQUIVALENT, TYPO
from pgmatch.learning.compared import ComparedPairs
from pgmatch.model.mixture import MOST_NATS, Mixture

PER_ANCHOR = 8  # unanchored matches
PER_PLAIN_ANCHOR = 2  # anchors in all, for each that needs no typo to be one
WITHOUT_ANCHORS = 4  # matches, so that a small table can have a few loose duplicates and no others
MOST_LOOK_ALIKES = 0.25  # pairs per record. A table with more loose matches than that has real ones among them.


def bounded(mixture: Mixture, compared: ComparedPairs, records: float) -> Mixture:
    """For a table of so many records. A pair that is labelled as a match is an anchor too."""
    levels, margins, unlabelled = compared.evidence.levels, mixture(compared.evidence), np.isnan(compared.known)
    matches = compared.weights * np.where(unlabelled, expit(margins), compared.known)
    loose = unlabelled & ~mixture.anchored(levels)
    # Two names may be one letter apart by chance, so typos count only in proportion to the anchors without any.
    plain = ~unlabelled | mixture.anchored(np.where(levels == TYPO, np.int8(EQUIVALENT), levels))
    anchors = min(matches[~loose].sum(), PER_PLAIN_ANCHOR * matches[plain].sum())
    bound = PER_ANCHOR * anchors + WITHOUT_ANCHORS + max(matches[loose].sum() - MOST_LOOK_ALIKES * records, 0)

    def excess(penalty: float) -> float:
        return float(compared.weights[loose] @ expit(margins[loose] - penalty) - bound)

    return replace(mixture, unanchored_penalty=brentq(excess, 0, MOST_NATS, xtol=0.01)) if excess(0) > 0 else mixture


def held_back(mixture: Mixture, compared: ComparedPairs) -> int:
    """How many of these pairs would be matches but for the penalty."""
    margins = mixture(compared.evidence)[~mixture.anchored(compared.evidence.levels)]
    return int(((margins < 0) & (margins > -mixture.unanchored_penalty)).sum())

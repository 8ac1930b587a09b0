"""Fitting the quick score, which the trigger and `search` compute in SQL, to the outputs of the real model."""

import numpy as np
from scipy import sparse

from pgmatch.compare.records import Floats, Ints, Pairs
from pgmatch.learning import logistic

LEVELS = 10  # as in sql/60_live/quick_score.sql: 0 is missing, 1 equal, 2 one edit apart
COMPARISONS = 80_000  # of fields, in SQL, for one fit
PULL = 0.5  # towards the prior, in pairs' worth of evidence
COPIES = 100


def sample(candidates: Pairs, fields: int) -> Pairs:
    count = min(len(candidates), COMPARISONS // max(fields, 4))
    return candidates[np.sort(np.random.default_rng(0).choice(len(candidates), count, replace=False))]


def fit(levels: Ints, scores: Floats, prior: Floats) -> Floats:
    """The bias and the weight of each field's levels: a logistic regression, drawn towards `prior`."""
    if not len(levels):
        return prior
    copies = _copies(levels)
    levels, targets = np.vstack([levels, copies]), np.concatenate([scores, np.ones(len(copies))])
    rows, fields = np.nonzero(levels)
    cells = (np.ones(len(rows)), (rows, fields * LEVELS + levels[rows, fields] - 1))
    design = sparse.hstack([np.ones((len(levels), 1)), sparse.coo_array(cells, (len(levels), len(prior) - 1))]).tocsr()
    return logistic.fit(design, targets, prior.astype(np.float64), PULL).astype(np.float32)


def _copies(levels: Ints) -> Ints:
    """Made-up duplicates, half of them with a typo. A table with none must still learn to flag its first."""
    random = np.random.default_rng(0)
    filled = (levels > 0).sum(axis=1)
    copies = (levels[random.choice(np.flatnonzero(filled >= np.median(filled)), COPIES)] > 0).astype(np.int64)
    copies[np.arange(0, COPIES, 2), random.integers(levels.shape[1], size=COPIES // 2)] *= 2
    return np.asarray(copies)

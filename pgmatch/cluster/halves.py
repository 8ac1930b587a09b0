"""Where an entity would most easily come apart: spectral bisection of its scored pairs."""

import numpy as np
from scipy.sparse import coo_array

from pgmatch.compare.records import Bools, Floats, Ints, Pairs

STEPS = 40


def halves(pairs: Pairs, scores: Floats, entity: Ints) -> Bools:
    """On which side of its entity's weakest cut each record lies. The pairs must all be inside entities.

    Each record gets a random value, and is then averaged with its neighbours again and again. The values within a
    close-knit part become equal long before those of two parts do. A record in no pair is on the side False.
    """
    members, ends = np.unique([pairs.left, pairs.right], return_inverse=True)
    group = np.unique(entity[members], return_inverse=True)[1]
    graph = coo_array((scores.astype(np.float64), tuple(ends.reshape(2, -1))), shape=(len(members),) * 2).tocsr()
    graph = graph + graph.T
    degree = graph.sum(axis=1) + 1e-9
    values = np.random.default_rng(0).normal(size=len(members))
    for _ in range(STEPS):
        values = (values + graph @ values / degree) / 2
        values -= (np.bincount(group, values * degree) / np.bincount(group, degree))[group]
    sides = np.zeros(len(entity), np.bool_)
    sides[members] = values > 0
    return sides

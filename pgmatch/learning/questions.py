"""Choosing the pairs whose labels would teach most."""

import numpy as np

from pgmatch.matching.records import Floats, Ints, Pairs, Records


def choose(records: Records, pairs: Pairs, scores: Floats, groups: Ints, answered: Pairs, count: int) -> Pairs:
    """Up to `count` of these scored pairs, the most useful first. `groups` gives each position's entity."""
    order = np.argsort(np.abs(scores - 0.5), kind="stable")
    return pairs[order[~pairs[order].among(answered)][:count]]

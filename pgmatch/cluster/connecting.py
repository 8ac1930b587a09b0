"""Joining whatever some pairs connect, as far as the constraints allow."""

import numpy as np

from pgmatch.cluster import linkage
from pgmatch.compare.records import Floats, Pairs


def connect(size: int, pairs: Pairs, scores: Floats, constraints: linkage.Constraints) -> linkage.Linkage:
    """The scores only say which of two conflicting pairs goes first. Further pairs of the result have made-up ones."""
    return linkage.link(size, pairs, scores, 0, constraints, lambda more: np.ones(len(more), np.float32))

"""Finding the labels that cannot all be true."""

import numpy as np

from pgmatch.cluster.linkage import components
from pgmatch.compare.records import Bools, Labels


def contradicted(size: int, answers: Labels, is_label: Bools) -> Bools:
    """The labels within any group that "same" answers join and a "different" one divides.

    Nothing says which of them is the wrong one, so none binds. Decisions were checked when they were made, and stand.
    """
    pairs = answers.pairs
    group = components(size, pairs[answers.same])
    inside = group[pairs.left] == group[pairs.right]
    divided = group[pairs.left[inside & ~answers.same]]
    return np.asarray(is_label & inside & np.isin(group[pairs.left], divided))

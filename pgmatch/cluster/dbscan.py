"""DBSCAN over each record's nearest neighbours, under the same constraints as guarded linkage."""

from collections.abc import Callable

import numpy as np

from pgmatch.cluster import linkage
from pgmatch.cluster.connecting import connect
from pgmatch.cluster.refusals import Reason, Refusals
from pgmatch.compare.records import Bools, Floats, Ints, Pairs

MIN_SIZE = 2
IDENTICAL = 1 - 1e-6


def link(
    size: int,
    pairs: Pairs,
    scores: Floats,
    threshold: float,
    constraints: linkage.Constraints,
    score_more: Callable[[Pairs], Floats],
    min_size: int,
) -> linkage.Linkage:
    """Pairs that reach the threshold are neighbours. A record with `min_size` of them, itself included, is dense."""
    near = np.flatnonzero(scores >= threshold)
    joining = _joining(size, pairs[near], scores[near], min_size)
    sparse, near = pairs[near[~joining]], near[joining]
    joined = connect(size, pairs[near], scores[near], constraints)
    tree = joined.pairs[joined.accepted]
    if len(forced := tree[~tree.among(pairs)]):
        pairs, scores = pairs + forced, np.concatenate([scores, score_more(forced)])
    sparse = sparse[joined.groups[sparse.left] != joined.groups[sparse.right]]
    refusals = joined.refusals + Refusals.all(sparse, Reason.SPARSE)
    return linkage.Linkage(joined.groups, pairs, scores, pairs.among(tree), refusals)


def _joining(size: int, pairs: Pairs, scores: Floats, min_size: int) -> Bools:
    """The pairs of two dense records, and each other record's best pair with a dense one."""
    # Candidates name only one of several identical records, so each stands for all its copies.
    original = linkage.components(size, pairs[scores >= IDENTICAL])
    copies = np.bincount(original, minlength=size)
    between = Pairs.between(original[pairs.left], original[pairs.right]).distinct()
    between = between[between.left != between.right]
    around = np.bincount(between.left, copies[between.right], size) + np.bincount(
        between.right, copies[between.left], size
    )
    dense = (copies + around >= min_size)[original]
    joining = dense[pairs.left] & dense[pairs.right]
    border: Ints = np.flatnonzero(dense[pairs.left] != dense[pairs.right])
    border = border[np.argsort(-scores[border], kind="stable")]
    outer = np.where(dense[pairs.left[border]], pairs.right[border], pairs.left[border])
    joining[border[np.unique(outer, return_index=True)[1]]] = True
    return np.asarray(joining)

"""Choosing the pairs whose labels would teach most."""

from collections import Counter

import numpy as np

from pgmatch.cluster.halves import halves
from pgmatch.compare.records import Bools, Floats, Ints, Pairs

HUMILITY = 2  # log-odds are divided by this, so that questions span the scores among which the true line may lie
# What any answer teaches is worth as much as settling this share of the matched pairs, and at least so many.
TEACHING = (0.002, 50)
PER_ENTITY = 2
HIGH_STAKE_TURNS = 3  # as many as the other three kinds of question have together
ASKED_BEFORE = 0.1  # what is left of its worth when another pair of the same entities has an answer


def choose(pairs: Pairs, scores: Floats, groups: Ints, answered: Pairs, count: int) -> Pairs:
    """Up to `count` of these scored pairs, the most useful first. `groups` gives each position's entity.

    Doubtful pairs come first, and no two questions are about the same entities while there are others to ask.
    """
    entity = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(entity)
    between = Pairs.between(entity[pairs.left], entity[pairs.right])
    apart = between.left != between.right
    taught = max(TEACHING[0] * (sizes * (sizes - 1)).sum() / 2, TEACHING[1])
    stakes, asked_before = _stakes(pairs, scores, entity, answered, taught)
    odds = np.clip(scores.astype(np.float64), 1e-9, 1 - 1e-9)
    odds = np.where(apart, np.minimum(odds, 0.5), odds)  # a strong edge that linkage refused is in full doubt
    odds = (odds / (1 - odds)) ** (1 / HUMILITY)
    worth = odds / (1 + odds) ** 2 * np.sqrt(np.maximum(stakes / taught, 1))
    worth *= np.random.default_rng(len(answered)).uniform(0.5, 1, len(pairs))  # spreads a batch over kinds of doubt
    worth[asked_before] *= ASKED_BEFORE
    order = np.argsort(-worth, kind="stable")
    # Doubts between entities mostly end in no, and doubts within them in yes: a model taught one kind alone leans.
    # Doubts about large entities settle many pairs, but are no fair sample of the rest. So the four kinds take turns.
    kind = np.select([stakes > taught, ~apart, scores >= 0.5], [3, 2, 1], 0)[order]
    turn = np.empty(len(order))
    for each in range(4):
        turn[kind == each] = np.arange((kind == each).sum()) / (HIGH_STAKE_TURNS if each == 3 else 1)
    order = order[np.argsort(turn + len(order) * (worth[order] < 0.05), kind="stable")]
    order = order[~pairs[order].among(answered)][: count * 200]
    fresh, repeats = [], []
    asked: Counter[int | tuple[int, int]] = Counter()
    for at, one, other in zip(order.tolist(), between.left[order].tolist(), between.right[order].tolist(), strict=True):
        if asked[one, other] or max(asked[one], asked[other]) >= PER_ENTITY:
            repeats.append(at)
        else:
            fresh.append(at)
            asked.update({(one, other), one, other})
    return pairs[np.array(fresh + repeats, np.int64)[:count]]


def _stakes(pairs: Pairs, scores: Floats, entity: Ints, answered: Pairs, high: float) -> tuple[Ints, Bools]:
    """How many pairs each pair's answer would settle, and whether another answer has settled them.

    A large entity may be two that were wrongly joined. A pair across its weakest cut speaks for both halves.
    """
    sizes = np.bincount(entity)[entity]
    inner = (entity[pairs.left] == entity[pairs.right]) & (sizes[pairs.left] ** 2 / 4 > high)
    half = 2 * entity + halves(pairs[inner], scores[inner], entity)
    across = inner & (half[pairs.left] != half[pairs.right])

    def between(units: Ints) -> tuple[Ints, Bools]:
        ends, settled = (Pairs.between(units[p.left], units[p.right]) for p in (pairs, answered))
        left, right = np.bincount(units)[[ends.left, ends.right]]
        return np.where(ends.left == ends.right, np.maximum(left - 1, 1), left * right), ends.among(settled)

    (by_entity, entity_settled), (by_half, half_settled) = between(entity), between(half)
    return np.where(across, by_half, by_entity), np.where(across, half_settled, entity_settled)

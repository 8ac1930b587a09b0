"""What linkage already believes of a labelled pair, so that a model learns only from what is news in the label.

People and `questions` pick the pairs at which linkage and the score disagree, and there linkage is usually right.
Taken as a fair sample, such labels would teach that a score means less than it does.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from pgmatch.compare.records import Floats, Ints, Pairs, Roster
from pgmatch.model.rivals import Rivals

STAND_INS = 12
NEARLY_SURE = 1e-5


def offsets(pairs: Pairs, groups: Ints, score: Callable[[Pairs], Floats], rng: np.random.Generator) -> Floats:
    """The log-odds by which each pair's stand-ins score higher than it does. Between two lone records, that is 0.

    They are pairs across its two groups or, within one group, pairs of either of its records with another member.
    """
    members = Roster(groups)
    left, right = np.repeat(pairs.left, STAND_INS), np.repeat(pairs.right, STAND_INS)
    inside, odd = groups[left] == groups[right], np.arange(len(left)) % 2 == 1
    one = np.where(inside & odd, left, members.draw(groups[left], rng))
    other = np.where(inside & ~odd, right, members.draw(groups[right], rng))
    stand_ins = Pairs.between(np.where(one == other, left, one), np.where(one == other, right, other))
    believed, own = np.clip(
        [score(stand_ins).reshape(-1, STAND_INS).mean(axis=1), score(pairs)], NEARLY_SURE, 1 - NEARLY_SURE
    )
    return np.asarray(logit(believed) - logit(own), np.float32)


def offsets_among_rivals(
    pairs: Pairs, scored: Pairs, scores: Floats, groups: Ints, sources: Ints, duplicate_free: frozenset[int]
) -> Floats:
    """Minus the log-odds of the other partner that linkage gave one of the two, where it can have only one. Else 0."""
    joined = groups[scored.left] == groups[scored.right]
    partners = Rivals(sources, scored[joined])
    best = partners.podium(logit(np.minimum(scores[joined], 1 - NEARLY_SURE)), 0, places=1)[0]
    exclusive = np.isin(sources[np.stack([pairs.right, pairs.left])], list(duplicate_free))
    displaced = exclusive & (groups[pairs.left] != groups[pairs.right])
    return np.asarray(-(best[partners.slots_of(pairs)] * displaced).max(axis=0), np.float32)

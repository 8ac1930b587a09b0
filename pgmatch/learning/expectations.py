"""What linkage already believes of a labelled pair, so that a model learns only from what is news in the label.

People and `questions` pick the pairs at which linkage and the score disagree, and there linkage is usually right.
Taken as a fair sample, such labels would teach that a score means less than it does.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logit

from pgmatch.compare.records import Floats, Ints, Pairs, Roster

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

from itertools import combinations

import numpy as np
import pytest

from pgmatch.learning.questions import choose
from tests.tables import pairs_of


def asked(edges, groups, count, answered=()):
    scores = np.array(list(edges.values()), np.float32)
    chosen = choose(pairs_of(*edges), scores, np.array(groups), pairs_of(*answered), count)
    return list(zip(chosen.left.tolist(), chosen.right.tolist(), strict=True))


def test_doubtful_pairs_come_first_and_answered_ones_never():
    edges, groups = {(0, 1): 0.9999, (2, 3): 0.45, (4, 5): 0.001}, [0, 0, 2, 3, 4, 5]
    assert asked(edges, groups, 1) == [(2, 3)]
    assert sorted(asked(edges, groups, 9, answered=[(2, 3)])) == [(0, 1), (4, 5)]
    assert asked({}, groups, 9) == []


def test_a_pair_between_large_entities_comes_first_but_only_once():
    edges = {(0, 5): 0.4, (1, 6): 0.4, (2, 7): 0.4, (10, 11): 0.4}
    first, second = asked(edges, [70] * 5 + [90] * 5 + [3, 4], 2)
    assert first != (10, 11)
    assert second == (10, 11)


@pytest.mark.parametrize("seed", range(5))
def test_two_large_entities_that_were_joined_are_asked_about_across_the_join(seed):
    side = np.random.default_rng(seed).permutation(40) < 22
    edges = {pair: 0.99 if side[pair[0]] == side[pair[1]] else 0.7 for pair in combinations(range(40), 2)}
    edges = {pair: score for pair, score in edges.items() if score > 0.9 or sum(pair) % 13 == 0}
    one, other = np.flatnonzero(side)[:2].tolist()
    edges |= {(one, other): 0.5, (40, 41): 0.5}  # more doubtful, but they would settle less
    first = asked(edges, [0] * 40 + [1, 2], 4, answered=[tuple(np.flatnonzero(~side)[:2].tolist())])
    assert any(right < 40 and side[left] != side[right] for left, right in first[:2])

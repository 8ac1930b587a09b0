import numpy as np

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

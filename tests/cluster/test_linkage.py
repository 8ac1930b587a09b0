import networkx as nx
import numpy as np
import pytest

from pgmatch.cluster.linkage import Constraints, components, link
from pgmatch.compare.records import Labels, Pairs
from tests.tables import labels_of, pairs_of


def linked(size, edges, labels=None, sources=None, free=(), unknown=0.0, **more):
    constraints = Constraints(labels or Labels.none(), np.array(sources or [1] * size), frozenset(free), **more)
    scores = np.array(list(edges.values()), np.float32)
    return link(size, pairs_of(*edges), scores, 0.5, constraints, lambda pairs: np.full(len(pairs), unknown))


def clique(members, score=0.99):
    return {(one, other): score for one in members for other in members if one < other}


def test_one_strong_edge_does_not_chain_two_entities():
    edges = clique(range(4)) | clique(range(4, 8)) | {(3, 4): 0.9}
    assert linked(8, edges).groups.tolist() == [0] * 4 + [4] * 4


def test_pairs_that_were_not_candidates_are_scored_and_can_support_a_join():
    edges = clique(range(4)) | clique(range(4, 8)) | {(3, 4): 0.9}
    result = linked(8, edges, unknown=0.8)
    assert result.groups.tolist() == [0] * 8
    assert len(result.pairs) > len(edges)


def test_different_holds_through_a_chain():
    result = linked(3, {(0, 1): 0.9, (1, 2): 0.99}, labels_of(different=[(0, 2)]), unknown=1)
    assert result.groups.tolist() == [0, 1, 1]


def test_same_joins_two_whole_entities():
    assert linked(6, clique(range(3)) | clique(range(3, 6)), labels_of(same=[(2, 3)])).groups.tolist() == [0] * 6


def test_same_takes_a_record_out_of_its_entity_where_joining_both_would_break_a_decision():
    groups = linked(4, {(0, 1): 0.99, (2, 3): 0.9}, labels_of([(1, 2)], [(0, 3)])).groups
    assert groups[1] == groups[2]
    assert groups[0] != groups[3]


def test_an_entity_holds_one_record_of_a_duplicate_free_source():
    edges = {(0, 2): 0.9, (0, 3): 0.8, (1, 2): 0.7}
    assert linked(4, edges, sources=[1, 1, 2, 2], free=[2], across_only=True).groups.tolist() == [0, 0, 0, 3]
    assert linked(4, edges, sources=[1, 1, 2, 2], free=[1, 2], across_only=True).groups.tolist() == [0, 1, 0, 3]


def test_equally_good_namesakes_are_left_unlinked_until_one_is_ruled_out():
    edges, rules = {(0, 1): 0.9, (0, 2): 0.9}, {"sources": [1, 2, 2], "free": [2]}
    assert linked(3, edges, **rules).groups.tolist() == [0, 1, 2]
    assert linked(3, edges, labels_of(different=[(0, 1)]), **rules).groups.tolist() == [0, 1, 0]


def test_different_identifiers_hold_through_a_chain():
    result = linked(3, {(0, 1): 0.9, (1, 2): 0.99}, unknown=1, identifiers=np.array([[7], [0], [-8]]))
    assert result.groups.tolist() == [0, 1, 1]


@pytest.mark.parametrize("shape", ["star", "chain"])
def test_a_huge_entity_takes_few_rounds_and_few_further_pairs(shape):
    size, calls = 5000, []
    pairs = Pairs(np.arange(size - 1) * (shape == "chain"), np.arange(1, size))
    constraints = Constraints(Labels.none(), np.ones(size, np.int64), frozenset())
    result = link(size, pairs, np.ones(size - 1), 0.5, constraints, lambda p: calls.append(len(p)) or np.ones(len(p)))
    assert not result.groups.any()
    assert len(calls) < 100
    assert sum(calls) < 15 * size


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_give_a_lawful_spanning_forest_whatever_surrounds_them(seed):
    rng, size = np.random.default_rng(seed), 24
    table, sources = rng.random((size, size)).astype(np.float32) ** 0.5, rng.integers(1, 4, size)
    one, other = rng.integers(size, size=(2, 60))
    pairs = Pairs.between(one, other)[one != other].distinct()
    same, different = pairs[:3], pairs[10::6]
    forced = components(size, same)
    different = different[forced[different.left] != forced[different.right]]
    free = frozenset({1} if seed % 2 and np.bincount(forced[sources == 1], minlength=1).max() <= 1 else ())
    labels = Labels(same + different, np.arange(len(same) + len(different)) < len(same))

    def run(spread):
        """With unrelated records between those of the graph."""
        constraints = Constraints(
            Labels(Pairs(labels.pairs.left * spread, labels.pairs.right * spread), labels.same),
            sources.repeat(spread),
            free,
        )
        return link(
            size * spread,
            Pairs(pairs.left * spread, pairs.right * spread),
            table[pairs.left, pairs.right],
            0.5,
            constraints,
            lambda more: table[more.left // spread, more.right // spread],
        )

    result = run(1)
    groups, accepted = result.groups, result.pairs[result.accepted]
    graph = nx.Graph(zip(accepted.left.tolist(), accepted.right.tolist(), strict=True))
    graph.add_nodes_from(range(size))
    assert nx.is_forest(graph)
    assert groups.tolist() == [min(nx.node_connected_component(graph, node)) for node in range(size)]
    assert len(result.pairs.distinct()) == len(result.pairs)
    assert (result.scores[result.accepted][~accepted.among(same)] >= 0.5).all()
    assert ((groups[labels.pairs.left] == groups[labels.pairs.right]) == labels.same).all()
    assert not free or np.bincount(groups[sources == 1]).max() == 1
    assert (run(3).groups[::3] == groups * 3).all()

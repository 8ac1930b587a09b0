import numpy as np

from pgmatch.cluster.implied import unrefuted, with_implied
from pgmatch.compare.records import Labels, Pairs


def test_a_match_rules_out_other_candidates_of_a_duplicate_free_source_only():
    sources = np.array([1, 1, 2, 2, 3])
    candidates = Pairs(np.array([0, 0, 0, 1, 1]), np.array([2, 3, 4, 2, 3]))
    given = Labels(candidates[:1], np.array([True]))
    found = with_implied(given, candidates, sources, frozenset({2}))
    assert list(zip(found.pairs.left, found.pairs.right, found.same, strict=True)) == [(0, 2, True), (0, 3, False)]
    assert with_implied(given, candidates, sources, frozenset()) is given


def test_labels_that_give_a_record_two_partners_refute_that_source_alone():
    sources, both = np.array([1, 1, 2, 2]), frozenset({1, 2})
    pairs = Pairs(np.array([0, 0]), np.array([2, 3]))
    assert unrefuted(Labels(pairs, np.array([True, False])), sources, both) == both
    assert unrefuted(Labels.all(pairs, True), sources, both) == {1}

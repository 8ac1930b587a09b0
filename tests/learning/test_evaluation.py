from itertools import combinations

import numpy as np
import pytest

from pgmatch.learning.evaluation import Quality, cluster_quality, pair_quality, threshold_table


def test_pairs_are_counted():
    found = pair_quality(np.array([1, 1, 1, 0, 0], bool), np.array([1, 0, 0, 1, 0], bool))
    assert (found.pairs, found.accuracy, found.error_rate) == (5, 0.4, 0.6)
    assert (found.precision, found.recall, found.f1) == pytest.approx((1 / 3, 1 / 2, 0.4))


def test_a_score_at_the_threshold_is_a_match():
    table = threshold_table(np.array([0.25, 0.5, 0.75]), np.array([False, True, True]), [0.25, 0.5, 0.75])
    assert [(row.precision, row.recall) for row in table.values()] == [(2 / 3, 1), (1, 1), (1, 0.5)]


def test_a_figure_that_rests_on_no_pair_is_not_measured():
    assert cluster_quality([1, 2], ["a", "b"]).pairwise == Quality(None, None, None)
    assert cluster_quality([1, 2], ["a", "a"]).pairwise == Quality(None, 0, 0)
    wrongly_joined = cluster_quality([1, 1, 1], ["a", "b", "c"])
    assert (wrongly_joined.pairwise, wrongly_joined.found, wrongly_joined.same) == (Quality(0, None, 0), 3, 0)


@pytest.mark.parametrize("seed", range(10))
def test_groupings_agree_with_the_definitions(seed):
    found, truth = np.random.default_rng(seed).integers(12, size=(2, 20))
    truth[:10] = found[:10]
    ours, theirs = ([frozenset(np.flatnonzero(ids == own)) for own in ids] for ids in (found, truth))
    our_pairs, their_pairs = (
        {p for group in groups for p in combinations(sorted(group), 2)} for groups in (ours, theirs)
    )
    quality = cluster_quality(found, truth)
    assert quality.pairwise.precision == pytest.approx(len(our_pairs & their_pairs) / len(our_pairs))
    assert quality.pairwise.recall == pytest.approx(len(our_pairs & their_pairs) / len(their_pairs))
    shared = np.array([len(one & other) for one, other in zip(ours, theirs, strict=True)])
    assert quality.b_cubed.precision == pytest.approx(np.mean(shared / [len(group) for group in ours]))
    assert quality.b_cubed.recall == pytest.approx(np.mean(shared / [len(group) for group in theirs]))
    assert quality.exact.recall == pytest.approx(len(set(ours) & set(theirs)) / len(set(theirs)))

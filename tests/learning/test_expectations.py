import numpy as np
import pytest

from pgmatch.learning.boosting import calibrate
from pgmatch.learning.expectations import offsets, offsets_among_rivals
from pgmatch.model.fitted import probability
from tests.tables import pairs_of

GROUPS = np.array([0] * 10 + [10] * 10 + [20, 21])
ODD = {(0, 10): 0.9, (1, 2): 0.1, (20, 21): 0.6}


def score(pairs):
    ends = zip(pairs.left.tolist(), pairs.right.tolist(), strict=True)
    return np.array([ODD.get(pair, 0.99 if GROUPS[pair[0]] == GROUPS[pair[1]] else 0.01) for pair in ends], np.float32)


def test_a_pair_is_expected_to_turn_out_like_the_rest_of_its_groups():
    across, within, alone = offsets(pairs_of(*ODD), GROUPS, score, np.random.default_rng(0))
    assert across < -3
    assert within > 3
    assert alone == pytest.approx(0, abs=1e-5)


def test_a_pair_is_not_expected_where_a_rival_has_the_only_place():
    sources, groups = np.array([1, 2, 2, 1, 2]), np.array([0, 0, 2, 3, 4])
    pairs, scores = pairs_of((0, 1), (0, 2), (3, 4)), np.float32([0.999, 0.99, 0.4])
    won, displaced, alone = offsets_among_rivals(pairs, pairs, scores, groups, sources, frozenset({2}))
    assert (won, alone) == (0, 0)
    assert displaced < -6
    assert not offsets_among_rivals(pairs, pairs, scores, groups, sources, frozenset({1})).any()


def test_labels_that_linkage_expected_leave_the_scores_alone():
    margins, same = np.repeat(np.float32([1, -1]), [30, 10]), np.arange(40) >= 30
    assert calibrate(margins, margins, np.zeros(40, np.float32), same).shift < -0.8
    assert abs(calibrate(margins, margins, np.where(same, 6, -6), same).shift) < 0.3


def test_labels_that_humble_a_model_leave_hopeless_pairs_hopeless():
    margins, same = np.tile(np.float32([-2, 4, 12, 20]), 50), np.arange(200) % 3 == 0
    calibration = calibrate(margins, margins, np.zeros(200, np.float32), same)
    assert calibration.slope < 0.3
    assert probability(calibration(np.float32([-12])))[0] < 0.01

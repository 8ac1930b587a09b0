from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest

from pgmatch.compare.records import Pairs
from pgmatch.learning.audit_estimate import Interval, estimate
from pgmatch.learning.audit_sample import Design, Frame, Population, affinities
from pgmatch.learning.evaluation import cluster_quality


def frame(entities, candidates, scores, sources=None, uncompared=()):
    sources = np.ones(len(entities), np.int64) if sources is None else sources
    return Frame(Population(entities, sources, frozenset(uncompared), affinities(entities, candidates, scores)))


@pytest.mark.parametrize("seed", range(6))
def test_a_large_enough_audit_asks_every_pair_once(seed):
    rng = np.random.default_rng(seed)
    entities, sources, uncompared = rng.integers(6, size=20), rng.integers(1, 4, 20), range(1, 1 + seed % 4)
    every = Pairs(*np.array(list(combinations(range(20), 2))).T)
    sample = frame(entities, every, rng.random(len(every)), sources, uncompared).draw(1000, rng)
    compared = (sources[every.left] != sources[every.right]) | ~np.isin(sources[every.left], uncompared)
    assert sorted(sample.pairs.codes()) == sorted(every[compared].codes())
    assert ((entities[sample.pairs.left] == entities[sample.pairs.right]) == (sample.strata < 4)).all()
    assert np.bincount(sample.strata).tolist() == [*sample.design.inside, *sample.design.near]


def test_intervals_hold_the_truth_and_are_narrow():
    rng = np.random.default_rng(0)
    truth = np.sort(rng.integers(500, size=2000))
    entities = np.where(rng.random(2000) < 0.08, 1000 + np.arange(2000), truth - (truth % 20 == 1))
    candidates = Pairs(np.repeat(np.arange(1985), 15), (np.arange(1985)[:, None] + np.arange(1, 16)).ravel())
    scores = (truth[candidates.left] == truth[candidates.right]) * 0.3 + rng.random(len(candidates)) * 0.7
    audited, real = frame(entities, candidates, scores), cluster_quality(entities, truth).pairwise
    samples = [audited.draw(200, np.random.default_rng(seed)) for seed in range(40)]
    audits = [estimate(s.design, s.strata, truth[s.pairs.left] == truth[s.pairs.right]) for s in samples]
    for name in ("precision", "recall"):
        intervals, true = [getattr(audit, name) for audit in audits], getattr(real, name)
        assert 0.7 < true < 0.95 and np.mean([i.estimate for i in intervals]) == pytest.approx(true, abs=0.015)
        assert sum(i.low <= true <= i.high for i in intervals) >= 37
        assert max(i.high - i.low for i in intervals) <= 0.2
    assert all(len(set(sample.strata[:20])) == 8 for sample in samples)


@pytest.mark.parametrize("right", [0, 30, 49, 50])
def test_one_stratum_gives_the_clopper_pearson_interval(right):
    found = estimate(Design([10**7], [0], False), np.zeros(50, np.int64), np.arange(50) < right).precision
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(right, 50).proportion_ci()), abs=0.01)


def test_the_low_end_of_recall_allows_for_misses_beyond_the_sample():
    strata = np.repeat([0, 1, 2], 60)

    def audit(nearest, farther, open_ended=True, unmatched=0):
        same = np.concatenate([np.arange(60) < count for count in (60, nearest, farther)])
        return estimate(Design([1000], [120, 1800], open_ended, unmatched), strata, same)

    assert audit(30, 0, unmatched=500).unseen_misses == audit(30, 4, open_ended=False).unseen_misses == 0
    closed, table, nearly_matched, link = audit(30, 4, False), *(audit(30, 4, unmatched=n) for n in (0, 100, 900))
    assert [each.unseen_misses for each in (table, nearly_matched, link)] == [40, 100, 480]
    assert closed.recall.low > table.recall.low > nearly_matched.recall.low > link.recall.low
    assert (closed.recall.estimate, closed.recall.high) == (link.recall.estimate, link.recall.high)


def test_a_link_counts_the_unmatched_rows_of_its_best_matched_source():
    entities, sources = np.array([1, 2, 3, 1, 1, 1, 1, 4, 4, 5]), np.repeat([1, 2], [3, 7])
    candidates, rng = Pairs(np.array([0]), np.array([3])), np.random.default_rng(0)
    designs = [frame(entities, candidates, np.ones(1), sources, rule).draw(5, rng).design for rule in ([1, 2], [])]
    assert [design.unmatched for design in designs] == [3, 0]


def test_what_no_answer_measures_has_no_figure():
    strata, yes = np.array([1, 1]), np.array([True, True])
    nothing_joined = estimate(Design([0], [2], False), strata, yes)
    assert (nothing_joined.precision, nothing_joined.recall) == (Interval(None, None, None, 0), Interval(0, 0, 0, 2))
    assert estimate(Design([0], [9], False), strata, ~yes).recall.estimate is None
    assert estimate(Design([5], [9], False), strata, yes).precision.estimate is None
    half_answered = estimate(Design([5], [9], True), strata - 1, yes)
    assert (half_answered.precision.estimate, half_answered.recall.estimate) == (1, None)
    assert estimate(Design([5], [9], True), np.array([0, 1]), yes).misses_beyond

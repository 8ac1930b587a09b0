import numpy as np
import pytest

from pgmatch.cluster.entity_ids import name_groups


def name(old, groups):
    naming = name_groups(np.array(old), np.array(groups), lambda count: np.arange(1000, 1000 + count))
    return naming.entities.tolist(), list(zip(naming.merges, naming.olds, naming.news, strict=True))


def test_the_oldest_survives_a_merge():
    assert name([7, 7, 3], [0, 0, 0]) == ([3, 3, 3], [(True, 7, 3)])


def test_the_largest_part_keeps_the_id_in_a_split():
    assert name([3, 3, 3], [0, 1, 1]) == ([1000, 3, 3], [(False, 3, 1000)])


@pytest.mark.parametrize("seed", range(20))
def test_groups_get_distinct_ids_and_keep_them(seed):
    random = np.random.default_rng(seed)
    old, labels = random.integers(1, 15, 40), random.integers(0, 15, 40)
    groups = [labels.tolist().index(label) for label in labels]
    entities, events = name(old, groups)
    assert len(set(entities)) == len(set(groups)) == len(set(zip(entities, groups, strict=True)))
    assert {gone for merged, gone, _ in events if merged} == set(old) - set(entities)
    assert name(entities, groups) == (entities, [])

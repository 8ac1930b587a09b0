import numpy as np
import pytest

from pgmatch.cluster.entity_ids import Arrival, name_groups


class Entities:
    """Records 0, 1, ... with their entity ids, and a history that is kept as the database keeps it."""

    def __init__(self, ids):
        self.ids, self.history, self.next_id, self.time = np.array(ids), [], 1000, 0

    def new_ids(self, firsts):
        count = len(firsts)
        self.next_id += count
        return np.arange(self.next_id - count, self.next_id)

    def arrivals(self, entities):
        def lineage(entity):
            direct = [event for event in self.history if event.entity == entity]
            return direct + [earlier for event in direct if event.merged for earlier in lineage(event.origin)]

        found = [event._replace(entity=entity) for entity in entities.tolist() for event in lineage(entity)]
        return sorted(found, key=lambda event: event.time)

    def regroup(self, labels):
        groups = np.array([list(labels).index(label) for label in labels])
        naming = name_groups(np.arange(len(groups)), self.ids, groups, self.new_ids, self.arrivals)
        events, self.ids, self.time = naming.events, naming.entities, self.time + 1
        self.events = list(zip(events.merges.tolist(), events.olds.tolist(), events.news.tolist(), strict=True))
        self.history = [event for event in self.history if not (event.merged and event.origin in events.news)]
        moved = np.split(events.records, np.cumsum(events.sizes))[:-1]
        for (merged, old, new), records in zip(self.events, moved, strict=True):
            self.history.append(Arrival(new, old, merged, self.time, records))
        return self.ids.tolist()


def test_the_oldest_survives_a_merge():
    entities = Entities([7, 7, 3])
    assert (entities.regroup("aaa"), entities.events) == ([3, 3, 3], [(True, 7, 3)])


def test_the_largest_part_keeps_the_id_in_a_split():
    entities = Entities([3, 3, 3])
    assert (entities.regroup("abb"), entities.events) == ([1000, 3, 3], [(False, 3, 1000)])


@pytest.mark.parametrize(
    ("ids", "steps", "last"),
    [
        ([3, 7, 7], ["aaa", "abb"], [3, 7, 7]),
        ([1, 2, 3], ["abb", "aaa", "abb"], [1, 2, 2]),
        ([1, 2, 3], ["abb", "aaa", "abc"], [1, 2, 3]),
        ([1, 2, 3], ["abb", "aaa", "aac"], [1, 1, 3]),
        ([1, 2, 3], ["aac", "aaa", "abb"], [1, 2, 2]),
        ([1, 1, 1, 1, 1, 3], ["aaabbb", "aaaaab"], [1, 1, 1, 1, 1, 3]),
    ],
)
def test_a_split_that_reverses_a_merge_gives_the_id_back(ids, steps, last):
    entities = Entities(ids)
    assert [entities.regroup(step) for step in steps][-1] == last


@pytest.mark.parametrize("seed", range(20))
def test_merges_that_are_undone_in_turn_restore_every_id(seed):
    random = np.random.default_rng(seed)
    entities = Entities(random.integers(1, 15, 30))
    states = [entities.ids.tolist()]
    for _ in range(6):
        one, other = random.choice(states[-1], 2)
        states.append(entities.regroup([one if id == other else id for id in states[-1]]))
    for state in states[-2::-1]:
        assert entities.regroup(state) == state


@pytest.mark.parametrize("seed", range(20))
def test_groups_get_distinct_ids_and_keep_them(seed):
    random = np.random.default_rng(seed)
    entities = Entities(random.integers(1, 15, 20))
    for _ in range(5):
        old, labels = set(entities.ids), random.integers(0, 12, 20).tolist()
        ids = entities.regroup(labels)
        assert len(set(ids)) == len(set(labels)) == len(set(zip(ids, labels, strict=True)))
        assert sorted(gone for merged, gone, _ in entities.events if merged) == sorted(old - set(ids))
    assert (entities.regroup(labels), entities.events) == (ids, [])

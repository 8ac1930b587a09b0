"""Dividing a graph one range at a time gives what holding it whole would."""

from collections import defaultdict

import numpy as np
import polars as pl
import pytest

from pgmatch.cluster.division import Division
from pgmatch.cluster.linkage import components
from pgmatch.cluster.post import Ranges
from pgmatch.compare.records import Pairs

SIZE = 300


class Pigeonholes:
    def __init__(self):
        self.held = defaultdict(list)

    def send(self, topic, rows, parts):
        for part in set(parts.tolist()):
            self.held[topic.name, part].append(rows.select(topic.schema.names()).filter(parts == part))

    def collect(self, topic, part):
        return pl.concat([topic.schema.to_frame(), *self.held[topic.name, part]])


@pytest.mark.parametrize("seed", range(12))
def test_each_record_is_in_one_part_with_its_component_and_its_edges(seed):
    rng = np.random.default_rng(seed)
    ranges = Ranges(np.unique(np.append(rng.integers(SIZE, size=seed), 0)))
    pairs = Pairs.between(*rng.integers(SIZE, size=(2, 40 * seed))).distinct()
    pairs = pairs[pairs.left != pairs.right]
    scores = rng.choice(np.array([0, 0.1, 0.9], np.float32), len(pairs))
    strong, division = pairs[scores > 0.5], Division(Pigeonholes(), ranges)
    division.add_edges(pairs.left, pairs.right, scores)
    division.add_edges(pairs.left, pairs.right, scores + np.float32(0.01))
    division.tie(strong.right, strong.left)
    division.divide(lowest=0.05)

    everyone, component, part_of, found = np.arange(SIZE), components(SIZE, strong), np.full(SIZE, -1), set()
    for part in ranges.starts.tolist():
        ids, edges = division.records(part, everyone[ranges.of(everyone) == part]), division.edges(part)
        assert (part_of[ids] == -1).all() and np.isin(edges["left"], ids).all()
        part_of[ids] = part
        found |= set(edges.rows())
    assert (part_of >= 0).all() and (part_of == part_of[component]).all()
    given = np.array(list(zip(pairs.left, pairs.right, scores, strict=True)), "i8,i8,f4")
    needed = (scores >= 0.05) | (component[pairs.left] == component[pairs.right])
    assert set(given[needed].tolist()) <= found <= set(given.tolist())
    some = rng.integers(SIZE, size=9)
    assert division.with_components(some).tolist() == np.flatnonzero(np.isin(component, component[some])).tolist()

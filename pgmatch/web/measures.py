"""Precision and recall on labelled pairs, kept apart by how far each kind of label can be trusted to measure."""

from typing import Any, NamedTuple

import numpy as np

from pgmatch.database.connection import Database
from pgmatch.jobs.evaluating import judge
from pgmatch.jobs.inputs import Given
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.learning.evaluation import PairQuality, pair_quality


class Measure(NamedTuple):
    title: str
    judged_by: str
    quality: PairQuality


def given(database: Database, matcher: MatcherViews, labels: Given | None) -> list[Measure]:
    """The entities obey the labels that the matcher holds, so only the scores can be judged by those."""
    if labels is None:
        return []
    judged = judge(database, matcher, labels)
    new, held = judged.filter(~judged["held"]), judged.filter("held")
    measures = [
        Measure("Given, and new to the matcher", "entities", pair_quality(*new["together", "same"].to_numpy().T)),
        Measure("Given, but already held", "scores", pair_quality(*held["reaches", "same"].to_numpy().T)),
    ]
    return [measure for measure in measures if measure.quality.pairs]


def stored(labels: list[list[Any]], model: dict[str, Any]) -> list[Measure]:
    """Each of the matcher's own `labels` has its answer, its score, and whether it came after the training."""
    same, scores, later = np.array(labels, np.float32).reshape(-1, 3).T
    found = scores >= np.float32(model["threshold"])
    kinds = {"Decided since training": later == 1, "Used in training": later == 0}
    return [
        Measure(title, "scores", pair_quality(found[which], same[which] == 1))
        for title, which in kinds.items()
        if which.any()
    ]

"""Loading what the model needs to score the pairs of some records."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pgmatch.compare.records import Floats, Ints, Labels, Pairs, Records
from pgmatch.model.fitted import Model
from pgmatch.model.methods import AnyScorer, Method
from pgmatch.worker.matcher import Edges, Matcher


def distinct(*ids: Ints) -> Ints:
    return pl.Series(np.concatenate(ids)).unique().sort().to_numpy()


@dataclass(frozen=True)
class Neighbourhood:
    """Some records (the centre), their candidates and, with `rivals`, the candidates of those."""

    centre: Ints
    searched: Ints  # the ids whose pairs can be scored from what is here
    records: Records
    candidates: Pairs

    @classmethod
    def load(cls, matcher: Matcher, centre: Ints, rivals: bool = True) -> Self:
        stored = matcher.setup.action in ("rebuild", "retrain", "rescore")
        lefts, rights, _ = matcher.read.candidates(centre, stored)
        searched = distinct(centre, rights)
        if rivals and len(searched) > len(centre):
            near = searched[~np.isin(searched, centre)]
            more_lefts, more_rights, _ = matcher.read.candidates(near, stored)
            lefts, rights = np.concatenate([lefts, more_lefts]), np.concatenate([rights, more_rights])
        records = matcher.records(distinct(searched, rights), embedded=True)
        pairs = Pairs.between(records.positions(lefts), records.positions(rights))
        return cls(centre, searched, records, pairs.distinct())

    def scorer(self, matcher: Matcher, model: Model | Method) -> AnyScorer:
        """A candidate that a decision or an identifier rules out is no rival of the others."""
        rivals = matcher.trusted.allowed(self.records, self.candidates)
        if model.duplicate_free:
            decisions = matcher.decisions(self.records.ids, whole_build=matcher.setup.action == "rebuild")
            if len(apart := decisions.all.pairs[~decisions.all.same & ~decisions.is_label]):
                rivals = rivals[~rivals.among(apart)]
        return model.scorer(self.records, rivals)


class Scoring:
    """Scores pairs by record id, loading a further neighbourhood only when the one in hand does not cover them."""

    def __init__(self, matcher: Matcher, around: Neighbourhood | None = None, scorer: AnyScorer | None = None) -> None:
        self.matcher, self.around, self.scorer = matcher, around, scorer

    def candidates_of(self, centre: Ints) -> Edges:
        """The candidate pairs that these ascending ids are in."""
        if self.around is None or not np.array_equal(self.around.centre, centre):
            self._move(centre)
        around, scorer = self.covering(centre)
        central = np.zeros(len(around.records), np.bool_)
        central[around.records.positions(centre)] = True
        pairs = around.candidates[central[around.candidates.left] | central[around.candidates.right]]
        scores = self.matcher.overrule(around.records, pairs, scorer(pairs))
        return Edges(around.records.ids[pairs.left], around.records.ids[pairs.right], scores)

    def pairs(self, ones: Ints, others: Ints) -> Floats:
        ids, model = distinct(ones, others), self.matcher.model
        if self._contested or (self.around is not None and np.isin(ids, self.around.searched).all()):
            around, scorer = self.covering(ids)
            records = around.records
        else:
            records = self.matcher.records(ids, embedded=True)
            scorer = model.scorer(records, Labels.none().pairs)
        pairs = Pairs.between(records.positions(ones), records.positions(others))
        return self.matcher.overrule(records, pairs, scorer(pairs))

    def covering(self, ids: Ints) -> tuple[Neighbourhood, AnyScorer]:
        if self.around is None or not np.isin(ids, self.around.searched).all():
            self._move(ids)
        assert self.around is not None
        if self.scorer is None:
            self.scorer = self.around.scorer(self.matcher, self.matcher.model)
        return self.around, self.scorer

    @property
    def _contested(self) -> bool:
        """Only a link weighs a pair against its rivals, and finding them is most of the cost of a change."""
        model = self.matcher.model
        return isinstance(model, Model) and model.coverage is not None

    def _move(self, centre: Ints) -> None:
        self.around = self.scorer = None  # so that two are never in memory at once
        self.around = Neighbourhood.load(self.matcher, centre, self._contested)

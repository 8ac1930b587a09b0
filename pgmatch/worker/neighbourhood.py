"""Loading what the model needs to score the pairs of some records."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pgmatch.compare.records import Floats, Ints, Labels, Pairs, Records, distinct, is_among
from pgmatch.model.fitted import Model
from pgmatch.model.methods import AnyScorer, Method
from pgmatch.worker.matcher import Edges, Matcher


def is_contested(model: Model | Method) -> bool:
    """Only a link weighs a pair against its rivals, and finding them is most of the cost of a change."""
    return isinstance(model, Model) and model.coverage is not None


@dataclass(frozen=True)
class Neighbourhood:
    """Some records (the centre), their candidates and, with `rivals`, the candidates of those."""

    centre: Ints
    searched: Ints  # the ids whose pairs can be scored from what is here
    records: Records
    candidates: Pairs

    @classmethod
    def load(cls, matcher: Matcher, centre: Ints, rivals: bool = True) -> Self:
        lefts, rights = matcher.candidates(centre)
        searched = distinct(centre, rights)
        if rivals and len(searched) > len(centre):
            near = searched[~is_among(searched, centre)]
            more_lefts, more_rights = matcher.candidates(near)
            lefts, rights = np.concatenate([lefts, more_lefts]), np.concatenate([rights, more_rights])
        return cls.of(matcher, centre, searched, lefts, rights)

    @classmethod
    def of(cls, matcher: Matcher, centre: Ints, searched: Ints, lefts: Ints, rights: Ints) -> Self:
        """From candidates that have been found, whose `lefts` are all among the `searched`."""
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
    """Scores pairs by record id, loading a further neighbourhood only when the one in hand does not cover them.

    With `widely`, that further neighbourhood is the whole build, so a pair's rivals are all known.
    """

    def __init__(
        self,
        matcher: Matcher,
        around: Neighbourhood | None = None,
        scorer: AnyScorer | None = None,
        widely: bool = False,
    ) -> None:
        self.matcher, self.around, self.scorer, self.widely = matcher, around, scorer, widely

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
        if is_contested(model) or (self.around is not None and is_among(ids, self.around.searched).all()):
            around, scorer = self.covering(ids)
            records = around.records
        else:
            records = self.matcher.records(ids, embedded=True)
            scorer = model.scorer(records, Labels.none().pairs)
        pairs = Pairs.between(records.positions(ones), records.positions(others))
        return self.matcher.overrule(records, pairs, scorer(pairs))

    def covering(self, ids: Ints) -> tuple[Neighbourhood, AnyScorer]:
        if self.around is None or not is_among(ids, self.around.searched).all():
            self._move(distinct(self.matcher.ids(seeking=True), ids) if self.widely else ids)
        assert self.around is not None
        if self.scorer is None:
            self.scorer = self.around.scorer(self.matcher, self.matcher.model)
        return self.around, self.scorer

    def _move(self, centre: Ints) -> None:
        self.around = self.scorer = None  # so that two are never in memory at once
        self.around = Neighbourhood.load(self.matcher, centre, is_contested(self.matcher.model))

"""Writing to a matcher and to one of its builds."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from psycopg.types.json import Json, Jsonb

from pgmatch.cluster.entity_ids import Events
from pgmatch.cluster.refusals import Reason
from pgmatch.compare.records import Bools, Floats, Ints
from pgmatch.database.calls import call
from pgmatch.database.session import Connection
from pgmatch.worker.queries.reading import Setup, StoredModel

NOT_REFUSED = -1


class Absorbed(NamedTuple):
    changed: Ints
    neighbours: Ints  # the other records that lost an edge, once for each
    lost: Ints  # the record at its other end


class EdgeRows(NamedTuple):
    lefts: Ints
    rights: Ints
    scores: Floats
    accepted: Bools
    extra: Bools  # it was no candidate, and was scored only because linkage asked
    refusals: Ints  # a `Reason`, or NOT_REFUSED
    rivals: Ints  # 0 for none

    @classmethod
    def plain(cls, lefts: Ints, rights: Ints, scores: Floats) -> Self:
        """Edges that join nothing, with no reason to give."""
        no, count = np.zeros(len(lefts), np.bool_), len(lefts)
        return cls(lefts, rights, scores, no, no, np.full(count, NOT_REFUSED), np.zeros(count, np.int64))

    def joined(self, other: "EdgeRows") -> "EdgeRows":
        return EdgeRows._make(np.concatenate([self[at], other[at]]) for at in range(len(self)))

    def columns(self) -> tuple[object, ...]:
        """With the names of the reasons."""
        return *self, [reason.name.lower() for reason in Reason]


class MemberRows(NamedTuple):
    ids: Ints
    entities: Ints
    sizes: Ints
    scores: Floats  # NaN for a record on its own
    roots: Bools


@dataclass(frozen=True)
class Writes:
    connection: Connection
    setup: Setup

    def _to_matcher(self, function: str, *arguments: object) -> tuple[Any, ...]:
        return call(self.connection, function, self.setup.id, *arguments)[0]

    def _to_build(self, function: str, *arguments: object) -> tuple[Any, ...]:
        return self._to_matcher(function, self.setup.build, *arguments)

    def absorb(self, entries: Ints) -> Absorbed:
        return Absorbed(*self._to_matcher("_work_absorb", entries))

    def finish_batch(self, entries: Ints, scope: Ints) -> None:
        self._to_build("_work_finish_batch", entries, scope)

    def judge_vectors(self, lefts: Ints, rights: Ints) -> bool:
        return bool(self._to_build("_work_judge_vectors", lefts, rights)[0])

    def begin_embedding(self, gram_weights: Floats) -> None:
        self._to_build("_work_begin_embedding", gram_weights)

    def put_vectors(self, ids: Ints, vectors: Floats) -> None:
        self._to_build("_work_put_vectors", ids, vectors.ravel())

    def begin_training(self) -> None:
        self._to_build("_work_begin_training")

    def unbind(self, lefts: Ints, rights: Ints) -> None:
        self._to_build("_work_unbind", lefts, rights)

    def put_model(self, threshold: float, quick_weights: Floats, summary: dict[str, Any], model: StoredModel) -> None:
        stored = Json(model.settings), model.booster, model.counts
        self._to_matcher("_work_put_model", threshold, quick_weights, Jsonb(summary), *stored)

    def new_ids(self, firsts: Ints) -> Ints:
        """One for each of the entities that have these first records."""
        ids: Ints = self._to_matcher("_work_new_ids", len(firsts))[0]
        return ids

    def put_edges(self, edges: EdgeRows) -> None:
        self._to_matcher("_work_put_edges", *edges.columns())

    def put_members(self, members: MemberRows) -> None:
        self._to_matcher("_work_put_members", *members)

    def put_history(self, events: Events) -> None:
        self._to_matcher("_work_put_history", events.merges, events.olds, events.news, events.sizes, events.records)

    def drop_golden(self, ids: Ints) -> None:
        """That of each entity whose first record is among these."""
        self._to_matcher("_work_drop_golden", ids)

    def finish_run(self) -> None:
        self._to_matcher("_work_finish_run")

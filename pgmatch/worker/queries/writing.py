"""Writing to a matcher and to one of its builds."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from psycopg.types.json import Json, Jsonb

from pgmatch.cluster.entity_ids import Events
from pgmatch.compare.records import Bools, Floats, Ints
from pgmatch.database.calls import call
from pgmatch.database.session import Connection
from pgmatch.worker.queries.reading import Setup, StoredModel


class Absorbed(NamedTuple):
    changed: Ints
    neighbours: Ints  # the other records that lost an edge


class Replaced(NamedTuple):
    stale: Ints
    fresh: Ints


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

    def catch_up(self) -> Replaced:
        return Replaced(*self._to_build("_work_catch_up"))

    def mend_candidates(self, replaced: Replaced) -> None:
        self._to_build("_work_mend_candidates", *replaced)

    def judge_vectors(self, lefts: Ints, rights: Ints) -> bool:
        return bool(self._to_build("_work_judge_vectors", lefts, rights)[0])

    def begin_embedding(self, gram_weights: Floats) -> None:
        self._to_build("_work_begin_embedding", gram_weights)

    def put_vectors(self, ids: Ints, vectors: Floats) -> None:
        self._to_build("_work_put_vectors", ids, vectors.ravel())

    def put_candidates(self, records: Ints, others: Ints) -> None:
        self._to_build("_work_put_candidates", records, others)

    def finish_scan(self) -> None:
        self._to_matcher("_work_finish_scan")

    def begin_training(self) -> None:
        self._to_build("_work_begin_training")

    def unbind(self, lefts: Ints, rights: Ints) -> None:
        self._to_build("_work_unbind", lefts, rights)

    def end_silence(self) -> None:
        self._to_build("_work_end_silence")

    def put_model(self, threshold: float, quick_weights: Floats, summary: dict[str, Any], model: StoredModel) -> None:
        stored = Json(model.settings), model.booster, model.counts
        self._to_matcher("_work_put_model", threshold, quick_weights, Jsonb(summary), *stored)

    def put_scored(self, lefts: Ints, rights: Ints, scores: Floats) -> None:
        self._to_build("_work_put_scored", lefts, rights, scores)

    def new_ids(self, count: int) -> Ints:
        ids: Ints = self._to_matcher("_work_new_ids", count)[0]
        return ids

    def begin_result(self) -> None:
        self._to_build("_work_begin_result")

    def put_edges(
        self, cleared: bool, lefts: Ints, rights: Ints, scores: Floats, accepted: Bools, extra: Bools
    ) -> None:
        self._to_matcher("_work_put_edges", cleared, lefts, rights, scores, accepted, extra)

    def put_refusals(self, lefts: Ints, rights: Ints, reasons: list[str], rivals: Ints) -> None:
        """A rival of 0 is none."""
        self._to_matcher("_work_put_refusals", lefts, rights, reasons, rivals)

    def put_members(self, ids: Ints, entities: Ints, sizes: Ints, scores: Floats, roots: Bools) -> None:
        self._to_build("_work_put_members", ids, entities, sizes, scores, roots)

    def put_history(self, events: Events) -> None:
        self._to_matcher("_work_put_history", events.merges, events.olds, events.news, events.sizes, events.records)

    def drop_golden(self, entities: Ints) -> None:
        self._to_matcher("_work_drop_golden", entities)

    def finish_run(self) -> None:
        self._to_matcher("_work_finish_run")

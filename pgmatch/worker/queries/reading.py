"""Reading a matcher's settings and what one of its builds has stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pgvector import HalfVector

from pgmatch.cluster.entity_ids import Arrival
from pgmatch.compare.records import Bools, Floats, Ints
from pgmatch.database.calls import call, value
from pgmatch.database.session import Connection


@dataclass(frozen=True)
class Setup:
    """A matcher with the build and model in use, or with those that its run is making. Sources count from 1."""

    id: int
    name: str
    options: dict[str, Any]
    sources: list[int]  # their numbers
    duplicate_free: list[int]
    reference: int | None
    loaded: bool  # its first load has ended
    outdated: bool  # the build or the model is of another format
    run: str | None
    action: str | None
    silent: int | None  # the source that seeks no candidates in this run
    build: int
    schema: str
    fields: list[str]
    kinds: list[str]
    roles: dict[str, list[str]]
    forcing: list[int]
    forbidding: list[int]
    vectors: str | None
    embedding_model: str | None
    version: int | None
    trained_at: str | None
    threshold: float | None  # the user's


class StoredModel(NamedTuple):
    settings: dict[str, Any]
    booster: bytes
    counts: bytes


class JoinedRecords(NamedTuple):
    sources: Ints
    norms: str  # with a record separator between records, and a unit separator between fields


class Candidates(NamedTuple):
    lefts: Ints
    rights: Ints
    channels: Ints  # a bit for each that found the pair; empty for a run's stored candidates


class ScoredPairs(NamedTuple):
    lefts: Ints
    rights: Ints
    scores: Floats


class Members(NamedTuple):
    """Records, each with the entity that readers see for it."""

    ids: Ints
    sources: Ints
    entities: Ints


class Answers(NamedTuple):
    """Decisions and labels between records."""

    lefts: Ints
    rights: Ints
    same: Bools
    binding: Bools
    is_label: Bools
    teaches: Bools


class Agreements(NamedTuple):
    levels: Ints  # pair by field
    prior: Floats


class Embeddings(NamedTuple):
    ids: Ints
    vectors: Floats


class LookedUp(NamedTuple):
    norms: str
    rows: Ints
    others: Ints


class RowId(NamedTuple):
    source: str
    id: str


class Verdict(NamedTuple):
    place: int  # of the list's row
    outcome: str
    reference_id: str | None
    probability: float | None
    runners_up: list[str]
    runner_up_probabilities: Floats


def setup(connection: Connection, matcher_id: int, of_run: bool) -> Setup:
    return Setup(**value(connection, "_work_setup", matcher_id, of_run))


@dataclass(frozen=True)
class Reads:
    """Where `ids` may be None, that stands for the whole build."""

    connection: Connection
    setup: Setup

    def _rows(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        return call(self.connection, function, self.setup.id, *arguments)

    def _of_build(self, function: str, *arguments: object) -> tuple[Any, ...]:
        return self._rows(function, self.setup.build, *arguments)[0]

    def _ints(self, function: str, *arguments: object) -> Ints:
        return np.asarray(self._of_build(function, *arguments)[0], np.int64)

    def model(self, version: int) -> StoredModel:
        return StoredModel(*self._rows("_work_model", version)[0])

    def ids(self, first: int, last: int, but_source: int | None) -> Ints:
        return self._ints("_work_ids", first, last, but_source)

    def sample(self, most: int) -> Ints:
        return self._ints("_work_sample", most)

    def records(self, ids: Ints) -> JoinedRecords:
        return JoinedRecords(*self._of_build("_work_records", ids))

    def channels(self) -> dict[str, int]:
        return dict(self._rows("_work_channels", self.setup.build))

    def candidates(self, ids: Ints) -> Candidates:
        return Candidates(*self._of_build("_work_candidates", ids))

    def own_candidates(self, ids: Ints) -> Candidates:
        lefts, rights = self._of_build("_work_own_candidates", ids)
        return Candidates(lefts, rights, np.empty(0, np.int64))

    def edges(self, ids: Ints | None, with_extras: bool) -> ScoredPairs:
        return ScoredPairs(*self._rows("_work_edges", ids, with_extras)[0])

    def members(self, ids: Ints | None) -> Members:
        return Members(*self._of_build("_work_members", ids))

    def arrivals(self, entities: Ints) -> list[Arrival]:
        return [Arrival(*row) for row in self._rows("_work_arrivals", entities)]

    def answers(self, ids: Ints | None) -> Answers:
        columns = np.array(self._rows("_work_decisions", self.setup.build, ids), np.int64).reshape(-1, 6).T
        return Answers(columns[0], columns[1], *columns[2:].astype(np.bool_))

    def agreements(self, lefts: Ints, rights: Ints) -> Agreements:
        levels, prior = self._of_build("_work_agreements", lefts, rights)
        return Agreements(levels.reshape(len(lefts), len(self.setup.fields)), prior)

    def codes(self, ids: Ints, fields: Sequence[int]) -> Ints:
        """Record by field. Fields count from 0."""
        return self._ints("_work_codes", ids, np.array(fields) + 1).reshape(len(ids), len(fields))

    def scope(self, ids: Ints, threshold: float) -> Ints:
        return self._ints("_work_scope", ids, threshold)

    def vector_channel(self) -> str | None:
        channel: str | None = self._of_build("_work_vector_channel")[0]
        return channel

    def unembedded(self, ids: Ints) -> Ints:
        return self._ints("_work_unembedded", ids)

    def gram_weights(self) -> Floats:
        return np.asarray(self._of_build("_work_gram_weights")[0], np.float32)

    def embeddings(self, ids: Ints) -> Embeddings:
        found, vectors = self._of_build("_work_vectors", ids)
        return Embeddings(found, np.array([HalfVector.from_binary(v).to_numpy() for v in vectors or []], np.float32))

    def record_ids(self, source: str | None, side: int, ids: Sequence[str]) -> Ints:
        """With no source named, side 1 is the first source, and side 2 the second if there is one."""
        found: Ints = value(self.connection, "_work_record_ids", self.setup.name, source, side, list(ids))
        return found

    def row_ids(self, ids: Ints) -> list[RowId]:
        return [RowId(*row) for row in self._rows("_work_row_ids", ids)]

    def look_up(self, styles: list[str | None], cells: list[str | None], blocks: list[str]) -> LookedUp:
        return LookedUp(*self._rows("_work_look_up", styles, cells, blocks)[0])

    def verdicts(
        self, count: int, rows: Ints, others: Ints, scores: Floats, linked: Bools, every: bool
    ) -> list[Verdict]:
        return [Verdict(*row) for row in self._rows("_work_verdicts", count, rows, others, scores, linked, every)]

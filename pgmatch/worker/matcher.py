"""One matcher as the worker sees it within a transaction: its settings, its model, and what it has stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from pgmatch.cluster.trusted import Trusted
from pgmatch.compare.records import Bools, Field, Floats, Ints, Labels, Pairs, Records
from pgmatch.database.calls import call
from pgmatch.database.connection import Connection
from pgmatch.errors import PgmatchError
from pgmatch.model.fitted import Model, Rules
from pgmatch.model.methods import Method

RECORDS_PER_CALL = 100_000
VECTORS_PER_CALL = 20_000

# The latest model used for each matcher, under what identifies it even across databases.
_models: dict[int, tuple[object, Model | Method]] = {}


@dataclass(frozen=True)
class Edges:
    """Scored pairs of record ids, the lower id on the left."""

    left: Ints
    right: Ints
    scores: Floats

    @classmethod
    def join(cls, parts: "list[Edges]") -> Self:
        """All of these in order of ids. Where a pair repeats, the first stands."""
        frames = [pl.DataFrame({"left": part.left, "right": part.right, "scores": part.scores}) for part in parts]
        joined = pl.concat(frames)
        if len(frames) > 1:
            joined = joined.unique(["left", "right"], keep="first")
        return cls(*(column.to_numpy() for column in joined.sort("left", "right")))

    def __getitem__(self, which: Bools) -> "Edges":
        return Edges(self.left[which], self.right[which], self.scores[which])

    def among(self, ids: Ints) -> Pairs:
        """As positions in these ascending ids."""
        return Pairs(np.searchsorted(ids, self.left), np.searchsorted(ids, self.right))


@dataclass(frozen=True)
class Members:
    """Records in ascending order of id, each with the entity that readers see for it."""

    ids: Ints
    sources: Ints
    entities: Ints


@dataclass(frozen=True)
class Decisions:
    """Decisions and labels, by position."""

    all: Labels
    binding: Bools
    is_label: Bools


class Matcher:
    """With `of_run`, the build and model are those that the run in progress is making."""

    def __init__(self, connection: Connection, matcher_id: int, of_run: bool = False) -> None:
        self.connection, self.id = connection, matcher_id
        self.setup: dict[str, Any] = self.call("setup", of_run)[0]
        self.build: int = self.setup["build"]
        self.options: dict[str, Any] = self.setup["options"]

    @classmethod
    def named(cls, connection: Connection, name: str) -> Self:
        return cls(connection, call(connection, "_work_find", name)[0][0])

    def rows(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        return call(self.connection, f"_work_{function}", self.id, *arguments)

    def call(self, function: str, *arguments: object) -> tuple[Any, ...]:
        return self.rows(function, *arguments)[0]

    @property
    def fields(self) -> list[Field]:
        chosen = self.options.get("similarities", {})
        named = zip(self.setup["fields"], self.setup["kinds"], strict=True)
        roles = self.setup["roles"]
        return [Field(name, kind, tuple(chosen.get(name, ())), tuple(roles.get(name, ()))) for name, kind in named]

    @property
    def rules(self) -> Rules:
        declared = frozenset(self.setup["duplicate_free"])
        return Rules(
            across_only=self.options.get("across_only", False) or len(declared) == len(self.setup["sources"]) > 1,
            duplicate_free=declared if "links" in self.options else None,
            context=self.options.get("rank_features", True),
            known_free=declared,
        )

    @property
    def trusted(self) -> Trusted:
        return Trusted(*(tuple(field - 1 for field in self.setup[effect]) for effect in ("forcing", "forbidding")))

    @cached_property
    def model(self) -> Model | Method:
        if self.setup["version"] is None:
            raise PgmatchError(f'{self.setup["name"]} has no model yet. Run "pgmatch worker --once" first.')
        identity = self.setup["version"], self.setup["trained_at"]
        cached = _models.get(self.id)
        if cached is None or cached[0] != identity:
            stored = self.call("model", self.setup["version"])
            cached = _models[self.id] = identity, (Method if "method" in stored[0] else Model).load(*stored)
        return cached[1]

    @property
    def threshold(self) -> float:
        return float(self.setup["threshold"] or self.model.threshold)

    def ids(self, first: int = 0, last: int = 2**63 - 1, seeking: bool = False) -> Ints:
        """With `seeking`, only those that seek candidates in this run."""
        ids: Ints = self.call("ids", self.build, first, last, self.setup["silent"] if seeking else None)[0]
        return ids

    def records(self, ids: Ints, embedded: bool = False) -> Records:
        """The records with these ascending ids. `embedded` adds their sentence embeddings, if the build has any."""
        sources, frames = [np.empty(0, np.int64)], [pl.DataFrame(schema=dict.fromkeys(self.setup["fields"], pl.String))]
        for start in range(0, len(ids), RECORDS_PER_CALL):
            source, norms = self.call("records", self.build, ids[start : start + RECORDS_PER_CALL])
            frames.append(self.values(norms))
            sources.append(source)
        embeddings = self._embeddings(ids) if embedded and self.setup["vectors"] == "semantic" else None
        return Records(ids, np.concatenate(sources), pl.concat(frames, rechunk=True), embeddings)

    def sample(self, most: int) -> Records:
        """A random choice of the build's records, the same each time."""
        return self.records(np.sort(np.random.default_rng(0).permutation(self.ids())[:most]))

    def values(self, norms: str) -> pl.DataFrame:
        """A column per field, from records as SQL joins them."""
        lines = pl.Series([norms]).str.split("\x1e")[0]
        fields = lines.str.split_exact("\x1f", len(self.setup["fields"]) - 1).struct.unnest()
        values: pl.DataFrame = fields.select(pl.all().replace("", None))
        values.columns = self.setup["fields"]
        return values

    def _embeddings(self, ids: Ints) -> Floats | None:
        """Zeros for a record with no values, and None if all are such."""
        embeddings = None
        for start in range(0, len(ids), VECTORS_PER_CALL):
            found, halves = self.call("vectors", self.build, ids[start : start + VECTORS_PER_CALL])
            if len(found):
                vectors = np.frombuffer(halves, ">f2").reshape(len(found), -1)[:, 2:]
                if embeddings is None:
                    embeddings = np.zeros((len(ids), vectors.shape[1]), np.float32)
                embeddings[np.searchsorted(ids, found)] = vectors
        return embeddings

    def codes(self, ids: Ints, fields: tuple[int, ...]) -> Ints:
        """For each of these ascending ids and each field, a number for its value within its block; 0 if it has none."""
        if not fields:
            return np.empty((len(ids), 0), np.int64)
        codes: Ints = self.call("codes", self.build, ids, np.array(fields) + 1)[0]
        return codes.reshape(len(ids), len(fields))

    def members(self, ids: Ints | None) -> Members:
        found, sources, entities = self.call("members", self.build, ids)
        order = np.argsort(found)
        return Members(found[order], sources[order], entities[order])

    def edges(self, ids: Ints | None) -> Edges:
        return Edges(*self.call("edges", ids))

    def decisions(self, ids: Ints, whole_build: bool) -> Decisions:
        """Those among these ascending ids."""
        rows = np.array(self.rows("decisions", self.build, None if whole_build else ids), np.int64).reshape(-1, 5)
        rows = rows[np.isin(rows[:, :2], ids).all(axis=1)]
        same, binding, is_label = rows[:, 2:].T.astype(np.bool_)
        pairs = Pairs(np.searchsorted(ids, rows[:, 0]), np.searchsorted(ids, rows[:, 1]))
        return Decisions(Labels(pairs, same), binding, is_label)


def forget_models(keep: set[int]) -> None:
    """Free the models of matchers that no longer exist."""
    for matcher_id in _models.keys() - keep:
        _models.pop(matcher_id, None)

"""One matcher as the worker sees it within a transaction: its settings, its model, and what it has stored."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from pgmatch.database.calls import call
from pgmatch.database.connection import Connection
from pgmatch.errors import PgmatchError
from pgmatch.matching.model import Model, Rules
from pgmatch.matching.records import Bools, Field, Floats, Ints, Labels, Pairs, Records

RECORDS_PER_CALL = 100_000
DUPLICATE_FREE = {"one-to-one": {1, 2}, "one-to-many": {1}, "many-to-one": {2}, "many-to-many": set()}

# The latest model used for each matcher, under what identifies it even across databases.
_models: dict[int, tuple[object, Model]] = {}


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

    def where(self, which: Bools) -> Labels:
        return Labels(self.all.pairs[which], self.all.same[which])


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
        return [Field(name, kind, tuple(chosen.get(name, ()))) for name, kind in named]

    @property
    def rules(self) -> Rules:
        links = self.options.get("links")
        return Rules(
            across_only=self.options.get("across_only", False),
            duplicate_free=frozenset(DUPLICATE_FREE[links]) if links else None,
            context=self.options.get("rank_features", True),
        )

    @cached_property
    def model(self) -> Model:
        if self.setup["version"] is None:
            raise PgmatchError(f'{self.setup["name"]} has no model yet. Run "pgmatch worker --once" first.')
        identity = self.setup["version"], self.setup["trained_at"]
        cached = _models.get(self.id)
        if cached is None or cached[0] != identity:
            cached = _models[self.id] = identity, Model.load(*self.call("model", self.setup["version"]))
        return cached[1]

    @property
    def threshold(self) -> float:
        return float(self.options.get("threshold", self.model.threshold))

    def ids(self, first: int = 0, last: int = 2**63 - 1) -> Ints:
        ids: Ints = self.call("ids", self.build, first, last)[0]
        return ids

    def records(self, ids: Ints) -> Records:
        """The records with these ascending ids."""
        names = [str(at) for at in range(len(self.setup["fields"]))]
        sources, frames = [np.empty(0, np.int64)], [pl.DataFrame(schema=dict.fromkeys(names, pl.String))]
        for start in range(0, len(ids), RECORDS_PER_CALL):
            source, norms = self.call("records", self.build, ids[start : start + RECORDS_PER_CALL])
            lines = pl.Series([norms]).str.split("\x1e")[0]
            fields = lines.str.split_exact("\x1f", len(names) - 1).struct.rename_fields(names).struct.unnest()
            frames.append(fields.select(pl.all().replace("", None)))
            sources.append(source)
        values = pl.concat(frames, rechunk=True)
        values.columns = self.setup["fields"]
        return Records(ids, np.concatenate(sources), values)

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

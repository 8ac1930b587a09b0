"""One matcher as the worker sees it within a transaction: its settings, its model, and what it has stored."""

import atexit
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from pgmatch.cluster.trusted import Trusted
from pgmatch.compare.namesakes import unrefuted_namesakes
from pgmatch.compare.records import Bools, Field, Floats, Ints, Labels, Pairs, Records, is_among
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError
from pgmatch.model.fitted import Model, Rules
from pgmatch.model.methods import Method
from pgmatch.worker.queries import candidates, reading, scheduling
from pgmatch.worker.queries.parts import Parts
from pgmatch.worker.queries.reading import Answers, Members, Reads
from pgmatch.worker.queries.writing import Writes
from pgmatch.worker.scan import Found

RECORDS_PER_CALL = 100_000
VECTORS_PER_CALL = 20_000
DOUBTFUL = 0.25  # the least score for which pgmatch._verdict says `ambiguous`

# The latest model used for each matcher, under what identifies it even across databases.
_models: dict[int, tuple[object, Model | Method]] = {}
atexit.register(_models.clear)  # a booster cannot be freed once XGBoost has been unloaded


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
class Decisions:
    """Decisions and labels, by position."""

    all: Labels
    binding: Bools
    is_label: Bools
    teaches: Bools  # false for those that only hold merged rows together

    @classmethod
    def among(cls, answers: Answers, ids: Ints) -> Self:
        """Those among these ascending ids."""
        kept = is_among(answers.lefts, ids) & is_among(answers.rights, ids)
        pairs = Pairs(np.searchsorted(ids, answers.lefts[kept]), np.searchsorted(ids, answers.rights[kept]))
        labels = Labels(pairs, answers.same[kept])
        return cls(labels, answers.binding[kept], answers.is_label[kept], answers.teaches[kept])


class Matcher:
    """With `of_run`, the build and model are those that the run in progress is making."""

    def __init__(self, connection: Connection, matcher_id: int, of_run: bool = False) -> None:
        self.connection, self.id = connection, matcher_id
        self.setup = reading.setup(connection, matcher_id, of_run)
        self.read, self.write = Reads(connection, self.setup), Writes(connection, self.setup)
        self.parts, self.options = Parts(connection, self.setup), self.setup.options
        self.stored_candidates = False  # a run's, as against those that a search of the index finds

    @classmethod
    def named(cls, connection: Connection, name: str) -> Self:
        return cls(connection, scheduling.find(connection, name))

    @property
    def fields(self) -> list[Field]:
        chosen = self.options.get("similarities", {})
        named = zip(self.setup.fields, self.setup.kinds, strict=True)
        roles = self.setup.roles
        return [Field(name, kind, tuple(chosen.get(name, ())), tuple(roles.get(name, ()))) for name, kind in named]

    @property
    def rules(self) -> Rules:
        declared = frozenset(self.setup.duplicate_free)
        return Rules(
            across_only=self.options.get("across_only", False) or len(declared) == len(self.setup.sources) > 1,
            duplicate_free=declared if "links" in self.options else None,
            context=self.options.get("rank_features", True),
            known_free=declared,
        )

    @property
    def trusted(self) -> Trusted:
        forcing, forbidding = self.setup.forcing, self.setup.forbidding
        return Trusted(tuple(field - 1 for field in forcing), tuple(field - 1 for field in forbidding))

    def overrule(self, records: Records, pairs: Pairs, scores: Floats) -> Floats:
        """The scores as rules leave them. A reference row of exactly the same name is at least doubtful."""
        if self.setup.reference is not None and isinstance(self.model, Model):
            floor, listed = np.float32(min(DOUBTFUL, self.threshold / 2)), records.sources == self.setup.reference
            low = np.flatnonzero((scores < floor) & (listed[pairs.left] | listed[pairs.right]))
            scores = scores.copy()
            scores[low[unrefuted_namesakes(self.model.layout, records, pairs[low])]] = floor
        return self.trusted.overrule(records, pairs, scores)

    @cached_property
    def model(self) -> Model | Method:
        if self.setup.version is None:
            raise PgmatchError(f'{self.setup.name} has no model yet. Run "pgmatch worker --once" first.')
        if self.setup.outdated:
            raise PgmatchError(
                f'{self.setup.name} is from an earlier version of pgmatch. Run "pgmatch worker --once" to rebuild it.'
            )
        identity = self.setup.version, self.setup.trained_at
        cached = _models.get(self.id)
        if cached is None or cached[0] != identity:
            stored = self.read.model(self.setup.version)
            cached = _models[self.id] = identity, (Method if "method" in stored.settings else Model).load(*stored)
        return cached[1]

    @property
    def threshold(self) -> float:
        return float(self.setup.threshold or self.model.threshold)

    def ids(self, first: int = 0, last: int = 2**63 - 1, seeking: bool = False) -> Ints:
        """With `seeking`, only those that seek candidates in this run."""
        return self.read.ids(first, last, self.setup.silent if seeking else None)

    def candidates(self, ids: Ints) -> Found:
        return candidates.of(self.parts, ids) if self.stored_candidates else Found(*self.read.candidates(ids)[:2])

    def records(self, ids: Ints, embedded: bool = False) -> Records:
        """The records with these ascending ids. `embedded` adds their sentence embeddings, if the build has any."""
        sources, parsing = [np.empty(0, np.int64)], []
        with ThreadPoolExecutor(1) as meanwhile:  # while the server reads the next records
            for start in range(0, len(ids), RECORDS_PER_CALL):
                source, norms = self.read.records(ids[start : start + RECORDS_PER_CALL])
                parsing.append(meanwhile.submit(self.values, norms))
                sources.append(source)
        frames = [pl.DataFrame(schema=dict.fromkeys(self.setup.fields, pl.String))]
        frames += [each.result() for each in parsing]
        embeddings = self._embeddings(ids) if embedded and self.setup.vectors == "semantic" else None
        return Records(ids, np.concatenate(sources), pl.concat(frames, rechunk=True), embeddings)

    def sample(self, most: int) -> Records:
        """A random choice of the build's records, the same each time."""
        return self.records(self.read.sample(most))

    def values(self, norms: str) -> pl.DataFrame:
        """A column per field, from records as SQL joins them."""
        lines = pl.Series([norms]).str.split("\x1e")[0]
        fields = lines.str.split_exact("\x1f", len(self.setup.fields) - 1).struct.unnest()
        values: pl.DataFrame = fields.select(pl.all().replace("", None))
        values.columns = self.setup.fields
        return values

    def _embeddings(self, ids: Ints) -> Floats | None:
        """Zeros for a record with no values, and None if all are such."""
        embeddings = None
        for start in range(0, len(ids), VECTORS_PER_CALL):
            found = self.read.embeddings(ids[start : start + VECTORS_PER_CALL])
            if len(found.ids):
                if embeddings is None:
                    embeddings = np.zeros((len(ids), found.vectors.shape[1]), np.float32)
                embeddings[np.searchsorted(ids, found.ids)] = found.vectors
        return embeddings

    def codes(self, ids: Ints, fields: tuple[int, ...]) -> Ints:
        """For each of these ascending ids and each field, a number for its value within its block; 0 if it has none."""
        return self.read.codes(ids, fields) if fields else np.empty((len(ids), 0), np.int64)

    def members(self, ids: Ints | None) -> Members:
        """In ascending order of id."""
        found = self.read.members(ids)
        order = np.argsort(found.ids)
        return Members(found.ids[order], found.sources[order], found.entities[order])

    def edges(self, ids: Ints | None, with_extras: bool = True) -> Edges:
        """Extras are the pairs that were no candidates, and were scored only because linkage asked."""
        return Edges(*self.read.edges(ids, with_extras))

    def decisions(self, ids: Ints, whole_build: bool) -> Decisions:
        """Those among these ascending ids."""
        return Decisions.among(self.read.answers(None if whole_build else ids), ids)


def forget_models(keep: set[int]) -> None:
    """Free the models of matchers that no longer exist."""
    for matcher_id in _models.keys() - keep:
        _models.pop(matcher_id, None)

"""Putting questions to a trained matcher: scores for given pairs, pairs worth labelling, recall of its channels."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl
import psycopg

from pgmatch.cluster.implied import unrefuted, with_implied
from pgmatch.compare.records import Ints, Pairs, distinct
from pgmatch.database.connection import Database
from pgmatch.database.session import own_transaction
from pgmatch.learning.questions import choose
from pgmatch.worker.matcher import Edges, Matcher
from pgmatch.worker.neighbourhood import Scoring
from pgmatch.worker.service import run_once


@contextmanager
def opened(database: Database, name: str) -> Iterator[Matcher]:
    """The matcher as of one moment, whatever a worker commits meanwhile."""
    with database.connect() as connection:
        if Matcher.named(connection, name).setup.outdated:
            run_once(database, name)  # after an upgrade, with perhaps no worker to do it
        connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        with own_transaction(connection):
            matcher = Matcher.named(connection, name)
            _ = matcher.model
            yield matcher


def record_ids(matcher: Matcher, ids: Sequence[str], side: int, source: str | None = None) -> Ints:
    """With no source named, side 1 is the first source, and side 2 the second if there is one."""
    return matcher.read.record_ids(source, side, ids)


def ends(matcher: Matcher, pairs: pl.DataFrame) -> Iterator[Ints]:
    """The left records of these pairs, and then the right ones. Each side has a column of sources and one of ids."""
    for number, side in enumerate(("left", "right"), 1):
        records = np.empty(pairs.height, np.int64)
        for (source,), rows in pairs.with_row_index().group_by(f"{side}_source"):
            records[rows["index"].to_numpy()] = record_ids(matcher, rows[f"{side}_id"].to_list(), number, source)
        yield records


def score_pairs(database: Database, name: str, given: pl.DataFrame) -> pl.DataFrame:
    """For each pair, candidate or not: its `score`, whether that `reaches` the threshold, and whether it is a `match`.

    Binding decisions and labels settle `match` if they can. `together` says whether the two share an entity.
    """
    with opened(database, name) as matcher:
        lefts, rights = ends(matcher, given)
        scores = np.ones(len(lefts), np.float32)
        if (differ := lefts != rights).any():
            scores[differ] = Scoring(matcher).pairs(lefts[differ], rights[differ])
        reaches = scores >= matcher.threshold
        match = reaches.copy()
        # The label that rules a pair out may be about another record.
        free = matcher.model.duplicate_free
        members = matcher.members(None if free else distinct(lefts, rights))
        pairs = Pairs.between(np.searchsorted(members.ids, lefts), np.searchsorted(members.ids, rights))
        decisions = matcher.decisions(members.ids, whole_build=bool(free))
        binding = decisions.all[decisions.binding]
        binding = with_implied(binding, pairs[differ], members.sources, unrefuted(binding, members.sources, free))
        match[pairs.among(binding.pairs[binding.same])] = True
        match[pairs.among(binding.pairs[~binding.same])] = False
    together = members.entities[pairs.left] == members.entities[pairs.right]
    return pl.DataFrame({"score": scores, "reaches": reaches, "match": match, "together": together})


def questions(database: Database, name: str, count: int) -> pl.DataFrame:
    """The pairs whose labels would teach most. With several sources, only pairs of the first and the second."""
    with opened(database, name) as matcher:
        members = matcher.members(None)
        edges = Edges.join([matcher.edges(None)])
        pairs, scores = edges.among(members.ids), edges.scores
        if len(matcher.setup.sources) > 1:
            left, right = members.sources[pairs.left], members.sources[pairs.right]
            across = (left != right) & (np.maximum(left, right) == matcher.setup.sources[1])
            pairs, scores = pairs[across], scores[across]
        answered = matcher.decisions(members.ids, whole_build=True).all.pairs
        chosen = choose(pairs, scores, members.entities, answered, count)
        swap = members.sources[chosen.left] > members.sources[chosen.right]
        chosen_ends = {
            "left": np.where(swap, chosen.right, chosen.left),
            "right": np.where(swap, chosen.left, chosen.right),
        }
        sides = [
            pl.DataFrame(
                matcher.read.row_ids(members.ids[end]), {f"{side}_source": str, f"{side}_id": str}, orient="row"
            )
            for side, end in chosen_ends.items()
        ]
        score = pl.Series("score", scores[np.searchsorted(pairs.codes(), chosen.codes())])
    return sides[0].hstack(sides[1]).with_columns(score)


def channel_recall(database: Database, name: str, given: pl.DataFrame) -> dict[str, float]:
    """The share of these true pairs that each candidate channel finds, and that `all` find together."""
    with opened(database, name) as matcher:
        lefts, rights = ends(matcher, given)
        ones, others, masks = matcher.read.candidates(distinct(lefts, rights))
        bits = matcher.read.channels()
    ids = distinct(lefts, rights, ones, others)
    wanted = Pairs.between(np.searchsorted(ids, lefts), np.searchsorted(ids, rights))
    found = Pairs.between(np.searchsorted(ids, ones), np.searchsorted(ids, others))
    return {
        channel: float(wanted.among(found[masks & bit != 0]).sum() / max(len(wanted), 1))
        for channel, bit in (bits | {"all": -1}).items()
    }

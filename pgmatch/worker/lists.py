"""Matching a list that is not a source against a matcher's reference, with nothing stored."""

from dataclasses import replace

import numpy as np
import polars as pl

from pgmatch.compare.records import Bools, Floats, Ints, Pairs, Records, distinct
from pgmatch.worker.embedding import vectors_of
from pgmatch.worker.matcher import Matcher
from pgmatch.worker.queries.reading import Verdict
from pgmatch.worker.results import LOWEST_STORED

ROWS_PER_SLICE = 50_000


def verdicts(
    matcher: Matcher, values: pl.DataFrame, styles: list[str | None], blocks: pl.Series | None, every: bool
) -> list[Verdict]:
    """A row of the `_best` view, from `outcome` on, for each row of `values`, which has raw text for each field.

    With `every` they are rows of the `_all` view, and each pair is scored as if it had no rivals.
    """
    found = []
    for start in range(0, values.height, ROWS_PER_SLICE):
        part = values.slice(start, ROWS_PER_SLICE)
        cells = [cell for row in part.iter_rows() for cell in row]
        within = [] if blocks is None else blocks.slice(start, ROWS_PER_SLICE).fill_null("").to_list()
        norms, rows, others = matcher.read.look_up(styles, cells, within)
        records = _beside_reference(matcher, matcher.values(norms), distinct(others))
        first = len(records) - part.height
        pairs = Pairs(np.searchsorted(records.ids[:first], others), first + rows).distinct()
        pairs = matcher.trusted.allowed(records, pairs)
        scorer = matcher.model.scorer(records, pairs[:0] if every else pairs)
        scores = matcher.overrule(records, pairs, scorer(pairs))
        pairs, scores = pairs[scores >= LOWEST_STORED], scores[scores >= LOWEST_STORED]
        linked = _best(pairs.right, scores) & (scores >= matcher.threshold)
        own = matcher.read.verdicts(part.height, pairs.right - first, records.ids[pairs.left], scores, linked, every)
        found += [verdict._replace(place=start + verdict.place) for verdict in own]
    return found


def _beside_reference(matcher: Matcher, values: pl.DataFrame, ids: Ints) -> Records:
    """These records of the reference, and after them the list's, as if of the matcher's first other source."""
    stored = matcher.records(ids, embedded=True)
    source = 2 if matcher.setup.reference == 1 else 1
    listed = Records(ids.max(initial=0) + 1 + np.arange(values.height), np.full(values.height, source), values)
    both = Records(
        np.concatenate([ids, listed.ids]),
        np.concatenate([stored.sources, listed.sources]),
        pl.concat([stored.values, values], rechunk=True),
    )
    if stored.embeddings is None:
        return both
    return replace(both, embeddings=np.concatenate([stored.embeddings, vectors_of(matcher, listed)]))


def _best(rows: Ints, scores: Floats) -> Bools:
    order = np.argsort(-scores, kind="stable")
    best = np.zeros(len(rows), np.bool_)
    best[order[np.unique(rows[order], return_index=True)[1]]] = True
    return best

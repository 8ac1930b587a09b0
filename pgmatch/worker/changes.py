"""Absorbing a batch of queued changes."""

import numpy as np

from pgmatch.compare.records import Ints
from pgmatch.worker.embedding import embed
from pgmatch.worker.matcher import Edges, Matcher
from pgmatch.worker.neighbourhood import Scoring, distinct
from pgmatch.worker.results import LOWEST_STORED, relink


def absorb(matcher: Matcher, entries: Ints) -> None:
    """Bring records, edges, entities and flags up to date with these claimed entries, and dequeue them."""
    changed, neighbours = matcher.write.absorb(entries)
    scope = seeds = distinct(changed, neighbours)
    if len(seeds):
        embed(matcher, changed)
        scoring = Scoring(matcher)
        new = scoring.candidates_of(seeds)
        if len(wider := distinct(seeds, _suitors(matcher, scoring, new, changed))) > len(seeds):
            seeds, new = wider, scoring.candidates_of(wider)
        strong = new[new.scores >= matcher.threshold]
        scope = _scope(matcher, distinct(seeds, strong.left, strong.right))
        inside = np.isin(new.left, scope) & np.isin(new.right, scope)
        _store_outside(matcher, new[~inside])
        stored = matcher.edges(scope)
        relink(matcher, scoring, Edges.join([new[inside], stored]), scope, stored)
    matcher.write.finish_batch(entries, scope)


def catch_up(matcher: Matcher) -> None:
    """Bring the build that a run is making up to date with the batches that went on meanwhile."""
    replaced = matcher.write.catch_up()
    if len(replaced.stale) or len(replaced.fresh):
        embed(matcher, np.sort(replaced.fresh))
        matcher.write.mend_candidates(replaced)


def _suitors(matcher: Matcher, scoring: Scoring, edges: Edges, changed: Ints) -> Ints:
    """The records that may fit a changed record of a duplicate-free source: it is a rival of their other candidates."""
    records = scoring.covering(changed)[0].records
    rivals = changed[np.isin(records.sources[records.positions(changed)], list(matcher.model.duplicate_free))]
    likely = edges[edges.scores >= LOWEST_STORED]
    return np.concatenate([likely.right[np.isin(likely.left, rivals)], likely.left[np.isin(likely.right, rivals)]])


def _scope(matcher: Matcher, ids: Ints) -> Ints:
    scope = matcher.read.scope(ids, matcher.threshold)
    # Whether a record is dense depends on all its neighbours, so DBSCAN can leave none outside.
    while matcher.options.get("method") == "dbscan" and len(scope) > len(ids):
        ids, scope = scope, matcher.read.scope(scope, matcher.threshold)
    return scope


def _store_outside(matcher: Matcher, edges: Edges) -> None:
    """Edges that lead out of the scope join nothing. A weak one is written only over a stored one."""
    if len(edges.left):
        ids = distinct(edges.left, edges.right)
        edges = edges[(edges.scores >= LOWEST_STORED) | edges.among(ids).among(matcher.edges(ids).among(ids))]
    if len(edges.left):
        no = np.zeros(len(edges.left), np.bool_)
        matcher.write.put_edges(False, edges.left, edges.right, edges.scores, accepted=no, extra=no)

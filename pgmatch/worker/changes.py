"""Absorbing a batch of queued changes."""

import numpy as np
import polars as pl

from pgmatch.compare.records import Ints, distinct
from pgmatch.worker.embedding import embed
from pgmatch.worker.matcher import Edges, Matcher
from pgmatch.worker.neighbourhood import Neighbourhood, Scoring, is_contested
from pgmatch.worker.queries.writing import Absorbed, EdgeRows
from pgmatch.worker.results import LOWEST_STORED, form_entities


def absorb(matcher: Matcher, entries: Ints) -> None:
    """Bring records, edges, entities and flags up to date with these claimed entries, and dequeue them."""
    absorbed = matcher.write.absorb(entries)
    embed(matcher, absorbed.changed)
    matcher.write.finish_batch(entries, match_again(matcher, absorbed))


def match_again(matcher: Matcher, absorbed: Absorbed) -> Ints:
    """Find edges for changed records and for those that lost any, and link them. Gives all that were linked again."""
    changed, touched = absorbed.changed, distinct(absorbed.changed, absorbed.neighbours)
    if not len(touched):
        return touched
    around = Neighbourhood.load(matcher, touched) if is_contested(matcher.model) else _around(matcher, absorbed)
    seeds, scoring = around.centre, Scoring(matcher, around)
    new = scoring.candidates_of(seeds)
    if len(wider := distinct(seeds, _suitors(matcher, scoring, new, changed))) > len(seeds):
        seeds, new = wider, scoring.candidates_of(wider)
    strong = new[new.scores >= matcher.threshold]
    scope = _scope(matcher, distinct(touched, seeds, strong.left, strong.right))
    inside = np.isin(new.left, scope) & np.isin(new.right, scope)
    stored, members = matcher.edges(scope), matcher.members(scope)
    edges, decisions = Edges.join([new[inside], stored]), matcher.decisions(members.ids, whole_build=False)
    result = form_entities(scoring, members, edges, decisions, matcher.write.new_ids, stored)
    matcher.write.put_edges(result.edges.joined(_outside(matcher, new[~inside])))
    matcher.write.put_members(result.members)
    if len(result.events.olds):
        matcher.write.put_history(result.events)
    return scope


def _around(matcher: Matcher, absorbed: Absorbed) -> Neighbourhood:
    """Where rivals do not count, a neighbour seeks candidates only if a record that it lost does not find it again."""
    changed = distinct(absorbed.changed)
    lefts, rights, _ = matcher.read.candidates(changed)
    losses = pl.DataFrame({"record": absorbed.lost, "found": absorbed.neighbours})
    bereft = losses.join(pl.DataFrame({"record": lefts, "found": rights}), ["record", "found"], "anti")["found"]
    if len(seeking := np.setdiff1d(bereft.to_numpy(), changed)):
        more = matcher.read.candidates(seeking)
        lefts, rights = np.concatenate([lefts, more.lefts]), np.concatenate([rights, more.rights])
    centre = distinct(changed, seeking)
    return Neighbourhood.of(matcher, centre, distinct(centre, rights), lefts, rights)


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


def _outside(matcher: Matcher, edges: Edges) -> EdgeRows:
    """Edges that lead out of the scope join nothing. A weak one is written only over a stored one."""
    if len(edges.left):
        ids = distinct(edges.left, edges.right)
        edges = edges[(edges.scores >= LOWEST_STORED) | edges.among(ids).among(matcher.edges(ids).among(ids))]
    return EdgeRows.plain(edges.left, edges.right, edges.scores)

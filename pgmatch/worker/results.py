"""Linking scored edges into entities and storing them. Runs and live changes both end here."""

import numpy as np

from pgmatch.cluster import dbscan, linkage, trusted
from pgmatch.cluster.entity_ids import name_groups
from pgmatch.cluster.refusals import NO_RIVAL, Reason, Refusals
from pgmatch.compare.records import Floats, Ints, Pairs
from pgmatch.worker.matcher import Edges, Matcher
from pgmatch.worker.neighbourhood import Scoring
from pgmatch.worker.queries.reading import Members

LOWEST_STORED = 0.02
ROWS_PER_CALL = 2_000_000


def relink(matcher: Matcher, scoring: Scoring, edges: Edges, scope: Ints | None, stored: Edges | None = None) -> None:
    """Form anew the entities of the records in `scope`, which holds whole entities, or of the whole build if None.

    `stored` are those of the edges that stand in the database, and so must be written however weak they have become.
    """
    members = matcher.members(scope)
    ids, size, threshold = members.ids, len(members.ids), matcher.threshold
    pairs, scores = edges.among(ids), edges.scores
    # A weak edge matters only as evidence against joining records that strong edges would chain together.
    chained = linkage.components(size, pairs[scores >= threshold])
    telling = (scores >= LOWEST_STORED) | (chained[pairs.left] == chained[pairs.right])
    if stored is not None:
        telling |= pairs.among(stored.among(ids))
    pairs, scores, constraints = pairs[telling], scores[telling], _constraints(matcher, members, scope is None)

    def score_more(more: Pairs) -> Floats:
        return scoring.pairs(ids[more.left], ids[more.right])

    if matcher.options.get("method") == "dbscan":
        min_size = int(matcher.options.get("min_size", dbscan.MIN_SIZE))
        linked = dbscan.link(size, pairs, scores, threshold, constraints, score_more, min_size)
    else:
        linked = linkage.link(size, pairs, scores, threshold, constraints, score_more)
    naming = name_groups(ids, members.entities, linked.groups, matcher.write.new_ids, matcher.read.arrivals)

    if scope is None:
        matcher.write.begin_result()
    _store_edges(matcher, ids, linked, len(pairs), cleared=scope is None)
    _store_refusals(matcher, ids, linked.refusals)
    _store_members(matcher, ids, linked, naming.entities)
    if len(naming.events.olds) and matcher.setup.loaded:
        matcher.write.put_history(naming.events)
        if scope is None:  # the end of the run writes those that are missing
            matcher.write.drop_golden(np.union1d(naming.events.olds, naming.events.news))


def _constraints(matcher: Matcher, members: Members, whole_build: bool) -> linkage.Constraints:
    decisions, rules = matcher.decisions(members.ids, whole_build), matcher.rules
    forcing, forbidding = (matcher.codes(members.ids, fields) for fields in matcher.trusted)
    constraints = linkage.Constraints(
        decisions.all[decisions.binding],
        members.sources,
        matcher.model.duplicate_free | rules.known_free,
        rules.across_only,
        forbidding if forbidding.size else None,
    )
    return trusted.with_forced(constraints, forcing, rules.known_free) if forcing.size else constraints


def _store_edges(matcher: Matcher, ids: Ints, linked: linkage.Linkage, given: int, cleared: bool) -> None:
    # Linkage may score a pair twice; the accepted one must be the one that stands.
    codes, extra = linked.pairs.codes(), np.arange(len(linked.pairs)) >= given
    extra[given:] = ~linked.pairs[given:].among(linked.pairs[:given])
    order = np.lexsort((~linked.accepted, codes))
    order = order[np.diff(codes[order], prepend=-1) != 0]
    for start in range(0, len(order), ROWS_PER_CALL):
        rows = order[start : start + ROWS_PER_CALL]
        pairs = linked.pairs[rows]
        matcher.write.put_edges(
            cleared, ids[pairs.left], ids[pairs.right], linked.scores[rows], linked.accepted[rows], extra[rows]
        )


def _store_refusals(matcher: Matcher, ids: Ints, refusals: Refusals) -> None:
    if len(pairs := refusals.pairs):
        names = np.array([reason.name.lower() for reason in Reason])[refusals.reasons].tolist()
        rivals = np.where(refusals.rivals == NO_RIVAL, 0, ids[refusals.rivals])
        matcher.write.put_refusals(ids[pairs.left], ids[pairs.right], names, rivals)


def _store_members(matcher: Matcher, ids: Ints, linked: linkage.Linkage, entities: Ints) -> None:
    groups = linked.groups
    inside = groups[linked.pairs.left] == groups[linked.pairs.right]
    best = np.full(len(ids), np.nan, np.float32)
    for end in (linked.pairs.left, linked.pairs.right):
        np.fmax.at(best, end[inside], linked.scores[inside])
    sizes, roots = np.bincount(groups)[groups], groups == np.arange(len(ids))
    for start in range(0, len(ids), ROWS_PER_CALL):
        part = slice(start, start + ROWS_PER_CALL)
        matcher.write.put_members(ids[part], entities[part], sizes[part], best[part], roots[part])

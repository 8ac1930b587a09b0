"""Linking scored edges into entities and storing them. Runs and live changes both end here."""

import numpy as np

from pgmatch.matching import linkage
from pgmatch.matching.records import Ints
from pgmatch.worker.entity_ids import name_groups
from pgmatch.worker.matcher import Edges, Matcher
from pgmatch.worker.neighbourhood import Scoring

LOWEST_STORED = 0.02
ROWS_PER_CALL = 2_000_000


def relink(matcher: Matcher, scoring: Scoring, edges: Edges, scope: Ints | None) -> None:
    """Form anew the entities of the records in `scope`, which holds whole entities, or of the whole build if None."""
    members = matcher.members(scope)
    ids, size, threshold = members.ids, len(members.ids), matcher.threshold
    pairs, scores = edges.among(ids), edges.scores
    # A weak edge matters only as evidence against joining records that strong edges would chain together.
    chained = linkage.components(size, pairs[scores >= threshold])
    telling = (scores >= LOWEST_STORED) | (chained[pairs.left] == chained[pairs.right])
    decisions = matcher.decisions(ids, whole_build=scope is None)
    constraints = linkage.Constraints(
        decisions.where(decisions.binding), members.sources, matcher.model.duplicate_free, matcher.rules.across_only
    )
    linked = linkage.link(
        size,
        pairs[telling],
        scores[telling],
        threshold,
        constraints,
        lambda more: scoring.pairs(ids[more.left], ids[more.right]),
    )
    naming = name_groups(members.entities, linked.groups, lambda count: matcher.call("new_ids", count)[0])

    if scope is None:
        matcher.call("begin_result", matcher.build)
    _store_edges(matcher, ids, linked, cleared=scope is None)
    _store_members(matcher, ids, linked, naming.entities)
    if len(naming.olds) and matcher.setup["loaded"]:
        matcher.call("put_history", naming.merges, naming.olds, naming.news)


def _store_edges(matcher: Matcher, ids: Ints, linked: linkage.Linkage, cleared: bool) -> None:
    # Linkage may score a pair twice; the accepted one must be the one that stands.
    codes = linked.pairs.codes()
    order = np.lexsort((~linked.accepted, codes))
    order = order[np.diff(codes[order], prepend=-1) != 0]
    for start in range(0, len(order), ROWS_PER_CALL):
        rows = order[start : start + ROWS_PER_CALL]
        pairs = linked.pairs[rows]
        matcher.call(
            "put_edges", cleared, ids[pairs.left], ids[pairs.right], linked.scores[rows], linked.accepted[rows]
        )


def _store_members(matcher: Matcher, ids: Ints, linked: linkage.Linkage, entities: Ints) -> None:
    groups = linked.groups
    inside = groups[linked.pairs.left] == groups[linked.pairs.right]
    best = np.full(len(ids), np.nan, np.float32)
    for end in (linked.pairs.left, linked.pairs.right):
        np.fmax.at(best, end[inside], linked.scores[inside])
    columns = ids, entities, np.bincount(groups)[groups], best, groups == np.arange(len(ids))
    for start in range(0, len(ids), ROWS_PER_CALL):
        matcher.call("put_members", matcher.build, *(column[start : start + ROWS_PER_CALL] for column in columns))

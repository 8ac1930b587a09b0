"""Linking scored edges into entities, and the rows that store them. Runs and live changes both end here."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from pgmatch.cluster import dbscan, linkage, trusted
from pgmatch.cluster.entity_ids import Events, name_groups
from pgmatch.cluster.refusals import NO_RIVAL
from pgmatch.compare.frequencies import Lookup
from pgmatch.compare.records import Floats, Ints, Labels, Pairs
from pgmatch.worker.matcher import Decisions, Edges, Matcher
from pgmatch.worker.neighbourhood import Scoring, is_contested
from pgmatch.worker.queries.reading import Members
from pgmatch.worker.queries.writing import NOT_REFUSED, EdgeRows, MemberRows

LOWEST_STORED = 0.02
SMALL_CHAIN = 16  # records


class Result(NamedTuple):
    edges: EdgeRows
    members: MemberRows
    events: Events


def form_entities(
    scoring: Scoring,
    members: Members,
    edges: Edges,
    decisions: Decisions,
    new_ids: Callable[[Ints], Ints],
    stored: Edges | None = None,
) -> Result:
    """Group these members, which make up whole entities, by the edges and decisions among them.

    `stored` are those of the edges that stand in the database, and so must be written however weak they have become.
    """
    matcher = scoring.matcher
    ids, size, threshold = members.ids, len(members.ids), matcher.threshold
    pairs, scores = edges.among(ids), edges.scores
    # A weak edge matters only as evidence against joining records that strong edges would chain together.
    chained = linkage.components(size, pairs[scores >= threshold])
    telling = (scores >= LOWEST_STORED) | (chained[pairs.left] == chained[pairs.right])
    if stored is not None:
        telling |= pairs.among(stored.among(ids))
    pairs, scores, constraints = pairs[telling], scores[telling], _constraints(matcher, members, decisions)

    # Where rivals count, a further pair costs a search for its own, and pairs within a source may not be wanted.
    score_more = _Witnesses(scoring, ids)
    if not is_contested(matcher.model) and not matcher.rules.across_only:
        score_more.known, score_more.expected = Lookup.of(pairs.codes(), scores), _unscored_within(chained, pairs)
    if matcher.options.get("method") == "dbscan":
        min_size = int(matcher.options.get("min_size", dbscan.MIN_SIZE))
        linked = dbscan.link(size, pairs, scores, threshold, constraints, score_more, min_size)
    else:
        linked = linkage.link(size, pairs, scores, threshold, constraints, score_more)
    naming = name_groups(ids, members.entities, linked.groups, new_ids, matcher.read.arrivals)
    return Result(_edge_rows(ids, linked, len(pairs)), _member_rows(ids, linked, naming.entities), naming.events)


class _Witnesses:
    """Scores the further pairs that linkage asks for, round by round.

    A call costs as much as thousands of pairs do, so the `expected` ones are scored along with the first.
    """

    def __init__(self, scoring: Scoring, ids: Ints) -> None:
        self.scoring, self.ids, self.known, self.expected = scoring, ids, Lookup(), Labels.none().pairs

    def __call__(self, pairs: Pairs) -> Floats:
        if len(unknown := pairs[np.isnan(self.known.get(pairs.codes(), np.nan))]):
            new, self.expected = (unknown + self.expected).distinct(), self.expected[:0]
            scores = self.scoring.pairs(self.ids[new.left], self.ids[new.right])
            self.known = Lookup.of(np.append(self.known.keys, new.codes()), np.append(self.known.values, scores))
        return self.known.get(pairs.codes(), np.nan)


def _unscored_within(chains: Ints, scored: Pairs) -> Pairs:
    """The other pairs of the small groups that strong edges chain together. Linkage will ask for most of them."""
    sizes = np.bincount(chains)[chains]
    small = pl.DataFrame({"chain": chains, "at": np.arange(len(chains))}).filter((sizes > 2) & (sizes <= SMALL_CHAIN))
    both = small.join(small, on="chain").filter(pl.col("at") < pl.col("at_right"))
    pairs = Pairs(both["at"].to_numpy(), both["at_right"].to_numpy())
    return pairs[~pairs.among(scored)]


def _constraints(matcher: Matcher, members: Members, decisions: Decisions) -> linkage.Constraints:
    rules = matcher.rules
    forcing, forbidding = (matcher.codes(members.ids, fields) for fields in matcher.trusted)
    constraints = linkage.Constraints(
        decisions.all[decisions.binding],
        members.sources,
        matcher.model.duplicate_free | rules.known_free,
        rules.across_only,
        forbidding if forbidding.size else None,
    )
    return trusted.with_forced(constraints, forcing, rules.known_free) if forcing.size else constraints


def _edge_rows(ids: Ints, linked: linkage.Linkage, given: int) -> EdgeRows:
    # Linkage may score a pair twice; the accepted one must be the one that stands.
    codes, extra = linked.pairs.codes(), np.arange(len(linked.pairs)) >= given
    extra[given:] = ~linked.pairs[given:].among(linked.pairs[:given])
    order = np.lexsort((~linked.accepted, codes))
    order = order[np.diff(codes[order], prepend=-1) != 0]
    pairs, refusals = linked.pairs[order], linked.refusals
    refused = np.searchsorted(codes[order], refusals.pairs.codes())
    reasons, rivals = np.full(len(pairs), NOT_REFUSED), np.zeros(len(pairs), np.int64)
    reasons[refused], rivals[refused] = refusals.reasons, np.where(refusals.rivals == NO_RIVAL, 0, ids[refusals.rivals])
    scores, accepted = linked.scores[order], linked.accepted[order]
    return EdgeRows(ids[pairs.left], ids[pairs.right], scores, accepted, extra[order], reasons, rivals)


def _member_rows(ids: Ints, linked: linkage.Linkage, entities: Ints) -> MemberRows:
    groups = linked.groups
    inside = groups[linked.pairs.left] == groups[linked.pairs.right]
    best = np.full(len(ids), np.nan, np.float32)
    for end in (linked.pairs.left, linked.pairs.right):
        np.fmax.at(best, end[inside], linked.scores[inside])
    return MemberRows(ids, entities, np.bincount(groups)[groups], best, groups == np.arange(len(ids)))

"""From scored pairs to entities: average linkage, best first, guarded by decisions and source rules.

Groups grow in rounds. A strong edge only nominates two groups; they join if the pairs between them, of which more
are scored when few are known, support it on average. One wrong edge therefore cannot chain two entities.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from pgmatch.cluster.refusals import NO_RIVAL, Reason, Refusals
from pgmatch.compare.records import Bools, Doubles, Floats, Ints, Labels, Pairs, Roster
from pgmatch.libraries import IMPORTING

WITNESSES = 12  # pairs between two groups that are scored before they join, if there are so many
SUPPORT = 0.7  # the share of the threshold that many pairs must reach on average; two must pass it
FEW, CLEAR_NO, CERTAIN = 5, 0.1, 0.98  # a count of pairs, a share of the threshold, and a score
SLACK = 0.01  # joins this close to a group's best need not wait for it
TIE = 1e-6
GUESTS = 8  # a group takes one further newcomer a round for this many members, so a huge entity needs few rounds


@dataclass(frozen=True)
class Constraints:
    """What overrides scores.

    With `across_only`, two records of one source say nothing about each other. `identifiers` has a row per record
    and a code per trusted column, 0 for none: an entity holds one code in each.
    """

    labels: Labels
    sources: Ints
    duplicate_free: frozenset[int]
    across_only: bool = False
    identifiers: Ints | None = None


@dataclass(frozen=True)
class Linkage:
    """Each position's group, named by its lowest position, and all scored pairs, starting with the given ones."""

    groups: Ints
    pairs: Pairs
    scores: Floats
    accepted: Bools
    refusals: Refusals


def components(size: int, pairs: Pairs) -> Ints:
    """For each position, the lowest position that these pairs connect it to."""
    with IMPORTING:
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(pairs), np.bool_), (pairs.left, pairs.right)), shape=(size, size))
    count, component = connected_components(graph, directed=False)
    lowest = np.empty(count, np.int64)
    lowest[component[::-1]] = np.arange(size)[::-1]
    return np.asarray(lowest[component])


def link(
    size: int,
    pairs: Pairs,
    scores: Floats,
    threshold: float,
    constraints: Constraints,
    score_more: Callable[[Pairs], Floats],
) -> Linkage:
    """Group `size` records. The accepted pairs form a spanning forest of the groups."""
    # Saying that two records are the same joins their whole entities. Where that would break a rule, the two are
    # joined before anything else instead, and the rule decides who may follow them.
    same = constraints.labels.pairs[constraints.labels.same].distinct()
    early = np.zeros(len(same), np.bool_)
    while True:
        state = _Agglomeration(size, pairs, scores, threshold, constraints, score_more)
        for forced in (same[early], same[~early]):
            state.force(forced)
            while state.advance():
                pass
        culprits = state.unlawful()[same.left] & ~early
        if not culprits.any():
            break
        early |= culprits
    accepted = np.zeros(len(state.pairs), np.bool_)
    accepted[np.concatenate(state.accepted)] = True
    return Linkage(state.groups, state.pairs, state.scores, accepted, state.refusals())


class _Agglomeration:
    def __init__(
        self,
        size: int,
        pairs: Pairs,
        scores: Floats,
        threshold: float,
        constraints: Constraints,
        score_more: Callable[[Pairs], Floats],
    ) -> None:
        self.size, self.threshold, self.constraints, self.score_more = size, threshold, constraints, score_more
        self.pairs, self.scores = pairs, np.asarray(scores, np.float32)
        self.open = np.arange(len(pairs))  # the edges that can still bear on a join
        labels = constraints.labels
        self.apart = labels.pairs[~labels.same]
        self.exclusive = np.zeros(size, np.int64)  # a bit for each duplicate-free source in the group
        for bit, source in enumerate(sorted(constraints.duplicate_free)):
            self.exclusive[constraints.sources == source] = 1 << bit
        given = constraints.identifiers
        self.identifiers = np.zeros((size, 0), np.int64) if given is None else given.copy()
        self.ties = self._ties()
        self.vetoed = self.ties["code"].to_numpy()
        self.groups = np.arange(size)
        self.accepted: list[Ints] = [np.empty(0, np.int64)]

    def advance(self) -> bool:
        """Play one round, and say whether another could change anything."""
        joins = self._joins()
        if joins.is_empty():
            return False
        best = np.zeros(self.size)
        for side in ("one", "other"):
            np.maximum.at(best, joins[side].to_numpy(), joins["mean"].to_numpy())
        bar = np.maximum(best[joins["one"].to_numpy()], best[joins["other"].to_numpy()]) - SLACK
        chosen = self._disjoint(joins.filter(joins["mean"].to_numpy() >= bar))
        self._accept(chosen["edge"].to_numpy()[self._witnessed(chosen)])
        return True

    def force(self, same: Pairs) -> None:
        if not len(same):
            return
        with IMPORTING:
            from scipy.sparse import coo_array
            from scipy.sparse.csgraph import minimum_spanning_tree

        self._add(same[~same.among(self.pairs)])
        edges = np.flatnonzero(self.pairs.among(same))
        between = Pairs.between(self.groups[self.pairs.left[edges]], self.groups[self.pairs.right[edges]])
        first = np.unique(between.codes(), return_index=True)[1]
        graph = coo_array((edges[first] + 1.0, (between.left[first], between.right[first])), shape=(self.size,) * 2)
        self._accept(minimum_spanning_tree(graph).data.astype(np.int64) - 1)
        self.open = np.arange(len(self.pairs))

    def unlawful(self) -> Bools:
        """The records whose group breaks a rule."""
        broken = np.zeros(self.size, np.bool_)
        broken[self.groups[self.apart.left][self.groups[self.apart.left] == self.groups[self.apart.right]]] = True
        for source in self.constraints.duplicate_free:
            broken |= np.bincount(self.groups[self.constraints.sources == source], minlength=self.size) > 1
        if (given := self.constraints.identifiers) is not None:
            broken[self.groups[((given != 0) & (given != self.identifiers[self.groups])).any(axis=1)]] = True
        return broken[self.groups]

    def refusals(self) -> Refusals:
        """The strong pairs that are left between groups, each with the first rule that stands in its way."""
        apart = self.groups[self.pairs.left] != self.groups[self.pairs.right]
        pairs = self.pairs[apart & (self.scores >= self.threshold)]
        obstacles = self._obstacles(Pairs.between(self.groups[pairs.left], self.groups[pairs.right]))
        obstacles[Reason.TIED] = tied = np.isin(pairs.codes(), self.vetoed)
        rivals = np.full(len(pairs), NO_RIVAL)
        rivals[tied] = self.ties["rival"].to_numpy()[np.searchsorted(self.vetoed, pairs.codes()[tied])]
        return Refusals(pairs, np.select(list(obstacles.values()), list(obstacles), Reason.OUTWEIGHED), rivals)

    def _supported(self, best: Floats, worst: Floats, means: Doubles, known: Ints) -> Bools:
        """Large entities hold sparse records with nothing in common, but of two pairs one alone must not decide."""
        bar = self.threshold * np.where(known == 1, 1, SUPPORT + (1.02 - SUPPORT) * 2 / known)
        # "J Roth" fits both Jana and Jonas, though neither surely: so few weak edges cannot outvote a clear no.
        vetoed = (known <= FEW) & (worst < self.threshold * CLEAR_NO) & (best < CERTAIN)
        return (means >= np.minimum(bar, self.threshold + 0.01)) & ~vetoed

    def _ties(self) -> pl.DataFrame:
        """The pairs by which a record fits two records of a duplicate-free source best, and equally well.

        Each has its `code`, and as `rival` another of those records.
        """
        strong = (self.scores >= self.threshold) & ~np.isin(self.pairs.codes(), self.apart.codes())
        pairs = self.pairs[strong]
        ends = pl.DataFrame(
            {
                "record": np.concatenate([pairs.left, pairs.right]),
                "partner": np.concatenate([pairs.right, pairs.left]),
                "source": self.exclusive[np.concatenate([pairs.right, pairs.left])],
                "score": np.tile(self.scores[strong], 2),
                "code": np.tile(pairs.codes(), 2),
            }
        )
        best = ends.filter(pl.col("source") > 0).filter(
            pl.col("score") >= pl.col("score").max().over("record", "source") - TIE
        )
        partner = pl.col("partner")
        rival = pl.when(partner == partner.min()).then(partner.max()).otherwise(partner.min())
        tied = best.filter(pl.len().over("record", "source") > 1)
        return (
            tied.select("code", rival.over("record", "source").alias("rival")).unique("code", keep="first").sort("code")
        )

    def _obstacles(self, between: Pairs) -> dict[Reason, Bools]:
        """For each rule, the pairs of groups that it keeps apart."""
        one, other = self.identifiers[between.left], self.identifiers[between.right]
        forbidden = Pairs.between(self.groups[self.apart.left], self.groups[self.apart.right])
        return {
            Reason.DECIDED: np.isin(between.codes(), forbidden.codes()),
            Reason.IDENTIFIER: ((one != other) & (one != 0) & (other != 0)).any(axis=1),
            Reason.ONE_PER_SOURCE: (self.exclusive[between.left] & self.exclusive[between.right]) != 0,
        }

    def _joins(self) -> pl.DataFrame:
        """The pairs of groups that may join, best first, each with its best edge."""
        ends = self.pairs[self.open]
        between = Pairs.between(self.groups[ends.left], self.groups[ends.right])
        strong = (self.scores[self.open] >= self.threshold) & (between.left != between.right)
        active = np.zeros(self.size, np.bool_)
        active[between.left[strong]] = active[between.right[strong]] = True
        keep = (between.left != between.right) & active[between.left] & active[between.right]
        for obstructed in [*self._obstacles(between).values(), np.isin(ends.codes(), self.vetoed)]:
            keep &= ~obstructed
        self.open, between = self.open[keep], between[keep]
        order = np.lexsort((ends[keep].codes(), -self.scores[self.open], between.codes()))
        edges, between = self.open[order], between[order]
        first = np.flatnonzero(np.diff(between.codes(), prepend=-1))
        known = np.diff(first, append=len(edges))
        mean = np.add.reduceat(self.scores[edges].astype(np.float64), first) / known
        best, worst = self.scores[edges[first]], self.scores[edges[first + known - 1]]
        joins = pl.DataFrame(
            {
                "one": between.left[first],
                "other": between.right[first],
                "edge": edges[first],
                "known": known,
                "mean": mean,
                "worst": worst,
            }
        )
        supported = (best >= self.threshold) & self._supported(best, worst, mean, known)
        return joins.filter(supported).sort("mean", descending=True, maintain_order=True)

    def _disjoint(self, joins: pl.DataFrame) -> pl.DataFrame:
        """The best joins that can be made at once without one bearing on another."""
        ones, others = joins["one"].to_numpy(), joins["other"].to_numpy()
        degree = np.bincount(np.concatenate([ones, others]), minlength=self.size)
        chosen = (degree[ones] == 1) & (degree[others] == 1)
        sizes = np.bincount(self.groups, minlength=self.size)
        bound = (self.exclusive > 0) | self.identifiers.any(axis=1)
        bound[self.groups[self.apart.left]] = bound[self.groups[self.apart.right]] = True
        hosts = np.where(sizes[ones] >= sizes[others], ones, others)
        guests = ones + others - hosts
        contested = np.flatnonzero(~chosen)
        columns = (contested, hosts, guests, sizes[hosts] // GUESTS, np.where(bound[guests], self.size, sizes[guests]))
        room: dict[int, int] = {}
        rows = zip(contested.tolist(), *(column[contested].tolist() for column in columns[1:]), strict=True)
        for at, host, guest, capacity, need in rows:
            if guest not in room and room.get(host, need) >= need:
                room[host] = room[host] - need if host in room else capacity
                room[guest], chosen[at] = 0, True
        return joins.filter(chosen)

    def _witnessed(self, joins: pl.DataFrame) -> Bools:
        """Score pairs spread over both groups of each join, and say which joins are still supported."""
        ones, others = joins["one"].to_numpy(), joins["other"].to_numpy()
        known, means = joins["known"].to_numpy(), joins["mean"].to_numpy()
        sizes = np.bincount(self.groups, minlength=self.size)
        possible = sizes[ones] * sizes[others]
        wanted = np.where(known < possible, np.minimum(possible, WITNESSES), 0)
        if not wanted.any():
            return np.ones(len(joins), np.bool_)
        members = Roster(self.groups)
        join = np.repeat(np.arange(len(joins)), wanted)
        step = np.arange(len(join)) - np.repeat(np.cumsum(wanted) - wanted, wanted)
        width = sizes[others][join]
        row = step * possible[join] // wanted[join] // width
        column = np.where(possible[join] > WITNESSES, step * 7919, step) % width
        pairs = Pairs.between(members.at(ones[join], row), members.at(others[join], column))
        if self.constraints.across_only:
            across = self.constraints.sources[pairs.left] != self.constraints.sources[pairs.right]
            pairs, join = pairs[across], join[across]
        new = np.unique(pairs.codes(), return_index=True)[1]
        new = new[~pairs[new].among(self.pairs[self.open]) & ~np.isin(pairs.codes()[new], self.vetoed)]
        scores, worst = self._add(pairs[new]), joins["worst"].to_numpy(writable=True)
        np.minimum.at(worst, join[new], scores)
        total = means * known + np.bincount(join[new], scores, len(joins))
        known = known + np.bincount(join[new], minlength=len(joins))
        return self._supported(self.scores[joins["edge"].to_numpy()], worst, total / known, known)

    def _add(self, pairs: Pairs) -> Floats:
        scores = self.score_more(pairs) if len(pairs) else np.empty(0, np.float32)
        self.open = np.concatenate([self.open, len(self.pairs) + np.arange(len(pairs))])
        self.pairs, self.scores = self.pairs + pairs, np.concatenate([self.scores, scores], dtype=np.float32)
        return scores

    def _accept(self, edges: Ints) -> None:
        self.accepted.append(edges)
        ends = self.pairs[edges]
        merged = components(self.size, Pairs(self.groups[ends.left], self.groups[ends.right]))
        moved = np.flatnonzero(merged != np.arange(self.size))
        np.bitwise_or.at(self.exclusive, merged[moved], self.exclusive[moved])
        rows, columns = np.nonzero(self.identifiers[moved])
        self.identifiers[merged[moved[rows]], columns] = self.identifiers[moved[rows], columns]
        self.groups = merged[self.groups]

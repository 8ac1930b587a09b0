"""A pair among its rivals: the other candidates that either of its records has in the same source."""

from dataclasses import dataclass

import numpy as np

from pgmatch.compare.frequencies import Lookup
from pgmatch.compare.records import Floats, Ints, Pairs

FLOOR = 0.2  # the closeness of the rival that every record is taken to have
LEAD_NATS, MOST_LEAD, MOST_LAG = 15, 4, 3  # log-odds for a whole unit of closeness ahead, and their bounds
COVERAGE_NATS = 1.5  # for each nat by which a record is unlikely to have no partner
TURNS = 2
TOLERANCE = 1e-4


class Rivals:
    """Arrays here are end by pair: the rivals of the left record, then those of the right."""

    def __init__(self, sources: Ints, candidates: Pairs) -> None:
        self.sources, self.candidates = sources, candidates
        self.width = int(sources.max(initial=0)) + 1
        self.slots = self.slots_of(candidates)
        self.codes = Lookup(np.sort(candidates.codes()), np.ones(len(candidates), np.float32))

    def slots_of(self, pairs: Pairs) -> Ints:
        ends = np.stack([pairs.left, pairs.right])
        return np.asarray(ends * self.width + self.sources[ends[::-1]])

    def podium(self, values: Floats, floor: float, places: int = 2) -> Floats:
        """Place by slot: the best values among the candidates, with ties taking a place each."""
        slots, both = self.slots.ravel(), np.broadcast_to(values, self.slots.shape).ravel()
        podium = np.full((places, len(self.sources) * self.width), floor, np.float32)
        for best in podium:
            kept = both > floor
            slots, both = slots[kept], both[kept]
            np.maximum.at(best, slots, both)
            tops, winner = np.flatnonzero(both == best[slots]), np.full(len(best), -1)
            winner[slots[tops]] = tops
            both[winner[winner >= 0]] = floor
        return podium

    def best_other(self, podium: Floats, pairs: Pairs, values: Floats) -> Floats:
        """The best value of a rival, for pairs that need not be candidates."""
        best, second = podium[:2, self.slots_of(pairs)]
        candidate = pairs is self.candidates or self.codes.get(pairs.codes(), 0) > 0
        return np.asarray(np.where((np.abs(values - best) < TOLERANCE) & candidate, second, best))


@dataclass(frozen=True)
class Standing:
    """How a pair fares against its rivals; `margins` are its log-odds among them."""

    margins: Floats
    closeness_leads: Floats
    margin_leads: Floats


class RivalContext:
    """Log-odds in context.

    Where many records have a partner, as `coverage` tells, a candidate that is well ahead of the rest is likely to
    be it. And a record has at most one partner in a duplicate-free source, so there its candidates share one chance.
    """

    def __init__(self, rivals: Rivals, closeness: Floats, duplicate_free: frozenset[int], coverage: float) -> None:
        self.rivals, self.coverage = rivals, coverage
        self.free = np.isin(np.arange(rivals.width), list(duplicate_free))
        self.closest = rivals.podium(closeness, FLOOR)
        self.bonus = self._bonus(self._leads(rivals.candidates, closeness))
        self.best: list[Floats] = []

    def settle(self, margins: Floats) -> Floats:
        """Take the candidates' log-odds out of context, and give them in it."""
        self.best = []
        return self._exclusive(self.rivals.candidates, margins + self.bonus)[0]

    def standing(self, pairs: Pairs, closeness: Floats, margins: Floats) -> Standing:
        leads = self._leads(pairs, closeness)
        settled, margin_leads = self._exclusive(pairs, margins + self._bonus(leads))
        return Standing(settled, leads, margin_leads)

    def _leads(self, pairs: Pairs, closeness: Floats) -> Floats:
        return closeness - self.rivals.best_other(self.closest, pairs, closeness)

    def _bonus(self, leads: Floats) -> Floats:
        lead = np.clip(leads.mean(axis=0) * LEAD_NATS, -MOST_LAG, MOST_LEAD)
        return np.asarray(self.coverage * lead - np.log1p(-self.coverage) * COVERAGE_NATS, np.float32)

    def _exclusive(self, pairs: Pairs, claims: Floats) -> tuple[Floats, Floats]:
        rivals = self.rivals
        exclusive = self.free[rivals.slots_of(pairs) % rivals.width]
        held = np.zeros((2, len(pairs)), np.float32)
        for turn in range(TURNS):  # a rival counts for less when its other record has a better partner
            left = claims - held[::-1]
            if turn == len(self.best):
                self.best.append(rivals.podium(left, -LEAD_NATS))
            others = rivals.best_other(self.best[turn], pairs, left)
            held = np.logaddexp(0, others) * exclusive
        return claims - held.max(axis=0), claims - others

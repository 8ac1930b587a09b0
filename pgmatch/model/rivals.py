"""A pair among its rivals: the other candidates that either of its records has in the same source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pgmatch.compare.frequencies import Lookup
from pgmatch.compare.records import Bools, Doubles, Floats, Ints, Pairs

FLOOR = 0.2  # the closeness of the rival that every record is taken to have
LEAD_NATS, MOST_LEAD = 10, 0.3  # log-odds for a whole unit of closeness ahead, and the most closeness that counts
DOUBTFUL, HOPELESS = 8, -15  # log-odds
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
        return np.asarray(np.where((np.abs(values - best) < TOLERANCE) & self.holds(pairs), second, best))

    def holds(self, pairs: Pairs) -> Bools | bool:
        """Which of these pairs are candidates."""
        return pairs is self.candidates or self.codes.get(pairs.codes(), 0) > 0


@dataclass(frozen=True)
class Standing:
    """How a pair fares against its rivals; `margins` are its log-odds among them."""

    margins: Floats
    closeness_leads: Floats
    margin_leads: Floats


@dataclass(frozen=True)
class PartnerOdds:
    """From a record's best claim in the `reference` source to the log-odds that this candidate is its partner."""

    reference: int
    slope: float
    shift: float

    def __call__(self, best_claims: Floats | Doubles) -> Doubles:
        """Only claims that are in any doubt are rescaled, so the surest stay as far apart as they were."""
        best = best_claims.astype(np.float64)
        return np.asarray(best + (self.slope - 1) * best.clip(-DOUBTFUL, DOUBTFUL) + self.shift)


def claims(margins: Floats, closeness_leads: Floats) -> Floats:
    """What ranks a record's candidates: their log-odds, and how much closer each is than the best of the others."""
    return np.asarray(margins + LEAD_NATS * np.clip(closeness_leads, -MOST_LEAD, MOST_LEAD), np.float32)


class RivalContext:
    """Log-odds in context.

    Where many records have a partner, as `partner_odds` tell, even a weak best candidate is likely to be it. And a
    record has at most one partner in a duplicate-free source, so there its candidates share one chance.
    """

    def __init__(
        self,
        rivals: Rivals,
        closeness: Floats,
        duplicate_free: frozenset[int],
        partner_odds: Sequence[PartnerOdds] = (),
    ) -> None:
        self.rivals, self.partner_odds = rivals, partner_odds
        self.free = np.isin(np.arange(rivals.width), list(duplicate_free))
        self.closest = rivals.podium(closeness, FLOOR)
        self.leads = self._leads(rivals.candidates, closeness)
        # What `settle` found of the candidates, by which any other pair is judged.
        self.best_claims = np.empty(0, np.float32)
        self.turns: list[tuple[Floats, Doubles]] = []

    def settle(self, margins: Floats) -> Floats:
        """Take the candidates' log-odds out of context, and give them in it."""
        candidates, self.turns = self.rivals.candidates, []
        if self.partner_odds:
            self.best_claims = self.rivals.podium(claims(margins, self.leads), HOPELESS, places=1)[0]
        return self._exclusive(candidates, self._lifted(candidates, margins, self.leads))[0]

    def standing(self, pairs: Pairs, closeness: Floats, margins: Floats) -> Standing:
        leads = self._leads(pairs, closeness)
        settled, margin_leads = self._exclusive(pairs, self._lifted(pairs, margins, leads))
        return Standing(settled, leads, margin_leads)

    def _leads(self, pairs: Pairs, closeness: Floats) -> Floats:
        return closeness - self.rivals.best_other(self.closest, pairs, closeness)

    def _lifted(self, pairs: Pairs, margins: Floats, leads: Floats) -> Floats:
        """A record's best candidate in a source rises as far as the odds of a partner there allow.

        In a duplicate-free source its other candidates rise with it, since they then compete for the one place.
        A pair stands as high as either of its records puts it.
        """
        if not self.partner_odds:
            return margins
        slots = self.rivals.slots_of(pairs)
        sought, own = slots % self.rivals.width, claims(margins, leads)
        best = np.maximum(own, self.best_claims[slots])
        rising = self.free[sought] | (own > best - TOLERANCE)
        lifted = np.full(own.shape, -np.inf, np.float32)
        for odds in self.partner_odds:
            ends = rising & (sought == odds.reference)
            lifted[ends] = (own + odds(best) - best)[ends]
        highest = lifted.max(axis=0)
        return np.where(np.isfinite(highest), highest, margins)

    def _exclusive(self, pairs: Pairs, margins: Floats) -> tuple[Floats, Floats]:
        """Belief propagation: a rival counts for less when its other record has a better partner."""
        rivals, slots = self.rivals, self.rivals.slots_of(pairs)
        exclusive = self.free[slots % rivals.width]
        held = np.zeros((2, len(pairs)), np.float32)
        for turn in range(TURNS):
            bids = margins - held[::-1]
            if turn == len(self.turns):
                podium = rivals.podium(bids, HOPELESS)
                beside_best = np.exp(bids - podium[0, slots], dtype=np.float64)
                sums = np.bincount(slots.ravel(), beside_best.ravel(), podium.shape[1])
                self.turns.append((podium, sums.astype(np.float64)))
            podium, totals = self.turns[turn]
            best, best_other = podium[0, slots], rivals.best_other(podium, pairs, bids)
            rest = totals[slots] - rivals.holds(pairs) * np.exp(np.minimum(bids - best, 0), dtype=np.float64)
            # Beside a bid that is far ahead, the sum of the others is lost to rounding.
            all_others = np.where(rest > 10 * TOLERANCE, best + np.log(np.maximum(rest, TOLERANCE)), best_other)
            held = (np.logaddexp(0, all_others) * exclusive).astype(np.float32)
        return margins - held.max(axis=0), margins - best_other

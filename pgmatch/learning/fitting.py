"""Fitting the mixture to a table by expectation-maximisation, held near its prior.

Pairs that are not given are taken to be strangers, so a class's weight is its share of all pairs, and can be nil.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pgmatch.compare.comparisons import NAME_KINDS, Layout
from pgmatch.compare.evidence import Comparer, Evidence
from pgmatch.compare.levels import FRAGMENT, MISSING, TYPO
from pgmatch.compare.records import Bools, Doubles, Floats, Pairs
from pgmatch.domain.kinds import with_trait
from pgmatch.learning.priors import BY_CHANCE, Prior
from pgmatch.model.fitted import probability
from pgmatch.model.mixture import NEAR, SAME, SIMILAR, Mixture
from pgmatch.model.rivals import RivalContext

ROUNDS = 10
STRANGERS = 0.003  # odds of any other class
# The prior counts as so many pairs, plus a share of those seen: no amount of data makes the classes exactly right.
SHARES_PRIOR, LEVELS_PRIOR = (10, 0.1), (20, 0.2)
TINY_PRIOR = 300  # more in a tiny table, where one odd pair would otherwise vouch for itself
FLUKES = 1  # matches that disagree in some way do not count up to so many, since a lone one vouches only for itself
CHANCE_PRIOR = 300
MOST_REPLACED, MOST_INSIDE = 2, 4  # how far the level shares of a name may exceed their prior
MOST_UNLIKE_NAMES = 0.03  # at each level
LOCAL_KINDS = with_trait("local")


def with_chance(prior: Prior, strangers: Evidence) -> Prior:
    """Learn from random pairs how often each level arises by chance."""
    seen = np.array([np.bincount(levels, minlength=MISSING + 1)[:MISSING] for levels in strangers.levels])
    seen = seen + CHANCE_PRIOR * BY_CHANCE
    chance = np.pad(-np.log(seen / seen.sum(axis=1, keepdims=True)), ((0, 0), (0, 1)))
    return replace(prior, mixture=replace(prior.mixture, chance=chance))


@dataclass(frozen=True)
class ComparedPairs:
    """Compared pairs. Each stands for `weights` others; `known` is its label, or NaN."""

    pairs: Pairs
    evidence: Evidence
    weights: Floats
    known: Floats

    @classmethod
    def of(cls, comparer: Comparer, pairs: Pairs, weight: Doubles | float, known: Bools | float = np.nan) -> Self:
        return cls(pairs, comparer(pairs), *(np.full(len(pairs), value, np.float32) for value in (weight, known)))

    def __getitem__(self, which: Bools) -> "ComparedPairs":
        return ComparedPairs(self.pairs[which], self.evidence[which], self.weights[which], self.known[which])

    def __add__(self, other: "ComparedPairs") -> "ComparedPairs":
        weights, known = np.concatenate([(self.weights, self.known), (other.weights, other.known)], axis=1)
        return ComparedPairs(self.pairs + other.pairs, Evidence.stack([self.evidence, other.evidence]), weights, known)

    def telling(self, mixture: Mixture) -> "ComparedPairs":
        """Without the pairs that are plainly strangers, which teach nothing."""
        return self[related(mixture, self.evidence) | ~np.isnan(self.known)]


def related(mixture: Mixture, evidence: Evidence) -> Bools:
    return np.asarray(mixture.joint(evidence.levels, mixture.odds(evidence)).sum(axis=0) > STRANGERS)


def fit(layout: Layout, prior: Prior, compared: ComparedPairs, context: RivalContext | None = None) -> Mixture:
    """The candidates of the `context` are the first of the compared pairs."""
    mixture, known, weights = prior.mixture, compared.known, compared.weights
    levels, odds = compared.evidence.levels, mixture.odds(compared.evidence)
    for _ in range(ROUNDS):
        joint = mixture.joint(levels, odds)
        margins = mixture.margins(joint)
        if context:
            with_rivals = slice(len(context.rivals.candidates))
            margins[with_rivals] = context.settle(margins[with_rivals])
        same = np.where(np.isnan(known), probability(margins), known)
        members = mixture.posterior(joint, same * weights, (1 - same) * weights).astype(np.float32)
        mixture = _maximise(layout, prior, mixture, members, levels, odds)
    return mixture


def _maximise(
    layout: Layout, prior: Prior, mixture: Mixture, members: Floats, levels: NDArray[np.int8], odds: Floats
) -> Mixture:
    start, matching = prior.mixture, mixture.matching
    pull, present = [], []
    for level, odd, ratio in zip(levels, odds, mixture.ratios(levels, odds), strict=True):
        index = level.astype(np.intp)
        pull.append([np.bincount(index, row, MISSING + 1)[:MISSING] for row in members * odd / ratio])
        present.append(np.einsum("kp,p->k", members, (level != MISSING).astype(np.float32)))
    seen = np.einsum("kas,sal,akl->kasl", mixture.shares, mixture.level_shares, np.array(pull))
    belief = SHARES_PRIOR[0] + TINY_PRIOR * prior.belief, SHARES_PRIOR[1]
    present_pairs = np.array(present).T
    present_pairs[matching] -= np.clip(present_pairs - seen.sum(axis=(2, 3)), 0, FLUKES)[matching]
    shares = _shrunk(seen.sum(axis=3), present_pairs[..., None], start.shares, belief)
    shares[prior.fixed, SAME] = start.shares[prior.fixed, SAME]
    shares[0, :, SAME] = np.maximum(shares[0, :, SAME], prior.least_m)
    shares /= np.maximum(shares.sum(axis=2, keepdims=True) / 0.9999, 1)
    looks = np.stack([seen[matching, :, SAME].sum(axis=0), seen[~matching, :, SIMILAR].sum(axis=0)])
    looks[SAME, :, :FRAGMENT] = np.maximum(looks[SAME, :, :FRAGMENT] - FLUKES, 0)
    level_shares = start.level_shares.copy()
    level_shares[:NEAR] = _shrunk(looks, looks.sum(axis=2, keepdims=True), start.level_shares[:NEAR], LEVELS_PRIOR)
    for at in layout.of_kind(*NAME_KINDS):  # nor may names that are only alike become the usual way of agreeing
        level_shares[SAME, at, :FRAGMENT] = np.minimum(level_shares[SAME, at, :FRAGMENT], MOST_UNLIKE_NAMES)
    if not layout.people:  # nor may the next size up
        level_shares[SAME, start.unequal.any(axis=0)] = start.level_shares[SAME, start.unequal.any(axis=0)]
    if layout.thing_name is not None:
        _keep_names_apart(level_shares[:, layout.thing_name], start.level_shares[:, layout.thing_name])
    sizes = members.sum(axis=1, dtype=np.float64)
    if matching.sum() > 1:  # people who moved differ from the rest only in where they live
        tied = ~prior.fixed[1] & np.array([comparison.kind not in LOCAL_KINDS for comparison in layout.comparisons])
        shares[1, tied] = shares[0, tied]
    for at, other, most in prior.limits:
        sizes[at] = min(sizes[at], sizes[other] * most)
    weights = np.maximum(sizes / prior.pairs + prior.belief * start.weights, prior.least_weights)
    return replace(mixture, shares=shares, level_shares=level_shares, weights=weights)


def _shrunk(seen: Doubles, total: Doubles, expected: Doubles, belief: tuple[float, float]) -> Doubles:
    strength = belief[0] + belief[1] * total
    return (seen + strength * expected) / (total + strength)


def _keep_names_apart(level_shares: Doubles, expected: Doubles) -> None:
    """Nothing but its name may tell a duplicate from a variant, so neither class may drift into the other."""
    level_shares[SAME, :FRAGMENT] = np.minimum(level_shares[SAME, :FRAGMENT], expected[SAME, :FRAGMENT] * MOST_REPLACED)
    level_shares[SIMILAR, FRAGMENT:] = np.minimum(
        level_shares[SIMILAR, FRAGMENT:], expected[SIMILAR, FRAGMENT:] * MOST_INSIDE
    )
    level_shares[SIMILAR, TYPO:] = expected[SIMILAR, TYPO:]
    level_shares /= level_shares.sum(axis=1, keepdims=True)

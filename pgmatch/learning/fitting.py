"""Fitting the mixture to a table by expectation-maximisation.

The objective is the likelihood of all the table's pairs under the mixture, times Dirichlet priors on its shares. Pairs
that are not given are taken to be strangers, so a class's weight is its share of all pairs, and can be nil. No amount
of data makes the classes exactly right, so each prior's strength grows with its class, and is set anew in each round.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pgmatch.compare.evidence import Evidence
from pgmatch.compare.levels import FRAGMENT, MISSING
from pgmatch.compare.records import Doubles, Floats
from pgmatch.learning.compared import ComparedPairs
from pgmatch.learning.priors import BY_CHANCE, Prior
from pgmatch.model.fitted import probability
from pgmatch.model.mixture import NEAR, SAME, SIMILAR, Mixture
from pgmatch.model.rivals import RivalContext

TOLERANCE = 0.001  # fitting has converged when a round changes less than this share of the expected matches
MOST_ROUNDS = 40
# A prior counts as so many pairs, plus this share of those seen.
SHARES_PRIOR, LEVELS_PRIOR = (10, 0.1), (20, 0.3)
TINY_PRIOR = 300  # more in a tiny table, where one odd pair would otherwise vouch for itself
CHANCE_PRIOR = 300


@dataclass(frozen=True)
class _Counts:
    """The sufficient statistics: how many pairs are expected in each cell."""

    sizes: Doubles  # per class
    compared: Doubles  # class by comparison: those with both values
    states: Doubles  # class by comparison by state by level


def with_chance(prior: Prior, strangers: Evidence) -> Prior:
    """Learn from random pairs how often each level arises by chance."""
    seen = np.array([np.bincount(levels, minlength=MISSING + 1)[:MISSING] for levels in strangers.levels])
    seen = seen + CHANCE_PRIOR * BY_CHANCE
    chance = np.pad(-np.log(seen / seen.sum(axis=1, keepdims=True)), ((0, 0), (0, 1)))
    return replace(prior, mixture=replace(prior.mixture, chance=chance))


def fit(
    prior: Prior, compared: ComparedPairs, context: RivalContext | None = None, decoys: ComparedPairs | None = None
) -> Mixture:
    """The candidates of the `context` are the compared pairs.

    `decoys` are pairs within one source, weighted to stand for as many as there are across sources. They are a second
    sample of the non-matching classes. Any duplicates among them have a weight of their own, and teach nothing.
    """
    mixture, sample = prior.mixture, compared if decoys is None else compared + decoys
    levels, odds = sample.evidence.levels, mixture.odds(sample.evidence)
    is_decoy = np.arange(len(sample.pairs)) >= len(compared.pairs)
    times_sampled = np.where(mixture.matching | (decoys is None), 1, 2)
    decoy_log_odds, before = 0.0, np.full(len(is_decoy), np.inf)
    for _ in range(MOST_ROUNDS):
        joint = mixture.joint(levels, odds)
        margins = mixture.margins(joint)
        if context:
            margins[~is_decoy] = context.settle(margins[~is_decoy])
        margins[is_decoy] += decoy_log_odds
        same = sample.weights * np.where(np.isnan(sample.known), probability(margins), sample.known)
        if len(same) and np.abs(same - before).sum() < TOLERANCE * (same.sum() + 1):
            break
        before, decoy_log_odds = same, np.log((same[is_decoy].sum() + 1) / (same[~is_decoy].sum() + 1))
        members = mixture.posterior(joint, same * ~is_decoy, sample.weights - same).astype(np.float32)
        counts = _e_step(mixture, members, levels, odds)
        mixture = _m_step(prior, replace(counts, sizes=counts.sizes / times_sampled))
    return mixture


def _e_step(mixture: Mixture, members: Floats, levels: NDArray[np.int8], odds: Floats) -> _Counts:
    """`members` is class by pair: the posterior weight of that class."""
    by_level, compared = [], []
    for level, odd, ratio in zip(levels, odds, mixture.ratios(levels, odds), strict=True):
        index = level.astype(np.intp)
        by_level.append([np.bincount(index, row, MISSING + 1)[:MISSING] for row in members * odd / ratio])
        compared.append(np.einsum("kp,p->k", members, (level != MISSING).astype(np.float32)))
    states = np.einsum("kas,sal,akl->kasl", mixture.shares, mixture.level_shares, np.array(by_level))
    return _Counts(members.sum(axis=1, dtype=np.float64), np.array(compared, np.float64).T, states)


def _m_step(prior: Prior, counts: _Counts) -> Mixture:
    return replace(
        prior.mixture,
        weights=_class_weights(prior, counts),
        shares=_state_shares(prior, counts),
        level_shares=_level_shares(prior, counts),
    )


def _class_weights(prior: Prior, counts: _Counts) -> Doubles:
    sizes = np.maximum(counts.sizes, prior.least_shares * counts.sizes[0])
    for at, other, most in prior.limits:
        sizes[at] = min(sizes[at], sizes[other] * most)
    return np.asarray(np.maximum(sizes / prior.pairs + prior.belief * prior.mixture.weights, prior.least_weights))


def _state_shares(prior: Prior, counts: _Counts) -> Doubles:
    start, matching = prior.mixture.shares, prior.mixture.matching
    seen, compared = counts.states.sum(axis=3), counts.compared[..., None].copy()
    # One match that disagrees is left out, or it would be its own proof that matches do.
    compared[matching] -= np.clip(compared - seen.sum(axis=2, keepdims=True), 0, 1)[matching]
    tied = prior.tied[..., None]
    seen, compared = (np.where(tied, (each * tied).sum(axis=0), each) for each in (seen, compared))
    shares = _posterior_mean(seen, compared, start, (SHARES_PRIOR[0] + TINY_PRIOR * prior.belief, SHARES_PRIOR[1]))
    shares[prior.fixed, SAME] = start[prior.fixed, SAME]
    return np.asarray(shares / np.maximum(shares.sum(axis=2, keepdims=True) / 0.9999, 1))


def _level_shares(prior: Prior, counts: _Counts) -> Doubles:
    """Matches show what the same value looks like, and the other classes what a similar one does."""
    start, matching = prior.mixture.level_shares, prior.mixture.matching
    seen = np.stack([counts.states[matching, :, SAME].sum(axis=0), counts.states[~matching, :, SIMILAR].sum(axis=0)])
    seen[SAME, :, :FRAGMENT] = np.maximum(seen[SAME, :, :FRAGMENT] - 1, 0)  # one left out, as above
    learnt = _posterior_mean(seen, seen.sum(axis=2, keepdims=True), start[:NEAR], LEVELS_PRIOR)
    shares = np.concatenate([np.where(prior.fixed_levels, start[:NEAR], learnt), start[NEAR:]])
    return np.asarray(shares / shares.sum(axis=2, keepdims=True))


def _posterior_mean(seen: Doubles, total: Doubles, expected: Doubles, belief: tuple[float, float]) -> Doubles:
    strength = belief[0] + belief[1] * total
    return (seen + strength * expected) / (total + strength)

"""Counting chance from the table: how many of a link's best candidates are only look-alikes.

A record's best candidate in the reference source is a target. The best candidate that a record of the reference has
in the reference itself is a decoy: it was found and compared in the same way, but is seldom the same entity. Targets
in excess of decoys are partners. This is the target-decoy estimate of false discoveries.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit, logit

from pgmatch.compare.levels import EXACT
from pgmatch.compare.records import Doubles, Floats, Ints
from pgmatch.learning.compared import ComparedPairs
from pgmatch.model.mixture import Mixture
from pgmatch.model.rivals import FLOOR, HOPELESS, LEAD_NATS, MOST_LEAD, PartnerOdds, Rivals, claims

# The mean and the standard deviation of each parameter's Gaussian prior, and its bounds.
SLOPE = (0.6, 0.2, 0.4, 2)
# What a claim of 0 adds to the log-odds that a record has a partner at all. It cannot be little where each source has
# its own way of writing, since decoys then look better than real partners. Exact copies across them show one way.
EVIDENCE = (1, 1.5, 1, 9)
LEEWAY = 8  # by which its lower bound falls, if all matches are exact copies
LOG_DUPLICATES = (-6, 3, -15, 0)  # the odds of a partner within the reference, beside those of one from outside it
LEAST_SHIFT = -2  # where no record has a partner, this takes back what a candidate gains by being far ahead
PLAIN = LEAD_NATS * MOST_LEAD  # a claim above this is a match even without its lead
IMAGINED_LONERS = 5  # records without a partner


def best_claims(sources: Ints, compared: ComparedPairs, mixture: Mixture) -> Floats:
    """Record by source: the claim of its best candidate there."""
    rivals, closeness = Rivals(sources, compared.pairs), compared.evidence.closeness
    leads = closeness - rivals.best_other(rivals.podium(closeness, FLOOR), compared.pairs, closeness)
    best = rivals.podium(claims(mixture(compared.evidence), leads), HOPELESS, places=1)
    return best.reshape(len(sources), rivals.width)


def share_of_copies(compared: ComparedPairs, mixture: Mixture) -> float:
    """How many of the matches are equal in every value that both records have."""
    levels = compared.evidence.levels[:, compared.matching(mixture, 0)]
    return float((levels >= EXACT).all(axis=0).sum() / max(levels.shape[1], 1))


def serves_as_reference(
    source: int, sizes: Doubles, duplicate_free: frozenset[int], targets: Floats, decoys: Floats
) -> bool:
    """Whether the decoys of this source can tell which of the other records have a partner in it.

    In a source that is full of duplicates, they are partners themselves. And in a short list, nearly every record of
    a long one has only strangers, so a slight difference between those and the decoys would pass for many partners.
    """
    if source not in duplicate_free and np.mean(decoys > PLAIN) > np.mean(targets > PLAIN) / 2:
        return False
    return duplicate_free == {source} or bool(sizes[source] > sizes.max() / 2)


def fit_partner_odds(
    targets: Floats, decoys: Floats, reference: int, copied: float
) -> tuple[PartnerOdds | None, float]:
    """The odds that a best candidate is a partner, and the share of records that have one.

    Targets without a partner are spread as the decoys are. So at any claim, targets outnumber decoys by the share
    without a partner times one plus the odds of a partner. This maximises the posterior of which claims are targets.
    """
    if not len(targets) or not len(decoys):
        return None, 0.0
    best = np.concatenate([targets, decoys]).astype(np.float64)
    signs = np.repeat([1, -1], [len(targets), len(decoys)])
    means, deviations, lowest, highest = np.array([SLOPE, EVIDENCE, LOG_DUPLICATES]).T
    lowest[1] -= LEEWAY * copied**2  # a few copies arise by chance

    def odds_of(parameters: Doubles) -> PartnerOdds:
        slope, evidence, _, covered = parameters.tolist()
        return PartnerOdds(reference, slope, max(covered + evidence, LEAST_SHIFT))

    def loss(parameters: Doubles) -> float:
        partner, log_duplicates, log_loners = odds_of(parameters)(best), parameters[2], log_expit(-parameters[3])
        ratio = log_loners + np.logaddexp(0, partner) - np.logaddexp(0, partner + log_duplicates)
        likelihood = log_expit(signs * (ratio + np.log(len(targets) / len(decoys)))).sum()
        prior = IMAGINED_LONERS * log_loners - np.square((parameters[:-1] - means) / deviations).sum() / 2
        return float(-likelihood - prior)

    # Where the reference has many near copies, decoys outdo partners. But what matches without its lead has a partner.
    plain_partners = np.mean(targets > PLAIN)
    bounds = [*zip(lowest, highest, strict=True), (np.clip(logit(plain_partners), -9, 0), 9)]
    fitted = minimize(loss, [*means, 0], method="L-BFGS-B", bounds=bounds).x
    return odds_of(fitted), float(expit(fitted[3]))

"""Training a model, with or without labels: fit the mixture, calibrate it on the labels, then boost."""

from dataclasses import replace

import numpy as np
import xgboost

from pgmatch.learning import boosting, fitting, priors, sampling, sources
from pgmatch.learning.sampling import Sample
from pgmatch.learning.summary import summarise
from pgmatch.matching.evidence import Comparer
from pgmatch.matching.layout import Layout
from pgmatch.matching.linkage import Constraints, components, link
from pgmatch.matching.model import Calibration, Model, Rules, Scorer, probability
from pgmatch.matching.profiles import Profiles
from pgmatch.matching.records import Field, Labels, Pairs, Records
from pgmatch.matching.rivals import Contest, Rivals

LAYOUT_RECORDS = 20_000
RANDOM_PAIRS = 10_000
INNER_PAIRS, MOST_INNER_WEIGHT = 20_000, 20
CONFIDENT = 2  # log-odds
GUESSES = 10_000
DOUBTFUL = (0.1, 0.9)


def train(
    records: Records,
    fields: list[Field],
    candidates: Pairs,
    labels: Labels,
    rules: Rules,
    population: Records | None = None,
) -> Model:
    """The same input always gives the same model. Labels need not be candidates, and may contradict each other."""
    rng = np.random.default_rng(0)
    layout = Layout.infer(fields, sampling.some_records(records, LAYOUT_RECORDS, rng).values)
    contested = rules.context and (rules.across_only or bool(rules.duplicate_free or rules.known_free))
    sample = Sample.of(records, candidates, labels, rules.across_only or contested, rng)
    profiles = Profiles(layout, sample.records)
    counted = profiles
    if population is not None or sample.records is not records:
        counted = Profiles(layout, sampling.some_records(population or records, sampling.MOST_RECORDS, rng))
    counts = counted.count(sampling.copies(counted.records))
    comparer = Comparer(profiles, counts)

    sizes = sampling.source_sizes(records, population)
    possible = (sizes.sum() ** 2 - (np.square(sizes).sum() if rules.across_only else sizes.sum())) / 2
    strangers = sampling.random_pairs(sample.records.sources, rules.across_only, RANDOM_PAIRS, rng)
    prior = fitting.with_chance(priors.prior(layout, int(sizes.sum()), possible), comparer(strangers))

    labelled = sample.labels
    pairs = sample.candidates[~sample.candidates.among(labelled.pairs)] + labelled.pairs
    guessed = len(pairs) - len(labelled.same)
    weights = np.concatenate([np.full(guessed, sample.weight), np.full(len(labelled.same), 1)])
    known = np.concatenate([np.full(guessed, np.nan), labelled.same])
    evidence = comparer(pairs)
    free, coverage = (rules.duplicate_free or frozenset()) | rules.known_free, None
    if rules.across_only or contested:
        rivals = Rivals(sample.records.sources, pairs)
        smallest = int(np.where(sizes > 0, sizes, np.inf).argmin())
        covered = 0.0
        if rules.across_only and not layout.people:
            covered = sources.coverage(rivals, evidence.closeness, sample.complete, smallest)
        if rules.duplicate_free is None and rules.across_only:
            contest = Contest(rivals, evidence.closeness, frozenset(), covered)
            margins = fitting.fit(layout, prior, evidence, weights, known, contest.settle)(evidence)
            same = labelled.pairs[labelled.same]
            free |= sources.duplicate_free(rivals, evidence.closeness, margins, covered, sample.complete, same)
        contest = Contest(rivals, evidence.closeness, free, covered)
        mixture = fitting.fit(layout, prior, evidence, weights, known, contest.settle)
        coverage = covered if contested else None
    else:
        mixture = fitting.fit(layout, prior, evidence, weights, known)
        groups = components(
            len(sample.records), pairs[np.where(np.isnan(known), mixture(evidence) > CONFIDENT, known) > 0]
        )
        inner, weight = sampling.pairs_within(groups, INNER_PAIRS, rng)
        inner = inner[~inner.among(pairs)]
        if sample.weight < 2 and len(inner) > len(pairs) / 50:
            counts = profiles.count(groups)
            comparer = Comparer(profiles, counts)
            weights = np.concatenate([weights, np.full(len(inner), min(weight, MOST_INNER_WEIGHT))])
            known = np.concatenate([known, np.full(len(inner), np.nan)])
            pairs = pairs + inner
            evidence = comparer(pairs)
            mixture = fitting.fit(layout, prior, evidence, weights, known)

    model = Model(layout, counts, mixture, free, coverage, Calibration(), xgboost.Booster(), {})
    scorer = Scorer(model, comparer, sample.context)
    taught = scorer.features(labelled.pairs)
    calibration = boosting.calibrate(taught.margins, taught.values[:, 0], labelled.same)
    plain = mixture(evidence)
    hopeful = np.flatnonzero((plain >= calibration.floor) & np.isnan(known))
    hopeful = np.sort(rng.permutation(hopeful)[:GUESSES])
    examples = scorer.features(pairs[hopeful] + labelled.pairs)
    base = calibration(examples.margins)
    guesses = probability(base[: len(hopeful)])
    if 0:

        def quick(p):
            e = comparer(p)
            z = mixture(e)
            return probability(
                calibration(z if scorer.contest is None else scorer.contest.standing(p, e.closeness, z).margins)
            )

        d = pairs.distinct()
        g = link(
            len(sample.records),
            d,
            quick(d),
            0.5,
            Constraints(labelled, sample.records.sources, free, rules.across_only),
            quick,
        ).groups
        guesses = guesses * (1 - 0) + 0 * (g[pairs[hopeful].left] == g[pairs[hopeful].right])
    gw = 300 / max(len(hopeful), 1)
    booster = boosting.boost(
        examples,
        base,
        np.concatenate([guesses, labelled.same]),
        np.concatenate([np.full(len(hopeful), min(gw, 1)), np.ones(len(labelled.same))]),
        len(labelled.same),
    )
    scorer.model = model = replace(model, calibration=calibration, booster=booster)
    scores = probability(calibration(plain if coverage is None else contest.settle(plain)))
    kept = plain >= calibration.floor
    return replace(model, summary=summarise(scorer, sample, pairs[kept], scores[kept], len(labels.same)))

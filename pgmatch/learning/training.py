"""Training a model, with or without labels: fit the mixture, calibrate it on the labels, then boost."""

from dataclasses import replace

import numpy as np
import xgboost

from pgmatch.cluster.linkage import Constraints, components, link
from pgmatch.compare.evidence import Comparer
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Field, Floats, Ints, Labels, Pairs, Records
from pgmatch.learning import boosting, expectations, fitting, priors, sampling, sources, variants
from pgmatch.learning.describing import describe
from pgmatch.learning.fitting import ComparedPairs
from pgmatch.learning.summary import summarise
from pgmatch.model.fitted import Calibration, Model, Rules, Scorer, probability
from pgmatch.model.mixture import Mixture
from pgmatch.model.rivals import RivalContext, Rivals

LAYOUT_RECORDS = 20_000
RANDOM_PAIRS = 10_000
INNER_PAIRS, MOST_INNER_WEIGHT = 15_000, 20
CONFIDENT = 2  # log-odds


def train(
    records: Records,
    fields: list[Field],
    candidates: Pairs,
    labels: Labels,
    rules: Rules,
    population: Records | None = None,
    same_source: sources.SameSourcePairs | None = None,
) -> Model:
    """The same input always gives the same model. Labels need not be candidates, and may contradict each other.

    Where `records` hold only part of a source, `population` is a uniform sample of all records. A link needs
    `same_source` pairs to tell how far its sources overlap.
    """
    training = _Training(records, fields, candidates, labels, rules, population)
    return training.finish(training.fit_rivals(same_source) if training.has_rivals else training.fit_groups())


class _Training:
    def __init__(
        self,
        records: Records,
        fields: list[Field],
        candidates: Pairs,
        labels: Labels,
        rules: Rules,
        population: Records | None,
    ) -> None:
        self.rules, self.rng = rules, np.random.default_rng(0)
        self.free = (rules.duplicate_free or frozenset()) | rules.known_free
        self.has_rivals = rules.across_only or bool(self.free)
        self.layout = describe(fields, sampling.some_records(records, LAYOUT_RECORDS, self.rng))
        self.sample = sample = sampling.Sample.of(records, candidates, labels, self.has_rivals, self.rng)
        profiles = counted = Profiles(self.layout, sample.records)
        if population or sample.records is not records:
            everyone = sampling.some_records(population or records, sampling.MOST_RECORDS, self.rng)
            counted = Profiles(self.layout, everyone)
        self.counts = counted.count(sampling.copies(counted.records))
        self.comparer = Comparer(profiles, self.counts)
        self.sizes = sizes = sampling.source_sizes(records, population)
        possible = (sizes.sum() ** 2 - (np.square(sizes).sum() if rules.across_only else sizes.sum())) / 2
        strangers = sampling.random_pairs(sample.records.sources, rules.across_only, RANDOM_PAIRS, self.rng)
        unlabelled = sample.candidates[~sample.candidates.among(sample.labels.pairs)]
        self.compared = ComparedPairs.of(self.comparer, unlabelled, sample.weight) + ComparedPairs.of(
            self.comparer, sample.labels.pairs, 1, sample.labels.same
        )
        self.defining = variants.defining(self.layout, sample.records, self.compared)
        prior = priors.prior(self.layout, int(sizes.sum()), possible, self.defining)
        self.prior = fitting.with_chance(prior, self.comparer(strangers))

    def fit_groups(self) -> Model:
        """Fit to records that may have any number of duplicates."""
        compared, sample = self.compared, self.sample
        mixture = fitting.fit(self.layout, self.prior, compared.telling(self.prior.mixture))
        sure = np.where(np.isnan(compared.known), mixture(compared.evidence) > CONFIDENT, compared.known == 1)
        groups = components(len(sample.records), compared.pairs[sure])
        inner, weight = sampling.pairs_within(groups, INNER_PAIRS, self.rng)
        inner = inner[~inner.among(compared.pairs)]
        if sample.weight < 2 and len(inner) > len(compared.pairs) / 10:
            # A large entity's candidates are only its most alike pairs, and its own words look common.
            self.counts = self.comparer.profiles.count(groups)
            self.comparer = Comparer(self.comparer.profiles, self.counts)
            compared = replace(compared, evidence=self.comparer(compared.pairs))
            self.compared = compared + ComparedPairs.of(self.comparer, inner, min(weight, MOST_INNER_WEIGHT))
            mixture = fitting.fit(self.layout, self.prior, self.compared.telling(mixture))
        return Model(self.layout, self.counts, mixture, self.free, None, Calibration(), xgboost.Booster(), {})

    def fit_rivals(self, same_source: sources.SameSourcePairs | None) -> Model:
        """Fit to records that compete for partners in another source."""
        rules, sample, free = self.rules, self.sample, self.free
        compared = widened = self.compared.telling(self.prior.mixture)
        covered = 0.0
        if same_source and not self.layout.people:  # a person's best candidate may well be a relative
            covered, relatives = self._learn_from(same_source)
            widened += relatives
        rivals, closeness = Rivals(sample.records.sources, compared.pairs), compared.evidence.closeness

        def fit(duplicate_free: frozenset[int]) -> Mixture:
            return fitting.fit(
                self.layout, self.prior, widened, RivalContext(rivals, closeness, duplicate_free, covered)
            )

        inferred = rules.duplicate_free is None and rules.across_only
        assumed = frozenset(np.flatnonzero(self.sizes).tolist()) if inferred else free
        mixture = fit(assumed)
        if inferred:
            same, margins = sample.labels.pairs[sample.labels.same], mixture(compared.evidence)
            free |= sources.duplicate_free(rivals, closeness, margins, covered, sample.complete, same, self.sizes)
        if free != assumed:
            mixture = fit(free)
        coverage = covered if rules.context else None
        return Model(self.layout, self.counts, mixture, free, coverage, Calibration(), xgboost.Booster(), {})

    def _learn_from(self, same_source: sources.SameSourcePairs) -> tuple[float, ComparedPairs]:
        """The share of the smallest source that has a partner, and the same-source pairs that look like no matches."""
        sample, start = self.sample, self.prior.mixture
        own = same_source.compared(Comparer(Profiles(self.layout, same_source.records), self.counts), self.sizes)
        asked = sample.complete & (sample.records.sources == np.where(self.sizes > 0, self.sizes, np.inf).argmin())
        everyone, by_chance = (
            Rivals(sample.records.sources, self.compared.pairs),
            same_source.ahead(own.evidence.closeness),
        )
        covered = sources.coverage(everyone, self.compared.evidence.closeness, asked, by_chance)
        return covered, own[fitting.related(start, own.evidence) & (start(own.evidence) < 0)]

    def finish(self, model: Model) -> Model:
        sample, labels = self.sample, self.sample.labels
        unlabelled = self.compared[np.isnan(self.compared.known)]
        plain, closeness = model.mixture(unlabelled.evidence), unlabelled.evidence.closeness
        # Rivals that are neither close nor likely change no score, and would be compared again for nothing.
        weak = unlabelled.pairs[(plain < 3 * Calibration().floor) & (closeness < 0.3)]
        scorer = Scorer(model, self.comparer, sample.context[~sample.context.among(weak)])

        def score(pairs: Pairs) -> Floats:
            return probability(scorer.model.calibration(scorer.margins(pairs)[0]))

        def entities(answers: Labels) -> tuple[Pairs, Floats, Ints]:
            hopeful = unlabelled.pairs[plain >= scorer.model.calibration.floor].distinct()
            rules = Constraints(answers, sample.records.sources, model.duplicate_free, self.rules.across_only)
            scores = score(hopeful)
            return hopeful, scores, link(len(sample.records), hopeful, scores, model.threshold, rules, score).groups

        offsets = np.zeros(len(labels.same), np.float32)
        if boosting.two_sided(labels.same):
            if not self.has_rivals:  # among rivals, a pair's score has its context in it
                offsets = expectations.offsets(labels.pairs, entities(Labels.none())[2], score, self.rng)
            calibration = boosting.calibrate(*scorer.margins(labels.pairs), offsets, labels.same)
            scorer.model = replace(model, calibration=calibration, taught=True)
        hopeful, scores, groups = entities(labels)
        guesses = Labels(hopeful, groups[hopeful.left] == groups[hopeful.right])[self.rng.permutation(len(hopeful))]
        scorer.model = boosting.boost(scorer, guesses, labels, offsets)
        return replace(scorer.model, summary=summarise(scorer, sample, hopeful, scores, groups, self.defining))

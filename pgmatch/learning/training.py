"""Training a model, with or without labels: fit the mixture, calibrate it on the labels, then boost.

If the first fit shows that some columns are noise or are worded in two ways, the mixture is fitted again.
"""

from dataclasses import replace

import numpy as np
import xgboost

from pgmatch.cluster.linkage import Constraints, components, link
from pgmatch.compare.evidence import Comparer
from pgmatch.compare.frequencies import Lookup, TermFrequencies
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Field, Floats, Ints, Labels, Pairs, Records
from pgmatch.learning import anchors, boosting, columns, expectations, fitting, priors, sampling, sources, variants
from pgmatch.learning.compared import ComparedPairs
from pgmatch.learning.decoys import best_claims, fit_partner_odds, serves_as_reference, share_of_copies
from pgmatch.learning.describing import describe
from pgmatch.learning.summary import summarise
from pgmatch.model.fitted import Calibration, Model, Rules, Scorer, probability
from pgmatch.model.mixture import Mixture
from pgmatch.model.rivals import PartnerOdds, RivalContext, Rivals

LAYOUT_RECORDS = 20_000
RANDOM_PAIRS = 10_000
INNER_PAIRS, MOST_INNER_WEIGHT = 15_000, 20
ENOUGH_MATCHES = 0.1  # of the most that there could be, if no record had two
CONFIDENT = 2  # log-odds


def train(
    records: Records,
    fields: list[Field],
    candidates: Pairs,
    labels: Labels,
    rules: Rules,
    population: Records | None = None,
    same_source: sources.SameSourcePairs | None = None,
    excerpt: sampling.Excerpt | None = None,
) -> Model:
    """The same input always gives the same model. Labels need not be candidates, and may contradict each other.

    Where `records` hold only part of a source, `population` is a uniform sample of all records. A link needs
    `same_source` pairs to tell how far its sources overlap.
    """
    training = _Training(records, fields, candidates, labels, rules, population, same_source, excerpt)
    model = training.fit()
    if training.learn_columns(model):
        model = training.fit()
    return training.finish(model)


class _Training:
    def __init__(
        self,
        records: Records,
        fields: list[Field],
        candidates: Pairs,
        labels: Labels,
        rules: Rules,
        population: Records | None,
        same_source: sources.SameSourcePairs | None,
        excerpt: sampling.Excerpt | None,
    ) -> None:
        self.rules, self.same_source, self.rng = rules, same_source, np.random.default_rng(0)
        self.free = (rules.duplicate_free or frozenset()) | rules.known_free
        self.has_rivals = rules.across_only or bool(self.free)
        typical = population if excerpt and population else records
        self.layout = describe(fields, sampling.some_records(typical, LAYOUT_RECORDS, self.rng))
        if excerpt:
            sample = excerpt.sample(records, candidates, labels)
        else:
            sample = sampling.Sample.of(records, candidates, labels, self.has_rivals, self.rng)
        self.sample = sample
        self.counted = sample.records
        if population or sample.records is not records:
            self.counted = sampling.some_records(population or records, sampling.MOST_RECORDS, self.rng)
        self.sizes = excerpt.sizes if excerpt else sampling.source_sizes(records, population)
        self.strangers = sampling.random_pairs(sample.records.sources, rules.across_only, RANDOM_PAIRS, self.rng)
        self.wordings = Lookup()
        self._compare()

    def _compare(self) -> None:
        """Count the table's words and values, compare the sample, and set the prior."""
        sample, sizes = self.sample, self.sizes
        profiles = Profiles(self.layout, sample.records)
        counted = profiles if self.counted is sample.records else Profiles(self.layout, self.counted)
        self._use_counts(profiles, counted.count(sampling.copies(self.counted)))
        unlabelled = sample.candidates[~sample.candidates.among(sample.labels.pairs)]
        labelled = ComparedPairs.of(self.comparer, sample.labels.pairs, 1, sample.labels.same)
        self.compared = ComparedPairs.of(self.comparer, unlabelled, sample.weight) + labelled
        self.defining = variants.defining(self.layout, sample.records, self.compared)
        possible = (sizes.sum() ** 2 - (np.square(sizes).sum() if self.rules.across_only else sizes.sum())) / 2
        prior = priors.prior(self.layout, int(sizes.sum()), possible, self.defining)
        self.by_chance = self.comparer(self.strangers)
        self.prior = fitting.with_chance(prior, self.by_chance)

    def _use_counts(self, profiles: Profiles, counts: TermFrequencies) -> None:
        self.counts = replace(counts, wordings=self.wordings)
        self.comparer = Comparer(profiles, self.counts)

    def fit(self) -> Model:
        return self._fit_rivals() if self.has_rivals else self._fit_groups()

    def learn_columns(self, model: Model) -> bool:
        """Learn from the model's sure matches which columns are worded in two ways, and which are noise.

        If any are, everything is compared anew. Birth dates and the fields that make variants are never noise.
        """
        matches, profiles = self.compared[self.compared.matching(model.mixture, CONFIDENT)], self.comparer.profiles
        anchored = matches.evidence[model.mixture.anchored(matches.evidence.levels)]
        values = self.sample.records.values
        kept = self.defining + [at for at in self.layout.of_kind("date") if variants.are_births(values[:, at])]
        if (unmasked := self._matches_without_suspects(kept)) is not None:
            matches, anchored = unmasked, unmasked.evidence
        self.wordings = columns.wordings(profiles, matches.pairs, matches.evidence)
        noise = [at for at in columns.noise(self.layout, anchored, self.by_chance) if at not in kept]
        self.layout = replace(self.layout, noise=tuple(at for at in noise if not self.wordings.has_space(at)))
        if changed := bool(self.layout.noise or len(self.wordings.keys)):
            self._compare()
        return changed

    def _matches_without_suspects(self, kept: list[int]) -> ComparedPairs | None:
        """Enough columns of noise outvote the others, and leave no sure matches that could show them up.

        So the mixture is also fitted without the columns that may be noise. Its matches count only if they are many:
        in a table with few duplicates, the columns that tell things apart look like noise too.
        """
        sizes, compared = self.sizes, self.compared
        most_matches = sizes.sum() - sizes.max() if self.rules.across_only else sizes.sum() / 2
        enough = ENOUGH_MATCHES * most_matches
        suspects = columns.suspects(self.layout, compared, self.by_chance, enough)
        if not (suspects := [at for at in suspects if at not in kept]):
            return None
        masked = compared.without(suspects)
        telling = masked.telling(self.prior.mixture)
        mixture = fitting.fit(self.prior, telling)
        if not self.has_rivals:
            mixture = anchors.bounded(mixture, telling, sizes.sum())
        matches = compared[masked.matching(mixture, 0)]
        return matches if matches.weights.sum() >= enough else None

    def _fit_groups(self) -> Model:
        """Fit to records that may have any number of duplicates."""

        def fit(start: Mixture) -> Mixture:
            telling = self.compared.telling(start)
            return anchors.bounded(fitting.fit(self.prior, telling), telling, self.sizes.sum())

        compared, sample = self.compared, self.sample
        mixture = fit(self.prior.mixture)
        groups = components(len(sample.records), compared.pairs[compared.matching(mixture, CONFIDENT)])
        inner, weight = sampling.pairs_within(groups, INNER_PAIRS, self.rng)
        inner = inner[~inner.among(compared.pairs)]
        if sample.weight < 2 and len(inner) > len(compared.pairs) / 10:
            # A large entity's candidates are only its most alike pairs, and its own words look common.
            self._use_counts(self.comparer.profiles, self.comparer.profiles.count(groups))
            compared = replace(compared, evidence=self.comparer(compared.pairs))
            self.compared = compared + ComparedPairs.of(self.comparer, inner, min(weight, MOST_INNER_WEIGHT))
            mixture = fit(mixture)
        return Model(self.layout, self.counts, mixture, self.free, None, Calibration(), xgboost.Booster(), {})

    def _fit_rivals(self) -> Model:
        """Fit to records that compete for partners in another source."""
        rules, sample, free, start = self.rules, self.sample, self.free, self.prior.mixture
        compared, decoys = self.compared.telling(start), None
        if own := self.same_source:
            comparer = Comparer(Profiles(self.layout, own.records), self.counts)
            decoys = own.decoys(comparer, self.sizes, self.comparer.profiles, self.rng)
        telling_decoys = decoys and decoys.telling(start)
        rivals, closeness = Rivals(sample.records.sources, compared.pairs), compared.evidence.closeness

        def fit(duplicate_free: frozenset[int]) -> Mixture:
            return fitting.fit(self.prior, compared, RivalContext(rivals, closeness, duplicate_free), telling_decoys)

        inferred = rules.duplicate_free is None and rules.across_only
        assumed = frozenset(np.flatnonzero(self.sizes).tolist()) if inferred else free
        mixture = fit(assumed)
        if inferred:
            same, margins = sample.labels.pairs[sample.labels.same], mixture(compared.evidence)
            free |= sources.duplicate_free(rivals, closeness, margins, sample.complete, same, self.sizes)
        if free != assumed:
            mixture = fit(free)
        partner_odds, covered = self._partner_odds(mixture, decoys, free)
        if self.layout.people and self.layout.of_kind("address", "postcode", "phone"):
            partner_odds = ()  # a relative stands out as a partner does, and a list of one per household has no decoys
        coverage = covered if rules.context else None
        model = Model(self.layout, self.counts, mixture, free, coverage, Calibration(), xgboost.Booster(), {})
        return replace(model, partner_odds=partner_odds)

    def _partner_odds(
        self, mixture: Mixture, decoys: ComparedPairs | None, free: frozenset[int]
    ) -> tuple[tuple[PartnerOdds, ...], float]:
        """The odds of a partner in each source, and the share of records that have one in the best covered."""
        if (own := self.same_source) is None or decoys is None:
            return (), 0.0
        records, complete = self.sample.records, self.sample.complete
        targets, decoy_claims = (
            best_claims(records.sources, self.compared, mixture),
            best_claims(own.records.sources, decoys, mixture),
        )
        partner_odds, coverage, copied = [], 0.0, share_of_copies(self.compared, mixture)
        for source in np.intersect1d(records.sources, own.records.sources).tolist():
            into = targets[complete & (records.sources != source), source]
            within = decoy_claims[own.asked & (own.records.sources == source), source]
            odds, covered = fit_partner_odds(into, within, source, copied)
            coverage = max(coverage, covered)
            if odds and serves_as_reference(source, self.sizes, free, into, within):
                partner_odds.append(odds)
        return tuple(partner_odds), coverage

    def finish(self, model: Model) -> Model:
        sample, labels = self.sample, self.sample.labels
        unlabelled = self.compared[np.isnan(self.compared.known)]
        plain, closeness = model.mixture(unlabelled.evidence), unlabelled.evidence.closeness
        # Rivals that are neither close nor likely change no score, and would be compared again for nothing.
        telling = (plain >= 3 * Calibration().floor) | (closeness >= 0.3)
        weak = unlabelled.pairs[~telling]
        scorer = Scorer(model, self.comparer, sample.context[~sample.context.among(weak)])

        if scorer.context:
            plain[telling] = np.maximum(*scorer.margins(unlabelled.pairs[telling]))

        def score(pairs: Pairs) -> Floats:
            return probability(scorer.model.calibration(scorer.margins(pairs)[0]))

        def entities(answers: Labels) -> tuple[Pairs, Floats, Ints]:
            hopeful = unlabelled.pairs[plain >= scorer.model.calibration.floor].distinct()
            rules = Constraints(answers, sample.records.sources, model.duplicate_free, self.rules.across_only)
            scores = score(hopeful)
            return hopeful, scores, link(len(sample.records), hopeful, scores, model.threshold, rules, score).groups

        offsets = np.zeros(len(labels.same), np.float32)
        if boosting.moves_the_line(scorer.margins(labels.pairs)[0], labels.same):
            untaught = entities(Labels.none())
            if self.has_rivals:
                free = model.duplicate_free
                offsets = expectations.offsets_among_rivals(labels.pairs, *untaught, sample.records.sources, free)
            else:
                offsets = expectations.offsets(labels.pairs, untaught[2], score, self.rng)
            calibration = boosting.calibrate(*scorer.margins(labels.pairs), offsets, labels.same)
            scorer.model = replace(model, calibration=calibration, taught=boosting.two_sided(labels.same))
        hopeful, scores, groups = entities(labels)
        scorer.model = boosting.boost(scorer, hopeful[self.rng.permutation(len(hopeful))], groups, labels, offsets)
        held_back = anchors.held_back(model.mixture, unlabelled)
        summary = summarise(scorer, sample, hopeful, scores, groups, self.defining, held_back)
        return replace(scorer.model, summary=summary)

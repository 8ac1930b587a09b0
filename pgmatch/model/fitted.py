"""A trained model, with everything table-wide frozen in it, and the scoring of pairs with it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pgmatch.compare.comparisons import Layout
from pgmatch.compare.evidence import Comparer, Evidence
from pgmatch.compare.frequencies import Lookup, TermFrequencies
from pgmatch.compare.overlap import Overlap
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Bools, Field, Floats, Pairs, Records
from pgmatch.compare.similarities import MENU, measure
from pgmatch.errors import PgmatchError
from pgmatch.libraries import IMPORTING
from pgmatch.model.features import RECORD, RISING, Feature, basic_features, context_features, detailed_features
from pgmatch.model.mixture import Mixture
from pgmatch.model.rivals import PartnerOdds, RivalContext, Rivals

if TYPE_CHECKING:
    import xgboost

SURE = 10  # log-odds beyond this are flattened, so that labels can still overturn them and scores stay in order


@dataclass(frozen=True)
class Rules:
    """How sources relate.

    A `duplicate_free` of None is inferred, and `known_free` is added either way. Without `context`, a pair's rivals
    do not bear on its score.
    """

    across_only: bool = False
    duplicate_free: frozenset[int] | None = None
    context: bool = True
    known_free: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Explanation:
    """A row per pair and a column per field. Contributions are log-odds; a missing similarity is NaN."""

    similarities: Floats
    contributions: Floats


@dataclass(frozen=True)
class Table:
    """A row of `values` per pair and a column per feature, with the pairs' log-odds before calibration."""

    names: tuple[str, ...]
    directions: tuple[int, ...]
    values: Floats
    margins: Floats


@dataclass(frozen=True)
class Calibration:
    """From the mixture's log-odds to the booster's base margin. Pairs under `floor` are too hopeless to boost.

    No label was a match below `knee`, so there a gentle `slope` does not lift the many hopeless pairs into doubt.
    The booster starts from only a share of the result, `trust`.
    """

    slope: float = 1.0
    shift: float = 0.0
    floor: float = -6.0
    knee: float = 0.0
    trust: float = 1.0

    def __call__(self, margins: Floats) -> Floats:
        flattened = SURE * np.arcsinh(margins / SURE * 2) / 2
        below = max(1 - self.slope, 0) * np.minimum(flattened - self.knee, 0)
        return np.asarray(self.slope * flattened + below + self.shift, np.float32)


@dataclass(frozen=True)
class Model:
    """`coverage` is the share of records with a partner in another source, or None if rivals do not count.

    A model that was `taught` by labels of both kinds computes more features. `features` names the booster's
    columns, in order.
    """

    layout: Layout
    counts: TermFrequencies
    mixture: Mixture
    duplicate_free: frozenset[int]
    coverage: float | None
    calibration: Calibration
    booster: "xgboost.Booster"
    summary: dict[str, Any]
    threshold: float = 0.5
    taught: bool = False
    features: tuple[str, ...] = ()
    partner_odds: tuple[PartnerOdds, ...] = ()

    @property
    def fields(self) -> list[Field]:
        return list(self.layout.fields)

    def scorer(self, records: Records, candidates: Pairs) -> "Scorer":
        return Scorer(self, Comparer(Profiles(self.layout, records), self.counts), candidates)

    def dump(self) -> tuple[dict[str, Any], bytes, bytes]:
        """Settings for JSON, the booster as UBJSON, and the counts."""
        settings = {
            "layout": asdict(self.layout),
            "mixture": self.mixture.dump(),
            "duplicate_free": sorted(self.duplicate_free),
            "coverage": self.coverage,
            "calibration": asdict(self.calibration),
            "summary": self.summary,
            "threshold": self.threshold,
            "taught": self.taught,
            "features": list(self.features),
            "partner_odds": [asdict(odds) for odds in self.partner_odds],
        }
        return settings, bytes(self.booster.save_raw("ubj")), self.counts.dump()

    @classmethod
    def load(cls, settings: dict[str, Any], booster: bytes, counts: bytes) -> Self:
        with IMPORTING:
            import xgboost

        return cls(
            Layout.load(settings["layout"]),
            TermFrequencies.load(counts),
            Mixture.load(settings["mixture"]),
            frozenset(settings["duplicate_free"]),
            settings["coverage"],
            Calibration(**settings["calibration"]),
            xgboost.Booster({"nthread": 1}, model_file=bytearray(booster)),
            settings["summary"],
            settings["threshold"],
            settings["taught"],
            tuple(settings["features"]),
            tuple(PartnerOdds(**odds) for odds in settings["partner_odds"]),
        )

    def select(self, computed: Iterable[Feature]) -> list[Feature]:
        """The features that the booster was trained on, in the order of its columns."""
        by_name = {feature.full_name(self.layout.fields): feature for feature in computed}
        if missing := [name for name in self.features if name not in by_name]:
            problem = f'needs the feature "{missing[0]}", which this version of pgmatch does not compute'
        elif len(self.features) != self.booster.num_features():
            problem = f"names {len(self.features)} features, but its booster has {self.booster.num_features()}"
        else:
            return [by_name[name] for name in self.features]
        raise PgmatchError(f"The stored model {problem}. Train it again with pgmatch.retrain().")


def probability(margins: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.clip(margins, -60, 60))), np.float32)


class Scorer:
    """Scores any pairs among some records. Rivals come from the candidates that it was made with."""

    def __init__(self, model: Model, comparer: Comparer, candidates: Pairs) -> None:
        self.model, self.comparer, self.context = model, comparer, None
        self.known = [Lookup(), Lookup()]
        if model.coverage is not None:
            candidates = candidates.distinct()
            closeness, margins = np.concatenate(comparer.in_batches(self._alone, candidates), axis=1)
            rivals = Rivals(comparer.profiles.records.sources, candidates)
            self.context = RivalContext(rivals, closeness, model.duplicate_free, model.partner_odds)
            self.known = [Lookup(candidates.codes(), values) for values in (self.context.settle(margins), margins)]

    def __call__(self, pairs: Pairs) -> Floats:
        """The probability that each pair is one entity."""
        calibration = self.model.calibration
        margins, plain = self._of_candidates(pairs)
        margins, unknown = calibration(margins), ~(np.maximum(plain, margins) < calibration.floor)
        margins[unknown] = np.concatenate(self.comparer.in_batches(self._boosted, pairs[unknown]))
        return probability(margins)

    def _alone(self, batch: Pairs) -> tuple[Floats, Floats]:
        evidence = self.comparer.compare(batch)[0]
        return evidence.closeness, self.model.mixture(evidence)

    def _boosted(self, batch: Pairs) -> Floats:
        calibration = self.model.calibration
        margins, hopeful, features = self._batch(batch, calibration.floor)
        margins = calibration(margins)
        if hopeful.any():
            table = np.stack([feature.values for feature in self.model.select(features)], axis=1, dtype=np.float32)
            margins[hopeful] = self.model.booster.inplace_predict(
                table, predict_type="margin", base_margin=calibration.trust * margins[hopeful], validate_features=False
            )
        return margins

    def margins(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """The mixture's log-odds among rivals, and on their own."""
        margins, plain = self._of_candidates(pairs)
        unknown = np.isnan(plain)
        evidence = self.comparer(pairs[unknown])
        plain[unknown] = self.model.mixture(evidence)
        margins[unknown] = self._in_context(pairs[unknown], evidence, plain[unknown])
        return margins, plain

    def _of_candidates(self, pairs: Pairs) -> tuple[Floats, Floats]:
        """The same, but NaN for a pair that has not been compared yet."""
        settled, plain = (known.get(pairs.codes(), np.nan) for known in self.known)
        return settled, plain

    def _in_context(self, pairs: Pairs, evidence: Evidence, plain: Floats) -> Floats:
        return plain if self.context is None else self.context.standing(pairs, evidence.closeness, plain).margins

    def features(self, pairs: Pairs) -> Table:
        """What the booster sees of these pairs."""
        tables = self.comparer.in_batches(self._table, pairs)
        values, margins = np.concatenate([t.values for t in tables]), np.concatenate([t.margins for t in tables])
        return replace(tables[0], values=values, margins=margins)

    def _table(self, batch: Pairs) -> Table:
        margins, _, features = self._batch(batch, -np.inf)
        named = {feature.full_name(self.model.layout.fields): feature for feature in features}
        _, _, directions, columns = zip(*named.values(), strict=True)
        return Table(tuple(named), directions, np.stack(columns, axis=1, dtype=np.float32), margins)

    def _batch(self, pairs: Pairs, floor: float) -> tuple[Floats, Bools, Iterator[Feature]]:
        """For one batch: the log-odds before boosting, which pairs are above the floor, and their features."""
        evidence, overlap = self.comparer.compare(pairs)
        plain = self.model.mixture(evidence)
        margins = self._in_context(pairs, evidence, plain)
        hopeful = np.maximum(plain, margins) >= floor
        return margins, hopeful, self._features(pairs[hopeful], evidence[hopeful], overlap, hopeful, plain[hopeful])

    def _features(
        self, pairs: Pairs, evidence: Evidence, overlap: Overlap, hopeful: Bools, plain: Floats
    ) -> Iterator[Feature]:
        yield Feature(RECORD, "log-odds", RISING, plain)
        yield from basic_features(self.comparer, pairs, evidence)
        if self.model.taught:
            yield from detailed_features(self.comparer, pairs, overlap.of_pairs(hopeful), self.model.counts)
        if self.context is not None:
            yield from context_features(self.comparer, pairs, self.context.standing(pairs, evidence.closeness, plain))

    def explain(self, pairs: Pairs) -> Explanation:
        """Each field's similarity, and what the mixture and the booster together make of it."""
        import xgboost  # the booster has loaded it

        model, evidence = self.model, self.comparer(pairs)
        comparisons = np.array([comparison.field for comparison in model.layout.comparisons])
        fields = np.arange(len(model.layout.fields))
        contributions = (
            model.calibration.slope * model.mixture.contributions(evidence).T @ (comparisons[:, None] == fields)
        )
        if len(pairs):
            _, hopeful, features = self._batch(pairs, model.calibration.floor)
            feature_fields, _, _, columns = zip(*model.select(features), strict=True)
            if hopeful.any():
                shares = model.booster.predict(xgboost.DMatrix(np.stack(columns, axis=1)), pred_contribs=True)
                contributions[hopeful] *= model.calibration.trust
                contributions[hopeful] += shares[:, :-1] @ (np.array(feature_fields)[:, None] == fields)
        # A text whose every word counted for an earlier field has no similarity of its own.
        similarities = evidence.similarity[: len(fields)].copy()
        for at in fields:
            column = self.comparer.profiles.columns[at]
            ratio = measure(MENU["levenshtein"], column.gather(pairs.left), column.gather(pairs.right))
            similarities[at] = np.where(
                np.isnan(similarities[at]) | (model.layout.people & (at == model.layout.name)), ratio, similarities[at]
            )
        return Explanation(similarities.T, contributions.astype(np.float32))

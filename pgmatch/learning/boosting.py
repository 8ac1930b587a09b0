"""Correcting the mixture with XGBoost, from labels and from the entities that linkage finds.

Linkage knows more than any one pair shows, such as that two sparse records both match a full one, so its verdicts
teach the booster even where there are no labels.
"""

from dataclasses import replace

import numpy as np
import xgboost

from pgmatch.matching.counts import Lookup
from pgmatch.matching.features import WORD_EFFECTS, word_effects
from pgmatch.matching.model import Calibration, Model, Scorer, Table, probability
from pgmatch.matching.records import Bools, Floats, Ints, Labels, Pairs

MANY_LABELS = 300  # from here on, they can overrule what we expect of a similarity
GUESS_WEIGHT = 0.1  # beside a label
SLOPE_BELIEF, SHIFT_BELIEF = 20, 0.25
FEWEST_OF_EACH = 3
FOLDS = 5
SETTINGS = {
    "objective": "binary:logistic",
    "base_score": 0.5,
    "colsample_bynode": 0.3,
    "subsample": 0.8,
    "min_child_weight": 0.3,
    "lambda": 2,
    "max_bin": 64,
    "nthread": 1,
    "seed": 0,
}


def two_sided(same: Bools) -> bool:
    """Labels such as a list of known duplicates show nothing of where the line runs, and must not move it."""
    yes, no = int(same.sum()), int((~same).sum())
    return min(yes, no) >= FEWEST_OF_EACH and no >= yes / 10


def calibrate(margins: Floats, plain: Floats, same: Bools) -> Calibration:
    """Logistic regression of the labels on the mixture's log-odds, held near to leaving them as they are."""
    inputs = np.stack([Calibration()(margins), np.ones(len(same))], axis=1)
    expected, belief = np.array([1.0, 0.0]), np.diag([SLOPE_BELIEF, SHIFT_BELIEF])
    fitted = expected / 2
    for _ in range(60):
        chance = probability(inputs @ fitted)
        gradient = inputs.T @ (same - chance) - belief @ (fitted - expected)
        step = np.linalg.solve((inputs.T * (chance * (1 - chance))) @ inputs + belief, gradient)
        fitted += step / max(np.abs(inputs @ step).max(), 1)  # a full step overshoots where the model is sure and wrong
    floor = min(Calibration().floor, plain[same].min(initial=0)) - 4
    return Calibration(max(float(fitted[0]), 0.1), float(fitted[1]), float(floor))


def boost(scorer: Scorer, guesses: Labels, labels: Labels) -> Model:
    """The scorer's model with a booster, and with labels the effects of words."""
    model, count, pairs = scorer.model, len(labels.same), labels.pairs + guesses.pairs
    table = scorer.features(pairs)
    base = model.calibration(table.margins)
    if model.taught:
        pair, keys = _outcomes(scorer, pairs)
        labelled, expected = pair < count, probability(base[:count])
        effects = _effects(pair[labelled], keys[labelled], labels.same, expected)
        model = replace(model, counts=replace(model.counts, effects=effects))
        columns = [table.names.index(name) for name in WORD_EFFECTS]
        for fold in range(FOLDS):  # neither a pair's label nor that it has one may show in its features
            held = pair % FOLDS == fold
            others = _effects(pair[labelled & ~held], keys[labelled & ~held], labels.same, expected)
            table.values[fold::FOLDS, columns] = word_effects(others, pair[held], keys[held], len(pairs)).T[fold::FOLDS]
    weights = np.concatenate([np.ones(count), np.full(len(guesses.same), GUESS_WEIGHT if model.taught else 1)])
    targets = np.concatenate([labels.same, guesses.same])
    return replace(model, booster=_trees(table, base, targets, weights, count * model.taught))


def _outcomes(scorer: Scorer, pairs: Pairs) -> tuple[Ints, Ints]:
    parts = []
    for batch in scorer.comparer.batches(pairs):
        pair, keys = scorer.comparer.compare(pairs[batch])[1].outcomes()
        parts.append((pair + batch.start, keys))
    pair, keys = np.concatenate(parts, axis=1)
    return pair, keys


def _effects(pair: Ints, keys: Ints, same: Bools, expected: Floats) -> Lookup:
    """For each word, shared or lost, one Newton step towards the labels: "upgrade" matters, "software" does not."""
    distinct, at = np.unique(keys, return_inverse=True)
    gradient = np.bincount(at, (same - expected)[pair])
    curvature = np.bincount(at, (expected * (1 - expected) + 0.02)[pair])
    return Lookup(distinct, (gradient / (curvature + 1)).astype(np.float32))


def _trees(table: Table, base: Floats, targets: Bools, weights: Floats, labels: int) -> xgboost.Booster:
    if not len(targets):
        return xgboost.train(SETTINGS, xgboost.DMatrix(np.zeros((1, len(table.names))), nthread=1), 0)
    data = xgboost.DMatrix(table.values, label=targets, weight=weights, base_margin=base, nthread=1)
    if labels >= MANY_LABELS:
        return xgboost.train(SETTINGS | {"max_depth": 6, "eta": 0.05}, data, 250)
    cautious = {"max_depth": 3, "eta": 0.12 if labels else 0.15, "monotone_constraints": table.directions}
    return xgboost.train(SETTINGS | cautious, data, 40 if labels else 20)

"""Correcting the mixture with XGBoost, from labels and from the entities that linkage finds.

Linkage knows more than any one pair shows, such as that two sparse records both match a full one, so its verdicts
teach the booster even where there are no labels.
"""

from dataclasses import replace

import numpy as np
import xgboost

from pgmatch.compare.records import Bools, Floats, Ints, Labels, Pairs
from pgmatch.learning import logistic, word_effects as words
from pgmatch.model.features import WORD_EFFECTS, word_effects
from pgmatch.model.fitted import Calibration, Model, Scorer, Table, probability

MANY_LABELS = 300  # from here on, they can overrule what we expect of a similarity
STEADY_LABELS = 1000
TRUST_BESIDE_MANY = 0.4  # in the mixture, whose surest mistakes they could not otherwise undo
GUESSES, GUESSES_WITH_LABELS, GUESSES_FOR_WORDS = 10_000, 3_000, 30_000
GUESS_WEIGHT, FEW_LABELS = 0.05, 100  # beside a label; with more of those, guesses would only hold back what they teach
CLEAR = 1  # log-odds; nearer to the threshold, only labels count
SLOPE_BELIEF, SHIFT_BELIEF = 10, 1
DENIAL, SURE_MATCH = 6, 3  # log-odds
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
    """Only labels of both kinds can teach the booster what tells a match from a look-alike."""
    yes, no = int(same.sum()), int((~same).sum())
    return min(yes, no) >= FEWEST_OF_EACH and no >= yes / 10


def moves_the_line(margins: Floats, same: Bools) -> bool:
    """A list of known duplicates, most of which the model is sure of, shows nothing of where the line runs."""
    news = len(same) >= 2 * FEWEST_OF_EACH and (margins[same] > SURE_MATCH).sum() <= len(same) / 2
    return two_sided(same) or bool(news)


def calibrate(margins: Floats, plain: Floats, offsets: Floats, same: Bools) -> Calibration:
    """Logistic regression of the labels on the mixture's log-odds, held near to leaving them as they are."""
    inputs = np.stack([Calibration()(margins) + offsets, np.ones(len(same))], axis=1)
    # With few labels, an answer that strongly contradicts the model applies to that pair only.
    usual = np.where(same, inputs[:, 0], -inputs[:, 0]) > -DENIAL
    weights = np.where(usual, 1, min(len(same) / FEW_LABELS, 1) ** 2)
    slope, shift = logistic.fit(inputs, same, np.array([1.0, 0.0]), [SLOPE_BELIEF, SHIFT_BELIEF], weights)
    floor = min(Calibration().floor, plain[same].min(initial=0)) - 4
    trust = TRUST_BESIDE_MANY if len(same) >= MANY_LABELS else 1.0
    knee = inputs[same & (weights == 1), 0].min(initial=0)
    return Calibration(max(float(slope), 0.1), float(shift), float(floor), float(knee), trust)


def boost(scorer: Scorer, pairs: Pairs, groups: Ints, labels: Labels, offsets: Floats) -> Model:
    """The scorer's model with a booster, and if it is taught, the effects of words.

    `pairs` are unlabelled and in random order, and `groups` are the entities that linkage made of them.
    """
    model, count = scorer.model, len(labels.same)
    guesses = Labels(pairs, groups[pairs.left] == groups[pairs.right])
    if model.taught:
        effects = words.from_guesses(scorer.comparer, guesses[:GUESSES_FOR_WORDS])
        scorer.model = model = replace(model, counts=replace(model.counts, guessed_effects=effects))
        guesses = guesses[: 2 * GUESSES_WITH_LABELS]
        guesses = guesses[np.abs(model.calibration(scorer.margins(guesses.pairs)[0])) > CLEAR]
    examples = labels + guesses[: GUESSES_WITH_LABELS if model.taught else GUESSES]
    table = scorer.features(examples.pairs)
    base, weights = model.calibration(table.margins), np.ones(len(examples.same), np.float32)
    # Where linkage only repeats a pair's own score, its verdict would teach the booster to be sure without cause.
    repeated = _on_their_own(examples.pairs, groups) | (scorer.context is not None)
    targets = np.where(repeated & (np.arange(len(base)) >= count), probability(base), examples.same)
    if model.taught:
        base[:count] += model.calibration.slope * offsets
        weights[count:] = GUESS_WEIGHT * min(FEW_LABELS / count, 1) ** 2
        pair, keys = words.outcomes(scorer.comparer, examples.pairs)
        labelled, expected = pair < count, probability(base[:count])
        effects = words.from_labels(pair[labelled], keys[labelled], labels.same, expected)
        model = replace(model, counts=replace(model.counts, effects=effects))
        columns = [table.names.index(name) for name in WORD_EFFECTS]
        for fold in range(FOLDS):  # neither a pair's label nor that it has one may show in its features
            held = pair % FOLDS == fold
            others = words.from_labels(pair[labelled & ~held], keys[labelled & ~held], labels.same, expected)
            table.values[fold::FOLDS, columns] = word_effects(others, pair[held], keys[held], len(base)).T[fold::FOLDS]
    start = model.calibration.trust * base
    booster = _trees(table, start, targets, weights, count * model.taught)
    return replace(model, booster=booster, features=table.names)


def _on_their_own(pairs: Pairs, groups: Ints) -> Bools:
    """Which pairs have no third record in their entities."""
    sizes = np.bincount(groups)[groups]
    together = groups[pairs.left] == groups[pairs.right]
    return np.asarray(np.where(together, sizes[pairs.left], sizes[pairs.left] + sizes[pairs.right]) == 2)


def _trees(table: Table, base: Floats, targets: Floats, weights: Floats, labels: int) -> xgboost.Booster:
    if not len(targets):
        return xgboost.train(SETTINGS, xgboost.DMatrix(np.zeros((1, len(table.names))), nthread=1), 0)
    data = xgboost.DMatrix(table.values, label=targets, weight=weights, base_margin=base, nthread=1)
    # With few labels, a single tree a round is much at the mercy of its sample.
    settings = SETTINGS | {"num_parallel_tree": 4 if 0 < labels < STEADY_LABELS else 1}
    if labels >= MANY_LABELS:
        return xgboost.train(settings | {"max_depth": 5, "eta": 0.05, "min_child_weight": 1, "lambda": 4}, data, 300)
    cautious = {"max_depth": 3, "eta": 0.12 if labels else 0.15, "monotone_constraints": table.directions}
    return xgboost.train(settings | cautious, data, 40 if labels else 20)

"""Correcting the mixture with XGBoost, from labels and from the entities that the mixture itself finds."""

import numpy as np
import xgboost

from pgmatch.matching.model import Calibration, Table, probability
from pgmatch.matching.records import Bools, Floats


def calibrate(margins: Floats, plain: Floats, same: Bools) -> Calibration:
    """Logistic regression of the labels on the mixture's log-odds, held near to leaving them as they are."""
    if not len(same):
        return Calibration()
    inputs = np.stack([Calibration()(margins), np.ones(len(same))], axis=1)
    expected, belief = np.array([1.0, 0.0]), np.diag([20, 1])
    fitted = expected / 2
    for _ in range(20):
        chance = probability(inputs @ fitted)
        slope = inputs.T @ (same - chance) - belief @ (fitted - expected)
        fitted += np.linalg.solve((inputs.T * (chance * (1 - chance) + 0.01)) @ inputs + belief, slope)
    floor = min(Calibration().floor, plain[same].min(initial=0)) - 4
    return Calibration(max(float(fitted[0]), 0.1), float(fitted[1]), float(floor))


def boost(examples: Table, base: Floats, targets: Floats, weights: Floats, labels: int) -> xgboost.Booster:
    settings = {
        "objective": "binary:logistic",
        "base_score": 0.5,
        "max_depth": (5 if labels > 500 else 3),
        "eta": 0.06 if labels else 0.15,
        "colsample_bynode": 0.3,
        "subsample": 0.8,
        "min_child_weight": 0.3,
        "lambda": 2,
        "max_bin": 64,
        "monotone_constraints": examples.directions if 1 else (),
        "nthread": 1,
        "seed": 0,
    }
    table = examples.values if len(targets) else np.zeros((1, len(examples.directions)))
    data = xgboost.DMatrix(table, nthread=1)
    if len(targets):
        data.set_info(label=targets, weight=weights, base_margin=base)
    rounds = 250 if labels > 500 else 80 if labels else 20
    return xgboost.train(settings, data, rounds if len(targets) else 0)

"""Logistic regression with a Gaussian prior on its coefficients."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse
from scipy.special import expit

from pgmatch.compare.records import Doubles


def fit(
    design: Doubles | sparse.csr_array, targets: ArrayLike, prior: Doubles, precision: ArrayLike, weights: ArrayLike = 1
) -> Doubles:
    """The most probable coefficients. A target is a probability; `precision` is how firmly each `prior` is held."""
    wanted, weight = np.asarray(targets, np.float64), np.asarray(weights, np.float64)

    def loss_and_gradient(coefficients: Doubles) -> tuple[float, Doubles]:
        log_odds, departure = design @ coefficients, coefficients - prior
        pull = np.multiply(precision, departure)
        loss = (weight * (np.logaddexp(0, log_odds) - wanted * log_odds)).sum() + pull @ departure / 2
        return loss, design.T @ (weight * (expit(log_odds) - wanted)) + pull

    return np.asarray(optimize.minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B").x)

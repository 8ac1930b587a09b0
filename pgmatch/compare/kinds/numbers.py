"""Numbers, years and coordinates."""

import numpy as np

from pgmatch.compare.levels import DIFFERENT, EXACT, LOOSE, MISSING, TYPO, grade
from pgmatch.compare.records import Doubles, Floats, Ints

NUMBER_STEPS = (-0.6, -0.35, -0.2, -0.1, -0.02, -0.002, 0)
DEGREE_STEPS = (-0.5, -0.1, -0.03, -0.01, -0.002, -0.0005, 0)


def relative_gap(left: Doubles, right: Doubles) -> Doubles:
    return np.asarray(np.abs(left - right) / np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-30))


def compare_numbers(kind: str, left: Doubles, right: Doubles) -> tuple[Ints, Floats]:
    """Level and similarity: by relative difference, or else in years or degrees."""
    with np.errstate(invalid="ignore", over="ignore"):
        gap = relative_gap(left, right) if kind == "number" else np.abs(left - right)
    if kind == "year":
        levels = np.select([gap == 0, gap == 1, gap == 2, np.isnan(gap)], [EXACT, TYPO, LOOSE, MISSING], DIFFERENT)
        return levels, (1 / (1 + gap)).astype(np.float32)
    gap = np.minimum(gap, 1).astype(np.float32)
    return grade(-gap, NUMBER_STEPS if kind == "number" else DEGREE_STEPS), 1 - gap

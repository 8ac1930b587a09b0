"""Numbers, years and coordinates."""

import numpy as np

from pgmatch.compare.levels import DIFFERENT, EXACT, LOOSE, MISSING, TYPO, grade
from pgmatch.compare.records import Doubles, Floats, Ints

NUMBER_STEPS = (-0.6, -0.35, -0.2, -0.1, -0.02, -0.002, 0)
METRE_STEPS = (-50_000, -10_000, -3000, -1000, -200, -50, 0)
EARTH_RADIUS, DEGREE = 6_371_000, 111_195  # in metres


def relative_gap(left: Doubles, right: Doubles) -> Doubles:
    return np.asarray(np.abs(left - right) / np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-30))


def compare_numbers(kind: str, left: Doubles, right: Doubles) -> tuple[Ints, Floats]:
    """Level and similarity: by relative difference, or else in years or degrees."""
    with np.errstate(invalid="ignore", over="ignore"):
        gap = relative_gap(left, right) if kind == "number" else np.abs(left - right)
    if kind == "year":
        levels = np.select([gap == 0, gap == 1, gap == 2, np.isnan(gap)], [EXACT, TYPO, LOOSE, MISSING], DIFFERENT)
        return levels, (1 / (1 + gap)).astype(np.float32)
    if kind != "number":
        return _by_distance(gap * DEGREE)
    gap = np.minimum(gap, 1).astype(np.float32)
    return grade(-gap, NUMBER_STEPS), 1 - gap


@np.errstate(invalid="ignore")
def compare_positions(left: Doubles, right: Doubles) -> tuple[Ints, Floats]:
    """Level and similarity by the distance."""
    return _by_distance(metres_between(left, right))


def metres_between(left: Doubles, right: Doubles) -> Doubles:
    """Over the earth. Each side is its latitudes above its longitudes."""
    half_gaps = np.square(np.sin(np.radians(left - right) / 2))
    haversine = half_gaps[0] + np.cos(np.radians(left[0])) * np.cos(np.radians(right[0])) * half_gaps[1]
    return np.asarray(2 * EARTH_RADIUS * np.arcsin(np.sqrt(np.minimum(haversine, 1))))


def _by_distance(metres: Doubles) -> tuple[Ints, Floats]:
    return grade(-metres.astype(np.float32), METRE_STEPS), (1 - np.minimum(metres / DEGREE, 1)).astype(np.float32)

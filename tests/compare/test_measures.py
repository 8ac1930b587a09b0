import random

import polars as pl
import pytest

from pgmatch.compare.measures import measured_apart


def apart(one, other):
    return measured_apart(pl.Series([one]), pl.Series([other]))[0]


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("clamp 1 2 in", "clamp 1 1 2 in", True),
        ("board 4 x 4 x 8", "board 4x8x8", True),
        ("rule 12 in", "rule 12cm", True),
        ("bulb 12v 20w", "bulb 20v 12w", True),
        ("bulb 12v 20w", "bulb 20 watt 12 v", False),
        ("rule 12 inch", "rule 12", False),
        ("oil 1.0 l", "oil 01 litre", False),
        ("phone 11 64 gb", "64 gb phone 11", False),
        ("rule ١٢", "rule 12", False),
    ],
)
def test_names_that_differ_only_in_measures(one, other, expected):
    assert apart(one, other) == apart(other, one) == expected


def test_the_order_of_whole_measures_never_matters():
    rng = random.Random(0)
    measures = [[f"{rng.randint(1, 9)} {rng.choice(['v', 'w', 'mm', 'kg'])}" for _ in range(3)] for _ in range(200)]
    sides = (pl.Series([f"lamp {' '.join(rng.sample(each, 3))}" for each in measures]) for _ in range(2))
    assert not measured_apart(*sides).any()

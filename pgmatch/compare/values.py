"""How well two whole values agree, as a level on one scale for every kind."""

from functools import cache

import numpy as np
import polars as pl
from nicknames import NickNamer
from rapidfuzz.distance import OSA, JaroWinkler, Prefix
from rapidfuzz.process import cpdist

from pgmatch.compare.records import Bools, Doubles, Floats, Ints

# Up to CLOSER something was replaced; from FRAGMENT to VARIANT something was only left out; a SLIP is a typo.
DIFFERENT, FAINT, HALF, LOOSE, CLOSE, CLOSER, FRAGMENT, SHORTENED, VARIANT, SLIP, EXACT, MISSING = range(12)
GRADES = np.array([DIFFERENT, FAINT, HALF, LOOSE, CLOSE, VARIANT, SLIP, EXACT])
NUMERIC_KINDS = ("number", "year", "latitude", "longitude")
NUMBER_STEPS = (-0.6, -0.35, -0.2, -0.1, -0.02, -0.002, 0)
DEGREE_STEPS = (-0.5, -0.1, -0.03, -0.01, -0.002, -0.0005, 0)
SIMILARITY_STEPS = (0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 1)
FEMININE = ("a", "la", "le", "ne", "ina", "ine", "ette")  # endings


def grade(measured: Floats, steps: tuple[float, ...] = SIMILARITY_STEPS) -> Ints:
    return np.where(np.isnan(measured), MISSING, GRADES[np.searchsorted(steps, measured, "right")])


def relative_gap(left: Doubles, right: Doubles) -> Doubles:
    return np.asarray(np.abs(left - right) / np.maximum(np.maximum(np.abs(left), np.abs(right)), 1e-30))


def compare_numbers(kind: str, left: Doubles, right: Doubles) -> tuple[Ints, Floats]:
    """Level and similarity: by relative difference, or else in years or degrees."""
    with np.errstate(invalid="ignore", over="ignore"):
        gap = relative_gap(left, right) if kind == "number" else np.abs(left - right)
    if kind == "year":
        levels = np.select([gap == 0, gap == 1, gap == 2, np.isnan(gap)], [EXACT, SLIP, LOOSE, MISSING], DIFFERENT)
        return levels, (1 / (1 + gap)).astype(np.float32)
    gap = np.minimum(gap, 1).astype(np.float32)
    return grade(-gap, NUMBER_STEPS if kind == "number" else DEGREE_STEPS), 1 - gap


def compare_texts(kind: str, left: pl.Series, right: pl.Series) -> tuple[Ints, Floats]:
    """Level and similarity."""
    similarity = (left == right).cast(pl.Float32).to_numpy(writable=True)
    levels = np.where(similarity == 1, EXACT, MISSING)
    unequal = similarity == 0
    if unequal.any():
        compare = {"given_name": _names, "family_name": _names, "date": _dates, "email": _emails}.get(kind, _codes)
        rules, similarity[unequal] = compare(kind, _Edits(left.filter(unequal), right.filter(unequal)))
        levels[unequal] = np.select([rule for rule, _ in rules], [level for _, level in rules], DIFFERENT)
    return levels, similarity


Graded = tuple[list[tuple[Bools, int]], Floats]


class _Edits:
    def __init__(self, left: pl.Series, right: pl.Series) -> None:
        self.left, self.right, self.texts = left, right, (left.to_list(), right.to_list())
        lengths = [side.str.len_chars().to_numpy().astype(np.int32) for side in (left, right)]
        self.short, self.long = np.minimum(*lengths), np.maximum(np.maximum(*lengths), 1)
        self.count = cpdist(*self.texts, scorer=OSA.distance, dtype=np.int32)
        self.similarity = (1 - self.count / self.long).astype(np.float32)
        self.inside = self.count == self.long - self.short


@cache
def _nicknames() -> tuple[pl.Series, pl.Series]:
    """Each name with each of its nicknames, both ways round, and all those names."""
    pairs = [(name, nickname) for name, nicknames in NickNamer.default_lookup().items() for nickname in nicknames]
    both_ways = [f"{one}|{other}" for pair in pairs for one, other in (pair, pair[::-1])]
    return pl.Series(both_ways).implode(), pl.Series(sorted({name for pair in pairs for name in pair})).implode()


def _names(kind: str, edits: _Edits) -> Graded:
    close = cpdist(*edits.texts, scorer=JaroWinkler.similarity)
    stem = cpdist(*edits.texts, scorer=Prefix.similarity) == edits.short
    rules = [
        ((edits.count == 1) & (edits.long >= 3), SLIP),
        (stem & (edits.short >= 3), VARIANT),
        (stem, SHORTENED),
        ((edits.count == 2) & (edits.long >= 6) | (close >= 0.9), LOOSE),
        ((edits.count == 2) & (edits.long >= 5) | (close >= 0.82), HALF),
        (close >= 0.72, FAINT),
    ]
    if kind == "given_name":
        pairs, names = _nicknames()
        nickname = (edits.left + "|" + edits.right).is_in(pairs).to_numpy()
        real = (edits.left.is_in(names) & edits.right.is_in(names)).to_numpy()
        # Mark and Mary are two names, not a typo.
        rules[:0] = [
            (nickname, VARIANT),
            (_his_and_hers(edits, names), DIFFERENT),
            (real & (edits.count == 1) & (edits.long <= 5) & ~edits.inside, HALF),
        ]
    return rules, close


def _his_and_hers(edits: _Edits, names: pl.Series) -> Bools:
    """Mario and Maria, or Paul and Paula."""
    found, near = np.zeros(len(edits.count), np.bool_), np.flatnonzero(edits.count <= 4)
    both, his, hers = (edits.left.gather(near), edits.right.gather(near)), pl.col("his"), pl.col("hers")
    lengthened = hers.str.starts_with(his) & hers.str.strip_prefix(his).is_in(FEMININE) & his.is_in(names)
    for one, other in (both, both[::-1]):
        pairs = pl.DataFrame({"his": one, "hers": other})
        found[near] |= pairs.select(lengthened | (his.str.replace("o$", "a") == hers)).to_series().to_numpy()
    return found


def _dates(_: str, edits: _Edits) -> Graded:
    left, right = edits.left.str, edits.right.str
    same_year = (left.head(4) == right.head(4)).to_numpy()
    birthday = (left.tail(5) == right.tail(5)).to_numpy()
    turned = ((left.slice(5, 2) == right.slice(8, 2)) & (left.slice(8, 2) == right.slice(5, 2))).to_numpy()
    # A date that a typo made unreadable has lost its two dashes as well.
    count = edits.count - 2 * (edits.long - edits.short == 2)
    rules = [
        ((count <= 1) | same_year & turned, SLIP),
        (edits.inside & (edits.short >= 4), SHORTENED),
        ((count == 2) & ~birthday, LOOSE),
        (same_year, HALF),
        (count <= 3, FAINT),
    ]
    return rules, edits.similarity


def _emails(_: str, edits: _Edits) -> Graded:
    # Most addresses share one of a few domains, so beyond a typo only the part before it counts.
    local = _Edits(*(side.str.split_exact("@", 0).struct[0] for side in (edits.left, edits.right)))
    letters = [side.str.replace_all(r"\d", "") for side in (edits.left, edits.right)]
    rules = [
        ((letters[0] == letters[1]).to_numpy(), LOOSE),  # as two namesakes are told apart
        (edits.count == 1, SLIP),
        ((edits.count == 2) & (local.similarity >= 0.7), VARIANT),
        (local.count == 0, SHORTENED),
        (local.similarity >= 0.75, LOOSE),
        (local.similarity >= 0.55, HALF),
        (local.similarity >= 0.35, FAINT),
    ]
    return rules, (local.similarity + edits.similarity) / 2


def _codes(kind: str, edits: _Edits) -> Graded:
    rules = [
        ((edits.count == 1) & (edits.long >= 4), SLIP),
        (edits.inside & (edits.short >= np.maximum(edits.long / 2, 5)) & (kind != "category"), VARIANT),
        ((edits.count == 2) & (edits.long >= 6), LOOSE),
        (edits.similarity >= 0.6, HALF),
        (edits.similarity >= 0.45, FAINT),
    ]
    return rules, edits.similarity

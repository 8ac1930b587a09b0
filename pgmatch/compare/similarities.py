"""The menu of similarities that a field can ask for in place of those of its kind."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from rapidfuzz.distance import Jaro, JaroWinkler, Levenshtein, SmithWaterman
from rapidfuzz.process import cpdist

from pgmatch.compare.records import Floats

MOST_WORDS = 32  # of a value, for Monge-Elkan, whose work is the product of both counts

Similarity = Callable[[pl.Series, pl.Series], Floats]


def scored(scorer: Any, left: pl.Series, right: pl.Series, **options: Any) -> Floats:
    """A rapidfuzz scorer, applied row by row."""
    return np.asarray(cpdist(left.to_list(), right.to_list(), scorer=scorer, dtype=np.float32, **options))


def _exact(left: pl.Series, right: pl.Series) -> Floats:
    return (left == right).to_numpy().astype(np.float32)


def _needleman_wunsch(left: pl.Series, right: pl.Series) -> Floats:
    # With 1 for a match and -1 for a mismatch or gap, twice the score is both lengths less this weighted distance.
    lengths = np.stack([side.str.len_chars().to_numpy() for side in (left, right)]).astype(np.float32)
    distance = scored(Levenshtein.distance, left, right, scorer_kwargs={"weights": (3, 3, 4)})
    return np.asarray(np.maximum((lengths.sum(axis=0) - distance) / 2 / lengths.max(axis=0), 0))


def _words(values: pl.Series) -> pl.Series:
    return values.str.extract_all(r"[^ |]+")


def _set_sizes(left: pl.Series, right: pl.Series) -> list[Floats]:
    """The sizes of both sets and of their intersection: sets of words, or of letters where both are one word."""
    single = ~(left + right).str.contains("[ |]")
    one, other = (side.str.extract_all(".").zip_with(single, _words(side)).list.unique() for side in (left, right))
    return [sets.list.len().to_numpy().astype(np.float32) for sets in (one, other, one.list.set_intersection(other))]


def _jaccard(left: pl.Series, right: pl.Series) -> Floats:
    one, other, both = _set_sizes(left, right)
    return np.asarray(both / (one + other - both))


def _cosine(left: pl.Series, right: pl.Series) -> Floats:
    one, other, both = _set_sizes(left, right)
    return np.asarray(both / np.sqrt(one * other))


def _monge_elkan(left: pl.Series, right: pl.Series) -> Floats:
    """The mean Jaro-Winkler similarity of each word to its best partner, averaged over both directions."""
    sides = {"left": left, "right": right}
    met = pl.DataFrame({name: _words(side).list.head(MOST_WORDS) for name, side in sides.items()})
    met = met.with_row_index("pair").explode("left").explode("right")
    met = met.with_columns(score=scored(JaroWinkler.similarity, met["left"], met["right"]))
    best = [met.group_by("pair", name, maintain_order=True).agg(pl.max("score")) for name in sides]
    one, other = (np.bincount(side["pair"], side["score"]) / np.bincount(side["pair"]) for side in best)
    return ((one + other) / 2).astype(np.float32)


def _absolute_difference(left: pl.Series, right: pl.Series) -> Floats:
    gap = (left.cast(pl.Float64, strict=False) - right.cast(pl.Float64, strict=False)).abs()
    return (1 / (1 + gap)).to_numpy().astype(np.float32)


MENU: dict[str, Similarity] = {
    "exact": _exact,
    "levenshtein": partial(scored, Levenshtein.normalized_similarity),
    "jaro": partial(scored, Jaro.similarity),
    "jaro_winkler": partial(scored, JaroWinkler.similarity),
    "jaccard": _jaccard,
    "cosine": _cosine,
    "needleman_wunsch": _needleman_wunsch,
    "smith_waterman": partial(scored, SmithWaterman.normalized_similarity),
    "monge_elkan": _monge_elkan,
    "absolute_difference": _absolute_difference,
}
SIMILARITIES = tuple(MENU)


def measure(similarity: Similarity, left: pl.Series, right: pl.Series) -> Floats:
    """From 0 to 1, and NaN where either value is missing."""
    both = left.is_not_null() & right.is_not_null()
    result = np.full(len(left), np.nan, np.float32)
    if both.any():
        result[both.to_numpy()] = similarity(left.filter(both), right.filter(both))
    return result

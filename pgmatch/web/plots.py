"""The numbers behind the report's charts. The templates draw them."""

import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgmatch.compare import vectors
from pgmatch.compare.records import Floats

SIZE_BANDS = (1, 2, 3, 4, 5, 6, 11, 21, 51, 101, 1001)
SCORE_BANDS = 20  # as in pgmatch._report
MOST_FIELDS = 12
UMAP_NEIGHBOURS = 15


class Bar(NamedTuple):
    label: str
    value: float
    strong: bool = True


class Dot(NamedTuple):
    """Coordinates run from 0 to 1. Dots of one `group` share a colour; those of none are grey."""

    x: float
    y: float
    group: int | None
    title: str


@dataclass(frozen=True)
class Scatter:
    dots: list[Dot]
    x_label: str = ""
    y_label: str = ""


def size_bars(sizes: Sequence[tuple[int, int]]) -> list[Bar]:
    """The number of entities in each band of sizes. Empty bands past 20 rows are left off the end."""
    bars = []
    for low, beyond in zip(SIZE_BANDS, (*SIZE_BANDS[1:], None), strict=True):
        if low <= 11 or any(size >= low for size, _ in sizes):
            label = f"{low:,}+" if beyond is None else str(low) if beyond == low + 1 else f"{low}–{beyond - 1:,}"
            bars.append(Bar(label, sum(n for size, n in sizes if low <= size < (beyond or size + 1)), low > 1))
    return bars


def score_bars(counts: dict[int, int], threshold: float) -> list[Bar]:
    bands = [(band / SCORE_BANDS, (band + 1) / SCORE_BANDS, counts.get(band, 0)) for band in range(SCORE_BANDS)]
    return [Bar(f"{low:.2f} to {high:.2f}", count, (low + high) / 2 >= threshold) for low, high, count in bands]


def importance_bars(importance: dict[str, float], position: Sequence[str]) -> list[Bar]:
    """The fields of a `position` are compared as one, so they share a bar."""
    shares: dict[str, float] = defaultdict(float)
    for field, share in importance.items():
        shares[" and ".join(position) if field in position else field] += share
    bars = [Bar(*item) for item in sorted(shares.items(), key=lambda item: -item[1])]
    if len(rest := bars[MOST_FIELDS:]) > 1:
        bars[MOST_FIELDS:] = [Bar(f"{len(rest)} other fields", sum(bar.value for bar in rest), strong=False)]
    return bars


def pair_plot(pairs: Sequence[dict[str, Any]], fields: Sequence[str], importance: dict[str, float]) -> Scatter:
    """The similarity of the field that matters most, against that of the others weighted by how much they matter."""
    similarities = np.array([pair["similarities"] for pair in pairs], float).reshape(len(pairs), len(fields))
    known = ~np.isnan(similarities)
    weights = np.array([importance.get(field, 0) + 1e-6 for field in fields])
    first = int(np.argmax(weights * (known.sum(axis=0) + 1)))
    others = known * weights * (np.arange(len(fields)) != first)
    if others.any():
        heights = np.nansum(similarities * others, axis=1) / np.where(others.any(axis=1), others.sum(axis=1), np.nan)
        y_label = "Similarity of the other fields"
    else:
        heights, y_label = np.array([pair["score"] or 0 for pair in pairs], float), "Score"
    # Many pairs have exactly the same similarities, and would hide each other.
    places = np.column_stack([similarities[:, first], heights])
    places += np.random.default_rng(0).uniform(-0.012, 0.012, places.shape)
    dots = [
        Dot(x, y, 0 if pair["together"] else None, f"{pair['left']} and {pair['right']}: {_scored(pair['score'])}")
        for pair, (x, y) in zip(pairs, places.tolist(), strict=True)
        if np.isfinite(x + y)
    ]
    return Scatter(dots, f"Similarity of {fields[first]}", y_label)


def record_map(records: Sequence[dict[str, Any]]) -> tuple[Scatter, str]:
    """Records placed by the character trigrams of their values, and the name of the method."""
    texts = pl.Series([record["text"] for record in records], dtype=pl.String)
    places, method = _flatten(vectors.hashed_vectors(texts, vectors.gram_weights(texts)))
    groups = {entity: at for at, entity in enumerate(dict.fromkeys(r["entity"] for r in records if r["size"] > 1))}
    dots = [
        Dot(x, y, groups.get(record["entity"]), f"{record['id']}, entity {record['entity']}: {record['text'][:120]}")
        for record, (x, y) in zip(records, places.tolist(), strict=True)
    ]
    return Scatter(dots), method


def _flatten(points: Floats) -> tuple[Floats, str]:
    if len(points) < 3:
        return np.eye(len(points), 2, dtype=np.float32), "PCA"
    if len(points) > UMAP_NEIGHBOURS and find_spec("umap"):
        from umap import UMAP

        reducer = UMAP(UMAP_NEIGHBOURS, metric="cosine", min_dist=0.6, random_state=0, n_jobs=1)
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # about its defaults, not our data
            flat, method = np.nan_to_num(reducer.fit_transform(points)), "UMAP"
    else:
        centred = points - points.mean(axis=0)
        flat, method = centred @ np.linalg.svd(centred, full_matrices=False)[2][:2].T, "PCA"
    return (flat - flat.min(axis=0)) / np.maximum(np.ptp(flat, axis=0), 1e-6), method


def _scored(score: float | None) -> str:
    return "score too low to store" if score is None else f"score {score:.2f}"

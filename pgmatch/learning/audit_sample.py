"""Drawing an audit: a stratified random sample of the pairs inside entities, and of the pairs nearest to them.

Pairs are never listed. The rows that one entity has in one source are a *cell*, and all the pairs of two cells, or
of one, are a *block*. The blocks stand in a line in order of score, and a stratum is a stretch of that line.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from pgmatch.compare.records import Floats, Ints, Pairs

# Where each stratum ends, as a share of its line, and its share of the answers. Inside entities the weakest come
# first, and between them the nearest.
INSIDE_STRATA = {0.25: 0.12, 0.5: 0.11, 0.75: 0.11, 1.0: 0.11}
NEAR_STRATA = {0.0625: 0.10, 0.25: 0.16, 0.5: 0.13, 1.0: 0.16}
# Near pairs for each pair inside an entity. With more, one stray answer would stand for too many of them.
REACH = 2


@dataclass(frozen=True)
class Population:
    """Each position's entity and source, and what `affinities` makes of their candidates.

    Pairs within the sources in `uncompared` are neither matches nor misses.
    """

    entities: Ints
    sources: Ints
    uncompared: frozenset[int]
    affinities: pl.DataFrame


@dataclass(frozen=True)
class Design:
    """How many pairs each stratum holds. The strata inside entities are numbered first.

    `open_ended` says that there are candidates beyond the last near stratum. In a link, `unmatched` counts the rows
    with no partner in the source that has the smallest share of them.
    """

    inside: list[int]
    near: list[int]
    open_ended: bool
    unmatched: int = 0


@dataclass(frozen=True)
class Sample:
    """Pairs with their strata, in an order of which any first part is a stratified sample too."""

    design: Design
    pairs: Pairs
    strata: Ints


def affinities(entities: Ints, candidates: Pairs, scores: Floats) -> pl.DataFrame:
    """The `total` score and the `count` of these candidates, between entities `one` and `other` or within one."""
    between = Pairs.between(entities[candidates.left], entities[candidates.right])
    scored = pl.DataFrame({"one": between.left, "other": between.right, "score": scores.astype(np.float64)})
    return scored.group_by("one", "other").agg(total=pl.col("score").sum(), count=pl.len())


class Frame:
    """The pairs from which audits are drawn."""

    def __init__(self, population: Population) -> None:
        rows = pl.DataFrame({"entity": population.entities, "source": population.sources}).with_row_index("position")
        rows = rows.sort("entity", "source", "position").with_row_index("start")
        self._positions = rows["position"].to_numpy().astype(np.int64)
        cells = rows.group_by("entity", "source").agg(pl.col("start").min(), size=pl.len().cast(pl.Int64))
        scores = population.affinities.group_by("one", "other").agg(score=pl.sum("total") / pl.sum("count"))
        self._unmatched = _unmatched(cells) if population.uncompared else 0
        grouped = cells.group_by("entity").agg(pl.sum("size")).filter(pl.col("size") > 1)
        inside = grouped.select(one="entity", other="entity").join(scores, on=["one", "other"], how="left")
        near = scores.filter(pl.col("one") != pl.col("other"))
        self._inside = _line(inside, cells, population.uncompared, descending=False)
        self._near = _line(near, cells, population.uncompared, descending=True)

    def draw(self, count: int, rng: np.random.Generator) -> Sample:
        """`count` pairs, or all that there are."""
        inside, candidates = int(self._inside["pairs"].sum()), int(self._near["pairs"].sum())
        near = min(candidates, max(REACH * inside, count - inside))
        stretches = [(self._inside, *ends) for ends in _stretches(inside, list(INSIDE_STRATA))]
        stretches += [(self._near, *ends) for ends in _stretches(near, list(NEAR_STRATA))]
        sizes = [end - start for _, start, end in stretches]
        quotas = _allocate(count, sizes, [*INSIDE_STRATA.values(), *NEAR_STRATA.values()])
        drawn = [
            _pair(block)
            for (line, start, end), quota in zip(stretches, quotas, strict=True)
            for block in _blocks_at(line, start + rng.choice(end - start, quota, replace=False))
        ]
        progress = np.concatenate([(np.arange(quota) + rng.random(quota)) / max(quota, 1) for quota in quotas])
        order = np.argsort(progress)
        ends = self._positions[np.array(drawn, np.int64).reshape(-1, 2)[order]]
        design = Design(sizes[: len(INSIDE_STRATA)], sizes[len(INSIDE_STRATA) :], near < candidates, self._unmatched)
        return Sample(design, Pairs.between(*ends.T), np.repeat(np.arange(len(quotas)), quotas)[order])


def _unmatched(cells: pl.DataFrame) -> int:
    """The rows whose entity has no other source, in the source that has the smallest share of such rows."""
    alone = cells.with_columns(alone=pl.col("size") * (pl.len().over("entity") == 1))
    sources = alone.group_by("source").agg(pl.sum("alone", "size")).sort(pl.col("alone") / pl.col("size"), "source")
    return int(sources["alone"].head(1).sum())


def _blocks_at(line: pl.DataFrame, places: Ints) -> Iterator[dict[str, int]]:
    """The block at each of these places in the line, with the place's `offset` within it."""
    blocks = line[line["end"].search_sorted(pl.Series(places), side="right")]
    return blocks.with_columns(offset=pl.Series(places) - (pl.col("end") - pl.col("pairs"))).iter_rows(named=True)


def _pair(block: dict[str, int]) -> tuple[int, int]:
    """The two rows at a block's offset. The pairs of one cell form a triangle, and those of two a rectangle."""
    if block["start"] == block["start_right"]:
        one = (1 + math.isqrt(1 + 8 * block["offset"])) // 2
        other = block["offset"] - one * (one - 1) // 2
    else:
        one, other = divmod(block["offset"], block["size_right"])
    return block["start"] + one, block["start_right"] + other


def _line(entities: pl.DataFrame, cells: pl.DataFrame, uncompared: frozenset[int], descending: bool) -> pl.DataFrame:
    """The blocks of these pairs of entities in order of score, each with its `pairs` and the `end` of its stretch."""
    size, other_size, source = pl.col("size"), pl.col("size_right"), pl.col("source")
    one_cell = pl.col("start") == pl.col("start_right")
    return (
        entities.join(cells, left_on="one", right_on="entity")
        .join(cells, left_on="other", right_on="entity")
        .filter(pl.col("start") <= pl.col("start_right"))
        .filter((source != pl.col("source_right")) | ~source.is_in(list(uncompared)))
        .with_columns(pairs=pl.when(one_cell).then(size * (size - 1) // 2).otherwise(size * other_size))
        .sort("score", "start", "start_right", descending=descending)
        .with_columns(end=pl.col("pairs").cum_sum())
    )


def _stretches(length: int, ends: list[float]) -> list[tuple[int, int]]:
    return list(pairwise([0, *(round(end * length) for end in ends)]))


def _allocate(count: int, sizes: list[int], shares: list[float]) -> list[int]:
    """Share out the answers by highest averages. What a small stratum cannot take goes to the others."""
    quotas = [0] * len(sizes)
    for _ in range(min(count, sum(sizes))):
        with_room = (stratum for stratum, size in enumerate(sizes) if quotas[stratum] < size)
        quotas[max(with_room, key=lambda stratum: shares[stratum] / (quotas[stratum] + 0.5))] += 1
    return quotas

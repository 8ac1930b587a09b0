"""The part of a table that training looks at, so that its cost stops growing with the table."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from pgmatch.compare.records import Bools, Doubles, Ints, Labels, Pairs, Records, Roster

MOST_PAIRS = 60_000
MOST_LINK_PAIRS = 150_000
MOST_RECORDS = 150_000


@dataclass(frozen=True)
class Sample:
    """Some records have all their candidates here, and are `complete`. Each candidate stands for `weight` others."""

    records: Records
    candidates: Pairs
    labels: Labels
    complete: Bools
    weight: float
    context: Pairs  # the candidates, and those of labelled records

    @classmethod
    def of(cls, records: Records, candidates: Pairs, labels: Labels, link: bool, rng: np.random.Generator) -> Self:
        share = min((MOST_LINK_PAIRS if link else MOST_PAIRS) / max(len(candidates), 1), 1)
        complete = rng.random(len(records)) < 1 - np.sqrt(1 - share)
        near = complete.copy()
        if link:
            near[labels.pairs.left] = near[labels.pairs.right] = True
        drawn, context = (candidates[ends[candidates.left] | ends[candidates.right]] for ends in (complete, near))
        kept = np.full(len(records), len(records) <= MOST_RECORDS) | near
        for pairs in (context, labels.pairs):
            kept[pairs.left] = kept[pairs.right] = True
        position = np.cumsum(kept) - 1
        drawn, context, labelled = (Pairs(position[p.left], position[p.right]) for p in (drawn, context, labels.pairs))
        part = records if kept.all() else records.take(np.flatnonzero(kept))
        return cls(part, drawn.distinct(), Labels(labelled, labels.same), complete[kept], 1 / share, context.distinct())


@dataclass(frozen=True)
class Excerpt:
    """Says that the records given to training are a sample already, of a table whose sources have these `sizes`."""

    complete: Bools
    weight: float
    sizes: Doubles

    def sample(self, records: Records, candidates: Pairs, labels: Labels) -> Sample:
        drawn = candidates[self.complete[candidates.left] | self.complete[candidates.right]]
        return Sample(records, drawn, labels, self.complete, self.weight, candidates)


def some_records(records: Records, count: int, rng: np.random.Generator) -> Records:
    return records if len(records) <= count else records.take(np.sort(rng.choice(len(records), count, replace=False)))


def source_sizes(records: Records, population: Records | None) -> Doubles:
    """The size of each source. `records` hold at least one whole source, which gives the scale of `population`."""
    sizes = np.bincount(records.sources, minlength=2).astype(np.float64)
    if population is None:
        return sizes
    seen = np.bincount(population.sources, minlength=len(sizes))[: len(sizes)]
    return np.maximum(sizes, seen * max((sizes / (seen + 1)).max(), 1))


def random_pairs(sources: Ints, across_only: bool, count: int, rng: np.random.Generator) -> Pairs:
    if across_only and len(sources):
        first = sources == sources[0]
        pools = [np.flatnonzero(first), np.flatnonzero(~first)]
    else:
        pools = [np.arange(len(sources))] * 2
    count = min(count, len(pools[0]) * len(pools[1]) // 50)  # in a tiny table, random pairs are its duplicates
    one, other = (rng.choice(pool, count) for pool in pools)
    return Pairs.between(one, other)[one != other]


def pairs_within(groups: Ints, count: int, rng: np.random.Generator) -> tuple[Pairs, float]:
    """Random pairs inside groups of three or more, and how many such pairs each stands for."""
    members = Roster(groups)
    partners = np.where(members.sizes[groups] > 2, members.sizes[groups] - 1, 0)
    total = partners.sum() // 2
    if not total:
        return Labels.none().pairs, 1
    one = rng.choice(len(groups), min(count, total), p=partners / partners.sum())
    other = members.draw(groups[one], rng)
    return Pairs.between(one, other)[one != other], total / len(one)


def copies(records: Records) -> Ints:
    """For each record, the first position that holds the same values."""
    rows = pl.DataFrame({"row": records.values.hash_rows()}).with_row_index("position")
    return rows.select(pl.first("position").over("row")).to_series().to_numpy().astype(np.int64)

"""Finding a whole build's candidates in one scan of its keys, without a search of the index for each key.

SQL makes the keys and says what each asks of a neighbour. The steps here are those of sql/40_candidates/4_ranking.sql,
on whole arrays, and a test holds the two to the same candidates.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from pgmatch.compare.cores import CORES, on_every_core
from pgmatch.compare.records import Bools, Doubles, Ints

# As pgmatch._index_for_scan packs them.
PROBE = np.dtype(
    {
        "names": ["key", "sketch", "record", "weight", "reach", "min_shared", "by_letters"],
        "formats": [">i8", ">i8", ">i8", ">f8", ">i2", "i1", "?"],
    }
)
SLOT_TOPS, SLOT_RESTS = 0x888888888888800, 0x777777777777700  # the top bit of each slot of a sketch, and the others
GAIN, COST = 5, 2  # as in pgmatch._sketches_agree
FIVE_LETTERS = 0x10000


@dataclass(frozen=True)
class Plan:
    """The part of a build's plan that a scan needs. With `one_way`, a pair is only found from its earlier side."""

    k: int
    margin: int
    crossed: int
    one_way: bool


class Found(NamedTuple):
    """Records in ascending order, each once for every candidate that it has."""

    records: Ints
    others: Ints


class _Hits(NamedTuple):
    """Places in the index: a probe, and an entry near it whose sketch agrees well enough."""

    probes: Ints
    entries: Ints
    shared: Ints


def scan(plan: Plan, packed: Iterable[bytes]) -> Iterator[Found]:
    """Each of `packed` holds all the probes of some records."""
    index = _Index(packed)

    def candidates(probes: Ints) -> Found:
        return _best(plan.k, index.contenders(index.hits(plan, np.sort(probes))))

    for start in range(0, len(index.parts), 2 * CORES):
        yield from on_every_core(candidates, index.parts[start : start + 2 * CORES])


class _Index:
    """All entries in the order of the btree `keys_in_order`. `parts` has the places of each part's own entries."""

    def __init__(self, packed: Iterable[bytes]) -> None:
        frames = [_unpack(part) for part in packed]
        ends = np.cumsum([len(frame) for frame in frames])
        entries = pl.concat(frames, rechunk=True)
        frames.clear()
        order = entries.select(pl.arg_sort_by("key", "sketch", "record")).to_series().to_numpy()
        self.keys, self.sketches, self.records, self.weights, self.reach, self.min_shared, self.by_letters = (
            entries.drop_in_place(name).to_numpy()[order] for name in entries.columns
        )
        places = np.empty(len(order), np.int64)
        places[order] = np.arange(len(order))
        self.parts = np.split(places, ends[:-1])
        self.blocks = _Runs(_starts(self.keys >> 32))
        # A record makes one key twice if, say, its phone is also its fax. A window begins beyond both entries.
        self.repeats = _Runs(_starts(self.keys, self.sketches, self.records))

    def hits(self, plan: Plan, probes: Ints) -> _Hits:
        """In the order of the probes."""
        probes, entries = self._windows(probes, plan.one_way)
        own, near, min_shared = self.sketches[probes], self.sketches[entries], self.min_shared[probes]
        filled = _filled_slots(own)
        shared = _shared_slots(own, filled, near)
        if plan.crossed:
            crosswise = _shared_slots(_swap_names(own, plan.crossed), filled, near) - 1
            np.maximum(shared, crosswise, out=shared, where=min_shared > 0)
        lettered = np.flatnonzero(self.by_letters[probes])
        shared[lettered] += self.keys[probes[lettered]] ^ self.keys[entries[lettered]] < FIVE_LETTERS
        both_filled = _count_slots(filled & _filled_slots(near))
        agree = (shared >= min_shared) & (GAIN * shared > plan.margin + COST * both_filled)
        kept = np.flatnonzero(agree | (min_shared == 0))
        kept = kept[self.records[probes[kept]] != self.records[entries[kept]]]
        return _Hits(probes[kept], entries[kept], shared[kept])

    def _windows(self, probes: Ints, one_way: bool) -> tuple[Ints, Ints]:
        """Each probe, repeated for every entry of its block that is within its reach."""
        reach, block, own = self.reach[probes], self.blocks.around(probes), self.repeats.around(probes)
        starts = own.stop if one_way else np.maximum(own.start - reach, block.start)
        sizes = np.minimum(own.stop + reach, block.stop) - starts
        return np.repeat(probes, sizes), np.arange(sizes.sum()) + np.repeat(starts - np.cumsum(sizes) + sizes, sizes)

    def contenders(self, hits: _Hits) -> pl.DataFrame:
        """A row for each record and each sketch that it found, with the first and last record of that sketch."""
        found = pl.DataFrame({"record": self.records[hits.probes], "sketch": self.sketches[hits.entries]})
        order = found.select(pl.arg_sort_by("record", "sketch", pl.int_range(pl.len()))).to_series().to_numpy()
        records, sketches = (column.to_numpy()[order] for column in found)
        probes, others = hits.probes[order], self.records[hits.entries[order]]
        # A key counts once, however many identical records it found.
        new_sketch = _starts(records, sketches)
        per_sketch, per_key = np.flatnonzero(new_sketch), np.flatnonzero(new_sketch | _starts(self.keys[probes]))
        key_weights: Doubles = np.maximum.reduceat(self.weights[probes], per_key)
        weights = np.bincount(np.cumsum(new_sketch[per_key]) - 1, key_weights)
        return pl.DataFrame(
            {
                "record": records[per_sketch],
                "other": np.minimum.reduceat(others, per_sketch),
                "last": np.maximum.reduceat(others, per_sketch),
                "weight": weights + np.maximum.reduceat(hits.shared[order], per_sketch),
            }
        )


class _Span(NamedTuple):
    start: Ints
    stop: Ints


class _Runs:
    """Stretches of equal entries in the index."""

    def __init__(self, starts: Bools) -> None:
        self._numbers = np.cumsum(starts, dtype=np.int32)
        self._bounds = np.append(np.flatnonzero(starts), len(starts)).astype(np.int32)

    def around(self, places: Ints) -> _Span:
        numbers = self._numbers[places]
        return _Span(self._bounds[numbers - 1].astype(np.int64), self._bounds[numbers].astype(np.int64))


def _best(k: int, contenders: pl.DataFrame) -> Found:
    # Each reading of a record has a sketch of its own. It is enough to merge those among the leaders.
    merged = _leaders(contenders, 3 * k).unique(["record", "other"], keep="first", maintain_order=True)
    ranked = merged.filter(_ranks(merged) < k)
    copies = ranked.filter(pl.col("last") != pl.col("other")).with_columns(other="last")
    best = _leaders(pl.concat([ranked, copies]), k)
    return Found(best["record"].to_numpy(), best["other"].to_numpy())


def _leaders(contenders: pl.DataFrame, count: int) -> pl.DataFrame:
    in_order = contenders.sort("record", "weight", "other", descending=[False, True, False])
    return in_order.filter(_ranks(in_order) < count)


def _ranks(in_order: pl.DataFrame) -> Ints:
    """Each row's place among those of its record, from 0."""
    places = np.arange(len(in_order))
    return np.asarray(places - np.maximum.accumulate(places * _starts(in_order["record"].to_numpy())))


def _unpack(packed: bytes) -> pl.DataFrame:
    probes = np.frombuffer(packed, PROBE)
    return pl.DataFrame({name: probes[name].astype(PROBE[name].newbyteorder("=")) for name in PROBE.names or ()})


def _starts(*columns: Ints) -> Bools:
    """Which rows differ from the one before."""
    starts = np.ones(len(columns[0]), np.bool_)
    starts[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return starts


def _filled_slots(sketches: Ints) -> Ints:
    return (((sketches & SLOT_RESTS) + SLOT_RESTS) | sketches) & SLOT_TOPS


def _count_slots(top_bits: Ints) -> Ints:
    return np.asarray(np.bitwise_count(top_bits).view(np.int8))


def _shared_slots(sketches: Ints, filled: Ints, others: Ints) -> Ints:
    return _count_slots(filled & ~_filled_slots(sketches ^ others))


def _swap_names(sketches: Ints, crossed: int) -> Ints:
    return ((sketches & crossed) >> 4) | ((sketches << 4) & crossed) | (sketches & ~(crossed | crossed >> 4))

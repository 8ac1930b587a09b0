"""Finding a whole build's candidates in one scan of its keys, without a search of the index for each key.

SQL makes the keys and says what each asks of a neighbour. The steps here are those of sql/40_candidates/4_ranking.sql,
on whole arrays, and a test holds the two to the same candidates.
"""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from pgmatch.compare.cores import CORES
from pgmatch.compare.records import Bools, Doubles, Ints
from pgmatch.compare.words import spans

# As pgmatch._store_probes packs them.
PROBE = np.dtype(
    {
        "names": ["key", "sketch", "record", "weight", "reach", "min_shared", "by_letters"],
        "formats": [">i8", ">i8", ">i8", ">f8", ">i2", "i1", "?"],
    }
)
SLOT_TOPS, SLOT_RESTS = 0x888888888888800, 0x777777777777700  # the top bit of each slot of a sketch, and the others
GAIN, COST = 5, 2  # as in pgmatch._sketches_agree
PLACE, TWO_MORE_LETTERS = 0xFFFFFFFF, 0xFFFF0000  # the low half of a key, and the start of that
NONE_FOUND = pl.DataFrame(schema={"record": pl.Int64, "other": pl.Int64})


@dataclass(frozen=True)
class Plan:
    """The part of a build's plan that a scan needs."""

    k: int
    margin: int
    crossed: int
    one_way: bool  # a pair within a source is only found from its earlier side
    targets: dict[int, list[int]]  # the sources that each source looks in


class Origins:
    """Each record's source, and the hash of its value in `block_by`."""

    def __init__(self, ids: Ints, sources: Ints, blocks: Ints) -> None:
        order = np.argsort(ids, kind="stable")
        self.ids, self.sources, self.blocks = ids[order], sources[order], blocks[order]
        self.all_alike = (sources == sources[0]).all() and (blocks == blocks[0]).all()

    def source_of(self, record: int) -> int:
        return int(self.sources[np.searchsorted(self.ids, record)])

    def rightly_in(self, target: int, contenders: pl.DataFrame) -> pl.DataFrame:
        """Hashes can collide, so a key may lead to another source or block."""
        if self.all_alike and self.sources[0] == target:
            return contenders
        own, other = (np.searchsorted(self.ids, contenders[side].to_numpy()) for side in ("record", "other"))
        return contenders.filter((self.sources[other] == target) & (self.blocks[other] == self.blocks[own]))


class Found(NamedTuple):
    """Records, each once for every candidate that it has."""

    records: Ints
    others: Ints


class _Windows(NamedTuple):
    """Places in the index: each probe, and the stretch of entries that are within its block and its reach."""

    probes: Ints
    starts: Ints
    stops: Ints


class _Hits(NamedTuple):
    """Places in the index: a probe, and an entry near it whose sketch agrees well enough."""

    probes: Ints
    entries: Ints
    shared: Ints


def scan(plan: Plan, origins: Origins, packed: Iterable[bytes]) -> Iterator[Found]:
    """Each of `packed` holds all the probes of some records of one source."""
    index = _Index(packed)

    def candidates(probes: Ints) -> Found:
        source = origins.source_of(index.records[probes[0]])
        found = [candidates_in(target, source, probes) for target in plan.targets.get(source, [])]
        both = pl.concat([NONE_FOUND, *found])
        return Found(both["record"].to_numpy(), both["other"].to_numpy())

    def candidates_in(target: int, source: int, probes: Ints) -> pl.DataFrame:
        if target == source:
            windows = index.own_windows(np.sort(probes), plan.one_way)
        else:
            windows = index.windows_in(probes, source ^ target)
        contenders = _best_sketches(plan.k, index.sketches_found(index.hits(plan, windows)))
        return _leaders(origins.rightly_in(target, contenders), plan.k).select(NONE_FOUND.columns)

    # The caller stores one part while the next are worked out.
    with ThreadPoolExecutor(CORES) as pool:
        yield from pool.map(candidates, index.parts)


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

    def hits(self, plan: Plan, windows: _Windows) -> _Hits:
        """In the order of the probes."""
        entries, window = spans(windows.starts, windows.stops - windows.starts)
        probes = windows.probes[window]
        own, near, min_shared = self.sketches[probes], self.sketches[entries], self.min_shared[probes]
        filled = _filled_slots(own)
        shared = _shared_slots(own, filled, near)
        if plan.crossed:
            crosswise = _shared_slots(_swap_names(own, plan.crossed), filled, near) - 1
            np.maximum(shared, crosswise, out=shared, where=min_shared > 0)
        lettered = np.flatnonzero(self.by_letters[probes])
        shared[lettered] += (self.keys[probes[lettered]] ^ self.keys[entries[lettered]]) & TWO_MORE_LETTERS == 0
        both_filled = _count_slots(filled & _filled_slots(near))
        agree = (shared >= min_shared) & (GAIN * shared > plan.margin + COST * both_filled)
        kept = np.flatnonzero(agree | (min_shared == 0))
        kept = kept[self.records[probes[kept]] != self.records[entries[kept]]]
        return _Hits(probes[kept], entries[kept], shared[kept])

    def own_windows(self, probes: Ints, one_way: bool) -> _Windows:
        """What ascending probes see in their own source, where each stands on its own entry."""
        reach, block, own = self.reach[probes], self.blocks.around(probes), self.repeats.around(probes)
        starts = own.stop if one_way else np.maximum(own.start - reach, block.start)
        return _Windows(probes, starts, np.minimum(own.stop + reach, block.stop))

    def windows_in(self, probes: Ints, sources: int) -> _Windows:
        """What probes see in another source. `sources` is the XOR of the two numbers: see pgmatch._key_in."""
        probes = probes[self.reach[probes] > 0]
        keys = self.keys[probes] ^ (sources << 32)
        order = np.argsort(keys)
        probes, keys = probes[order], keys[order]
        places, reach = self._bisect(keys, self.sketches[probes], self.records[probes]), self.reach[probes]
        starts = np.maximum(places - reach, np.searchsorted(self.keys, keys & ~PLACE))
        return _Windows(probes, starts, np.minimum(places + reach, np.searchsorted(self.keys, keys | PLACE, "right")))

    def _bisect(self, keys: Ints, sketches: Ints, records: Ints) -> Ints:
        """Where such entries would stand."""
        low, high = np.searchsorted(self.keys, keys), np.searchsorted(self.keys, keys, "right")
        while len(at := np.flatnonzero(low < high)):
            middle = (low[at] + high[at]) // 2
            sketch = self.sketches[middle]
            before = (sketch < sketches[at]) | (sketch == sketches[at]) & (self.records[middle] < records[at])
            low[at[before]], high[at[~before]] = middle[before] + 1, middle[~before]
        return low

    def sketches_found(self, hits: _Hits) -> pl.DataFrame:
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


def _best_sketches(k: int, found: pl.DataFrame) -> pl.DataFrame:
    """Identical records take one of the k ranks, and only the first and the last of them go on."""
    # Each reading of a record has a sketch of its own. It is enough to merge those among the leaders.
    merged = _leaders(found, 3 * k).unique(["record", "other"], keep="first", maintain_order=True)
    ranked = merged.filter(_ranks(merged) < k)
    return pl.concat([ranked, ranked.filter(pl.col("last") != pl.col("other")).with_columns(other="last")])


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

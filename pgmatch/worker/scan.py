"""Finding a whole build's candidates in one scan of its keys, without a search of the index for each key.

SQL makes the keys and says what each asks of a neighbour. The steps here are those of sql/40_candidates/4_ranking.sql,
on whole arrays, and a test holds the two to the same candidates. A block lies within one part of the keys, so each part
gives its hits on its own. They are then gathered by record, and ranked.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pgmatch.cluster.post import Topic
from pgmatch.compare.records import Bools, Doubles, Ints
from pgmatch.compare.words import spans

# As pgmatch._store_probes packs them.
PROBE = np.dtype(
    {
        "names": ["key", "sketch", "record", "block", "weight", "reach", "min_shared", "by_letters"],
        "formats": [">i8", ">i8", ">i8", ">i8", ">f8", ">i2", "i1", "?"],
    }
)
SLOT_TOPS, SLOT_RESTS = 0x888888888888800, 0x777777777777700  # the top bit of each slot of a sketch, and the others
GAIN, COST = 5, 2  # as in pgmatch._sketches_agree
PLACE, TWO_MORE_LETTERS = 0xFFFFFFFF, 0xFFFF0000  # the low half of a key, and the start of that
WINDOW_ENTRIES = 1_000_000  # that are compared at once

# A record's probe found the other in a `target` source. Hashes can collide, so a `stray` is of another source or block.
HITS = Topic(
    "hits",
    pl.Schema(
        dict.fromkeys(["record", "other", "sketch", "key"], pl.Int64())
        | {"weight": pl.Float64(), "target": pl.Int16(), "shared": pl.Int8(), "stray": pl.Boolean()}
    ),
)
SAMPLE_HITS = Topic("sample hits", HITS.schema)


@dataclass(frozen=True)
class Plan:
    """The part of a build's plan that a scan needs."""

    k: int
    margin: int
    crossed: int
    one_way: bool  # a pair within a source is only found from its earlier side
    targets: dict[int, list[int]]  # the sources that each source looks in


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


def ranked(k: int, hits: pl.DataFrame) -> Found:
    """The best k in each target, from all the hits of some records."""
    found = [hits.select("record", "other").clear()]
    for own in hits.partition_by("target"):
        contenders = _best_sketches(k, _sketches_found(own)).join(own.filter("stray"), ["record", "other"], "anti")
        found.append(_leaders(contenders, k).select("record", "other"))
    return Found(*(column.to_numpy() for column in pl.concat(found)))


class Index:
    """The entries of one part, in the order of the btree `keys_in_order`. `packed` has probes with their source."""

    def __init__(self, packed: Iterable[tuple[int, bytes]]) -> None:
        entries = pl.concat([_unpack(source, probes) for source, probes in [(0, b""), *packed]], rechunk=True)
        order = entries.select(pl.arg_sort_by("key", "sketch", "record")).to_series().to_numpy()

        def column(name: str) -> NDArray[Any]:
            return np.asarray(entries.drop_in_place(name).to_numpy()[order])

        self.keys, self.sketches, self.records = column("key"), column("sketch"), column("record")
        self.sources, self.block_values, self.weights = column("source"), column("block"), column("weight")
        self.reach, self.min_shared, self.by_letters = column("reach"), column("min_shared"), column("by_letters")
        self.blocks = _Runs(_starts(self.keys >> 32))
        # A record makes one key twice if, say, its phone is also its fax. A window begins beyond both entries.
        self.repeats = _Runs(_starts(self.keys, self.sketches, self.records))

    def hits(self, plan: Plan, probes: Ints) -> Iterator[pl.DataFrame]:
        """What the entries at these places find, some of them at a time and in that order."""
        step = WINDOW_ENTRIES // (2 * int(self.reach.max(initial=1)))
        for start in range(0, len(probes), step):
            some = np.sort(probes[start : start + step])
            for source, targets in plan.targets.items():
                own = some[self.sources[some] == source]
                for target in targets:
                    if target == source:
                        windows = self._own_windows(own, plan.one_way)
                    else:
                        windows = self._windows_in(own, source ^ target)
                    yield self._describe(self._hits(plan, windows), target)

    def _describe(self, hits: _Hits, target: int) -> pl.DataFrame:
        probes, entries = hits.probes, hits.entries
        columns = {
            "record": self.records[probes],
            "other": self.records[entries],
            "sketch": self.sketches[entries],
            "key": self.keys[entries] & ~PLACE | self.keys[probes] & PLACE,  # as it looks in the target
            "weight": self.weights[probes],
            "target": np.full(len(probes), target, np.int16),
            "shared": hits.shared,
            "stray": (self.sources[entries] != target) | (self.block_values[entries] != self.block_values[probes]),
        }
        return pl.DataFrame(columns, HITS.schema)

    def _hits(self, plan: Plan, windows: _Windows) -> _Hits:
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

    def _own_windows(self, probes: Ints, one_way: bool) -> _Windows:
        """What ascending probes see in their own source, where each stands on its own entry."""
        reach, block, own = self.reach[probes], self.blocks.around(probes), self.repeats.around(probes)
        starts = own.stop if one_way else np.maximum(own.start - reach, block.start)
        return _Windows(probes, starts, np.minimum(own.stop + reach, block.stop))

    def _windows_in(self, probes: Ints, sources: int) -> _Windows:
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


def _sketches_found(hits: pl.DataFrame) -> pl.DataFrame:
    """A row for each record and each sketch that it found, with the first and last record of that sketch."""
    order = hits.select(pl.arg_sort_by("record", "sketch", "key")).to_series().to_numpy()
    records, sketches, keys, others, weights, shared = (
        hits[name].to_numpy()[order] for name in ("record", "sketch", "key", "other", "weight", "shared")
    )
    # A key counts once, however many identical records it found.
    new_sketch = _starts(records, sketches)
    per_sketch, per_key = np.flatnonzero(new_sketch), np.flatnonzero(new_sketch | _starts(keys))
    key_weights: Doubles = np.maximum.reduceat(weights, per_key)
    totals = np.bincount(np.cumsum(new_sketch[per_key]) - 1, key_weights)
    return pl.DataFrame(
        {
            "record": records[per_sketch],
            "other": np.minimum.reduceat(others, per_sketch),
            "last": np.maximum.reduceat(others, per_sketch),
            "weight": totals + np.maximum.reduceat(shared, per_sketch),
        }
    )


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


def _unpack(source: int, packed: bytes) -> pl.DataFrame:
    probes = np.frombuffer(packed, PROBE)
    columns = {name: probes[name].astype(PROBE[name].newbyteorder("=")) for name in PROBE.names or ()}
    return pl.DataFrame(columns | {"source": np.full(len(probes), source, np.int16)})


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

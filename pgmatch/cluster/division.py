"""Dividing records and their edges into parts that can be linked apart, one range of ids at a time.

A *tie* says that two ids must be in one part, as those of a strong edge must. The connected components of the ties are
found in two sweeps over the ranges: one down, which contracts the graph, and one up. Each component goes
to some part whole, and a record with no tie stays in the part of its own range.
"""

import numpy as np
import polars as pl

from pgmatch.cluster import linkage
from pgmatch.cluster.post import Post, Ranges, Topic
from pgmatch.compare.records import Floats, Ints, Pairs, is_among

_LINKS = pl.Schema({"low": pl.Int64, "high": pl.Int64})
_PLACES = pl.Schema({"record": pl.Int64, "component": pl.Int64})  # a component is named by its lowest id
_EDGES = pl.Schema({"left": pl.Int64, "right": pl.Int64, "score": pl.Float32})

TIES = Topic("ties", _LINKS)  # for the range of `high`
POINTERS = Topic("pointers", _LINKS)  # for the range of `low`, whose component `high` is in
PLACES = Topic("places", _PLACES)  # for the range of the record
GUESTS = Topic("guests", _PLACES)  # for the part of the component
SCORED = Topic("scored", _EDGES)  # for the range of `left`
EDGES = Topic("edges", _EDGES)  # for the part of `left`


class Division:
    def __init__(self, post: Post, ranges: Ranges) -> None:
        self.post, self.ranges = post, ranges

    def tie(self, ones: Ints, others: Ints) -> None:
        ties = pl.DataFrame({"low": np.minimum(ones, others), "high": np.maximum(ones, others)})
        self.post.send(TIES, ties, self.ranges.of(ties["high"]))

    def add_edges(self, left: Ints, right: Ints, scores: Floats) -> None:
        self.post.send(SCORED, pl.DataFrame({"left": left, "right": right, "score": scores}), self.ranges.of(left))

    def divide(self, lowest: float) -> None:
        """Once all ties and edges are in. An edge under `lowest` is dropped unless its record has a tie."""
        starts = self.ranges.starts.tolist()
        for start in reversed(starts):
            self._contract(start)
        for start in starts:
            self._send_to_parts(start, self._places(start), lowest)

    def records(self, part: int, own: Ints) -> Ints:
        """The ids of a part, given those in its `own` range. A tie may have brought some that are no records."""
        away, guests = (self.post.collect(topic, part)["record"].to_numpy() for topic in (PLACES, GUESTS))
        return np.sort(np.concatenate([own[~is_among(own, away)], guests]))

    def edges(self, part: int) -> pl.DataFrame:
        """Those whose left record is in a part, in order. Of two scores for one pair, the lower stands."""
        edges = self.post.collect(EDGES, part).sort("left", "right", "score")
        return edges.unique(["left", "right"], keep="first", maintain_order=True)

    def with_components(self, ids: Ints) -> Ints:
        """These ids, and all that are in a component with one of them."""
        components = self._select(PLACES, self.ranges.of(ids), "record", ids)["component"].to_numpy()
        fellows = self._select(GUESTS, self.ranges.spread(components), "component", components)["record"]
        return np.union1d(ids, fellows.to_numpy())

    def _select(self, topic: Topic, parts: Ints, column: str, values: Ints) -> pl.DataFrame:
        wanted = pl.col(column).is_in(pl.Series(values).implode())
        found = (self.post.collect(topic, part).filter(wanted) for part in np.unique(parts).tolist())
        return pl.concat([topic.schema.to_frame(), *found])

    def _contract(self, start: int) -> None:
        """Take a range's ids out of the graph. Each points at the lowest that it reaches, which takes over its ties."""
        ties = self.post.collect(TIES, start)
        ids, ends = np.unique(np.concatenate([ties["low"], ties["high"]]), return_inverse=True)
        lowest = ids[linkage.components(len(ids), Pairs(ends[: len(ties)], ends[len(ties) :]))]
        below, settled = (ids < start) & (ids != lowest), lowest >= start
        self.tie(lowest[below], ids[below])
        self._place(pl.DataFrame({"record": ids[settled], "component": lowest[settled]}))
        pointers = pl.DataFrame({"low": lowest, "high": ids}).filter((ids >= start) & ~settled)
        self.post.send(POINTERS, pointers, self.ranges.of(pointers["low"]))

    def _places(self, start: int) -> pl.DataFrame:
        """The components of a range's ids. Those that point at them are told theirs."""
        places = self.post.collect(PLACES, start)
        pointers = self.post.collect(POINTERS, start).join(places, left_on="low", right_on="record", how="left")
        roots = pointers.filter(pl.col("component").is_null()).select(record="low", component="low").unique()
        self._place(pl.concat([roots, pointers.select(record="high", component=pl.coalesce("component", "low"))]))
        return pl.concat([places, roots])

    def _place(self, places: pl.DataFrame) -> None:
        self.post.send(PLACES, places, self.ranges.of(places["record"]))

    def _send_to_parts(self, start: int, places: pl.DataFrame, lowest: float) -> None:
        places = places.with_columns(part=self.ranges.spread(places["component"]))
        self.post.send(GUESTS, places, places["part"].to_numpy())
        edges = self.post.collect(SCORED, start).join(places, left_on="left", right_on="record", how="left")
        edges = edges.filter(pl.col("part").is_not_null() | (pl.col("score") >= lowest))
        self.post.send(EDGES, edges, edges["part"].fill_null(start).to_numpy())

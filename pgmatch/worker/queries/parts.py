"""What the tasks of a run read, send each other, and stage for its end."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pgmatch.cluster.entity_ids import Events
from pgmatch.cluster.post import Ranges, Topic
from pgmatch.compare.records import Ints
from pgmatch.database.calls import call
from pgmatch.database.session import Connection
from pgmatch.worker.queries.reading import ScoredPairs, Setup
from pgmatch.worker.queries.writing import EdgeRows, MemberRows
from pgmatch.worker.scan import Plan


class Course(NamedTuple):
    """How a run goes about its work."""

    sampled: bool  # training reads a sample, and not the whole build
    from_edges: bool  # the stored edges take the place of candidates
    scans_sample: bool  # the scan finds the neighbours of that sample, so training needs no index
    beside_changes: bool  # live changes go on until it is published


class Overtaken(NamedTuple):
    """What live changes did during a rebuild."""

    fresh: Ints  # records that were just made in the new build
    touched: Ints  # those, the records that went, and all that were linked again


@dataclass(frozen=True)
class Parts:
    """It is the run's `Post`."""

    connection: Connection
    setup: Setup

    def _rows(self, function: str, *arguments: object) -> list[tuple[Any, ...]]:
        return call(self.connection, function, self.setup.id, self.setup.build, *arguments)

    def _ints(self, function: str, *arguments: object) -> Ints:
        return np.asarray(self._rows(function, *arguments)[0][0], np.int64)

    def course(self) -> Course:
        return Course(*self._rows("_work_course")[0])

    def ranges(self, step: str) -> Ranges:
        return Ranges(self._ints("_work_ranges", step))

    def send(self, topic: Topic, rows: pl.DataFrame, parts: Ints) -> None:
        addressed = rows.select(topic.schema.names()).with_columns(part=parts)
        if parcels := addressed.partition_by("part", as_dict=True, include_key=False):
            packed = [parcel.write_ipc_stream(None, compression="lz4").getvalue() for parcel in parcels.values()]
            self.send_packed(topic.name, np.array([part for (part,) in parcels], np.int64), packed)

    def collect(self, topic: Topic, part: int) -> pl.DataFrame:
        parcels = map(pl.read_ipc_stream, self.collect_packed(topic.name, np.array([part])))
        return pl.concat([topic.schema.to_frame(), *parcels], rechunk=True)

    def send_packed(self, topic: str, parts: Ints, parcels: list[bytes]) -> None:
        self._rows("_work_send", topic, parts, parcels)

    def collect_packed(self, topic: str, parts: Ints) -> list[bytes]:
        return [packed for (packed,) in self._rows("_work_collect", topic, parts)]

    def scan_plan(self) -> Plan:
        k, margin, crossed, one_way, targets = self._rows("_work_scan_plan")[0]
        return Plan(k, margin, crossed, one_way, {int(source): own for source, own in targets.items()})

    def probes(self, part: int) -> list[tuple[int, bytes]]:
        """Each with the source of its records."""
        return [(source, packed) for source, packed in self._rows("_work_probes", part)]

    def training_sample(self) -> Ints:
        """In random order."""
        return self._ints("_work_training_sample")

    def source_sizes(self) -> Ints:
        """By the source's number."""
        return self._ints("_work_source_sizes")

    def seek_candidates(self, silent: int | None) -> None:
        self._rows("_work_seek_candidates", silent)

    def all_ids(self, first: int, last: int) -> Ints:
        """With the aliases that take no part in matching."""
        return self._ints("_work_all_ids", first, last)

    def stored_edges(self, first: int, last: int) -> ScoredPairs:
        """Those whose left record is in a range, without extras."""
        return ScoredPairs(*self._rows("_work_stored_edges", first, last)[0])

    def ties(self, first: int, last: int) -> tuple[Ints, Ints]:
        records, others = self._rows("_work_ties", first, last)[0]
        return records, others

    def stage(self, edges: EdgeRows, members: MemberRows, events: Events) -> None:
        """`edges` are all those whose left record is among the members."""
        self._rows("_work_stage_edges", members.ids, *edges.columns())
        self._rows("_work_stage_members", *members)
        if len(events.olds) and self.setup.loaded:
            self._rows("_work_stage_history", events.merges, events.olds, events.news, events.sizes, events.records)

    def catch_up(self) -> Overtaken:
        return Overtaken(*self._rows("_work_catch_up")[0])

    def set_aside(self, ids: Ints) -> Ints:
        """Gives those of the ids that are records."""
        return self._ints("_work_set_aside", ids)

    def publish(self) -> None:
        self._rows("_work_publish")

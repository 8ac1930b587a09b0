"""Naming groups so that entity ids stay put.

The oldest id survives a merge, and the largest part keeps it in a split. A split that reverses a merge gives the
merged id back.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from pgmatch.compare.records import Bools, Ints


class Arrival(NamedTuple):
    """An earlier event that brought some records from the id `origin` into what is now `entity`."""

    entity: int
    origin: int
    merged: bool  # the id `origin` ended there; otherwise other records kept it
    time: float
    records: Ints


@dataclass(frozen=True)
class Events:
    """Merges and splits, each from an old id to a new. `records` lists those that moved, `sizes` of them by each."""

    merges: Bools
    olds: Ints
    news: Ints
    sizes: Ints
    records: Ints


@dataclass(frozen=True)
class Naming:
    """Each position's entity, and the events that led there."""

    entities: Ints
    events: Events


def name_groups(
    records: Ints,
    old_entities: Ints,
    groups: Ints,
    new_ids: Callable[[Ints], Ints],
    arrivals_in: Callable[[Ints], Sequence[Arrival]],
) -> Naming:
    """`groups` gives each position the lowest position of its group. Ids rise with time, so the least is the oldest.

    `new_ids` is given the first record of each group that needs one.
    `arrivals_in` gives the history of some entities, oldest first. It is asked only about those that split.
    """
    parts = _parts(old_entities, groups, records)
    parts = parts.with_columns(claim=_claims(parts, arrivals_in))
    heirs = _largest_first(parts, "claim").unique("claim", keep="first")
    unnamed = np.iinfo(np.int64).max
    names = np.full(len(groups), unnamed)
    np.minimum.at(names, heirs["group"].to_numpy(), heirs["claim"].to_numpy())
    group = parts["group"].to_numpy()
    if len(orphans := np.unique(group[names[group] == unnamed])):
        names[orphans] = new_ids(records[orphans])
    return Naming(names[groups], _events(parts.with_columns(new=names[group])))


def _parts(old_entities: Ints, groups: Ints, records: Ints) -> pl.DataFrame:
    """The records that each old entity gives to each group."""
    members = pl.DataFrame({"old": old_entities, "group": groups, "records": records})
    return members.group_by("old", "group").agg("records", size=pl.len())


def _largest_first(parts: pl.DataFrame, within: str) -> pl.DataFrame:
    return parts.sort(within, "size", "group", descending=[False, True, False])


def _claims(parts: pl.DataFrame, arrivals_in: Callable[[Ints], Sequence[Arrival]]) -> Ints:
    """The id that each part competes for: its entity's, or the one that it had before it joined that entity."""
    claims = parts["old"].to_numpy(writable=True).copy()
    split = parts.with_row_index().filter(pl.col("old").is_duplicated())
    if split.is_empty():
        return claims
    histories: dict[int, list[Arrival]] = defaultdict(list)
    for arrival in arrivals_in(split["old"].unique().to_numpy()):
        histories[arrival.entity].append(arrival)
    sharing = parts.filter(pl.col("group").is_in(split["group"].implode()))
    present = set(sharing.select("old", "group").iter_rows())
    for (entity,), pieces in split.filter(pl.col("old").is_in(list(histories))).group_by("old"):
        members = dict(zip(pieces["index"], map(set, pieces["records"].to_list()), strict=True))
        for part, arrival in _reversed_arrivals(members, histories[entity]):
            # An id that lives on elsewhere is claimed only by a part that rejoins it.
            if arrival.merged or (arrival.origin, parts["group"][part]) in present:
                claims[part] = arrival.origin
    return claims


def _reversed_arrivals(parts: dict[int, set[int]], history: Sequence[Arrival]) -> Iterator[tuple[int, Arrival]]:
    """The parts of one entity that leave as they came: what one event brought, with any rows that came later."""
    part_of = {record: part for part, records in parts.items() for record in records}
    brought: dict[int, list[Arrival]] = defaultdict(list)
    accounted: set[int] = set()
    for arrival, core in reversed(_with_cores(history, set(part_of))):
        holders = {part_of[record] for record in core}
        if len(holders) == 1 and not core <= accounted:
            part = holders.pop()
            brought[part].append(arrival)
            accounted |= parts[part].intersection(arrival.records.tolist())
    for part, (*later, first) in brought.items():
        if parts[part] <= accounted and all(arrival.time > first.time for arrival in later):
            yield part, first


def _with_cores(history: Sequence[Arrival], present: set[int]) -> list[tuple[Arrival, set[int]]]:
    """Each arrival with its records, less those that its origin had itself taken in by an earlier merge."""
    taken_in: dict[int, int] = {}
    cores = []
    for arrival in history:
        records = present.intersection(arrival.records.tolist())
        own = {record for record in records if taken_in.get(record, arrival.origin) == arrival.origin}
        cores.append((arrival, own or records))
        if arrival.merged:
            taken_in |= dict.fromkeys(records, arrival.origin)
    return cores


def _events(parts: pl.DataFrame) -> Events:
    """An id that no group keeps is merged into the one that has its largest part. All other moves are splits."""
    kept = pl.col("old").is_in(parts["new"].implode())
    moves = _largest_first(parts.filter(pl.col("old") != pl.col("new")), "old")
    moves = moves.with_columns(merged=pl.col("old").is_first_distinct() & ~kept)
    merges, olds, news = (moves[column].to_numpy() for column in ("merged", "old", "new"))
    records = moves["records"].explode().drop_nulls().to_numpy()
    return Events(merges, olds, news, moves["size"].to_numpy().astype(np.int64), records)

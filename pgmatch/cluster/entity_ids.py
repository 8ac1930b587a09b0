"""Naming groups so that entity ids stay put: the oldest survives a merge, the largest part keeps it in a split."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from pgmatch.compare.records import Bools, Ints


@dataclass(frozen=True)
class Naming:
    """Each position's entity, and the events that led there: a merge or else a split, from an old id to a new."""

    entities: Ints
    merges: Bools
    olds: Ints
    news: Ints


def name_groups(old_entities: Ints, groups: Ints, new_ids: Callable[[int], Ints]) -> Naming:
    """`groups` gives each position the lowest position of its group. Ids rise with time, so the least is the oldest."""
    parts = pl.DataFrame({"old": old_entities, "group": groups}).group_by("old", "group").len()
    parts = parts.sort("old", "len", "group", descending=[False, True, False])
    old, group = parts["old"].to_numpy(), parts["group"].to_numpy()
    inherits = np.diff(old, prepend=-1) != 0
    unnamed = np.iinfo(np.int64).max
    names = np.full(len(groups), unnamed)
    np.minimum.at(names, group[inherits], old[inherits])
    orphans = np.unique(group[names[group] == unnamed])
    if len(orphans):
        names[orphans] = new_ids(len(orphans))
    moved = names[group] != old
    return Naming(names[groups], inherits[moved], old[moved], names[group[moved]])

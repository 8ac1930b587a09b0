"""Contact details that many plainly different records share, such as a switchboard, a mailbox and a campus address.

Such values come together, so a pair that agrees in all of them has only one thing in common: the crowd.
"""

import numpy as np
import polars as pl

from pgmatch.compare.comparisons import Layout
from pgmatch.compare.frequencies import Lookup, checksums
from pgmatch.domain.kinds import with_trait

CROWD = 10  # names that start differently, which is more than a household has, or the typos of one name


def shareable(layout: Layout) -> list[int]:
    """The comparisons whose values a crowd may share."""
    return [at for at in layout.of_kind("address", *with_trait("identifying")) if at not in layout.name_parts]


def find_crowds(layout: Layout, columns: list[pl.Series]) -> Lookup:
    """For each value that a crowd shares, the surprise of finding it in a record."""
    starts = columns[layout.name_parts[0]].str.head(2)
    keys, surprises = [np.empty(0, np.int64)], [np.empty(0)]
    for at in shareable(layout):
        rows = pl.DataFrame({"value": columns[at], "start": starts}).drop_nulls()
        crowds = rows.group_by("value").agg(pl.len(), pl.n_unique("start")).filter(pl.col("start") >= CROWD)
        keys.append(checksums(crowds["value"], at))
        surprises.append(np.log(len(rows) / crowds["len"].to_numpy()))
    return Lookup.of(np.concatenate(keys), np.concatenate(surprises))

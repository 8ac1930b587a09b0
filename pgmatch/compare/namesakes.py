"""Pairs with exactly the same name, which a person should see however the model scores them."""

import numpy as np

from pgmatch.compare.comparisons import NAME_KINDS, Layout
from pgmatch.compare.readings import share_a_value
from pgmatch.compare.records import Bools, Pairs, Records

MOST_DIFFERENCES = 1  # other fields, none of them a date


def unrefuted_namesakes(layout: Layout, records: Records, pairs: Pairs) -> Bools:
    """Which pairs have the same name, and too little else that differs to be plainly two."""
    kinds = [field.kind for field in layout.fields]
    parts = [kinds.index(kind) for kind in NAME_KINDS if kind in kinds]
    names = parts if layout.people and layout.name is None else [layout.naming]
    found, differences = np.arange(len(pairs)), np.zeros(len(pairs), np.int64)
    for at in sorted(range(len(kinds)), key=lambda at: at not in names):
        column = records.values[:, at]
        shared = share_a_value(column.gather(pairs.left[found]), column.gather(pairs.right[found]))
        differs = ~shared.fill_null(at not in names).to_numpy()
        differences[found] += differs * (MOST_DIFFERENCES + 1 if at in names or kinds[at] == "date" else 1)
        found = found[differences[found] <= MOST_DIFFERENCES]
    return differences <= MOST_DIFFERENCES

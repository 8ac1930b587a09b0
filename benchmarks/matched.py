"""A set after its first load, with its true pairs, for benchmarks that look inside the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from candidates import read, true_pairs

import pgmatch
from pgmatch.compare.records import Pairs
from pgmatch.database.connection import Database
from pgmatch.worker import asking
from pgmatch.worker.matcher import Matcher
from pgmatch.worker.queries.reading import Members


@contextmanager
def matched(url: str, folder: Path) -> Iterator[tuple[Matcher, Members, Pairs]]:
    """The true pairs are positions among the members."""
    if linked := (folder / "left.csv.gz").exists():
        pgmatch.link(read(folder, "left"), read(folder, "right"), database=url, name="measured", id="id")
    else:
        pgmatch.dedupe(read(folder, "records"), database=url, name="measured", id="id")
    with asking.opened(Database(url), "measured") as matcher:
        members, truth = matcher.members(None), true_pairs(folder, linked)
        ends = [asking.record_ids(matcher, column.to_list(), side) for side, column in enumerate(truth, 1)]
        yield matcher, members, Pairs.between(*(np.searchsorted(members.ids, end) for end in ends))
    pgmatch.drop("measured", database=url)

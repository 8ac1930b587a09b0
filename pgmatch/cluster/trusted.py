"""Trusted identifiers: fields whose equal values force a match, or whose different values forbid one."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from pgmatch.cluster.connecting import connect
from pgmatch.cluster.linkage import Constraints
from pgmatch.compare.readings import share_a_value
from pgmatch.compare.records import Bools, Floats, Ints, Labels, Pairs, Records


class Trusted(NamedTuple):
    """Positions of fields."""

    forcing: tuple[int, ...]
    forbidding: tuple[int, ...]

    def overrule(self, records: Records, pairs: Pairs, scores: Floats) -> Floats:
        """1 for a forced pair and 0 for a forbidden one, which wins. A missing value says nothing."""

        def compared(field: int, equal: bool) -> Bools:
            column = records.values.to_series(field)
            shared = share_a_value(column.gather(pairs.left), column.gather(pairs.right))
            return (shared == equal).fill_null(False).to_numpy()

        for fields, equal in ((self.forcing, True), (self.forbidding, False)):
            for field in fields:
                scores = np.where(compared(field, equal), np.float32(equal), scores)
        return scores

    def allowed(self, records: Records, pairs: Pairs) -> Pairs:
        return pairs[self.overrule(records, pairs, np.ones(len(pairs), np.float32)) > 0] if self.forbidding else pairs


def with_forced(constraints: Constraints, codes: Ints, declared_free: frozenset[int]) -> Constraints:
    """Add a "same" label for each join that equal codes force. `codes` has a column per field, and 0 for no value.

    A join gives way to a decision, to a forbidding identifier, and to a source that the user called duplicate-free.
    """
    pairs = Labels.none().pairs
    for column in codes.T:
        pairs += _sharing(column, constraints.sources, declared_free, constraints.across_only)
    pairs = pairs.distinct()
    firm = replace(constraints, duplicate_free=declared_free)
    joined = connect(len(codes), pairs, np.ones(len(pairs), np.float32), firm)
    return replace(constraints, labels=constraints.labels + Labels.all(joined.pairs[joined.accepted], True))


def _sharing(codes: Ints, sources: Ints, free: frozenset[int], across_only: bool) -> Pairs:
    """Pairs enough to connect the records of each code: with the first, and with the one before."""
    rows = pl.DataFrame({"code": codes, "source": sources, "at": np.arange(len(codes))}).filter(pl.col("code") != 0)
    at, source = pl.col("at"), pl.col("source")
    # A value that two rows of a duplicate-free source have says nothing about which of them is meant.
    rows = rows.filter(~source.is_in(list(free)) | (pl.len().over("code", "source") == 1))
    rows = rows.filter(pl.len().over("code") > 1)
    if across_only:
        partners = [
            pl.when(source == source.first()).then(at.filter(source != source.first()).first()).otherwise(at.first())
        ]
    else:
        partners = [at.first(), at.shift()]
    found = pl.concat(rows.select(at, other=partner.over("code")) for partner in partners).filter(at != pl.col("other"))
    return Pairs.between(found["at"].to_numpy(), found["other"].to_numpy())

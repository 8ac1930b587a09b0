"""Fields with several values, of which the best pair counts.

A record is compared through its *readings*: rows that hold one value in each field. Reading 0 has each field's first
value, reading 1 its second, and so on. A field that has run out of values repeats its first.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from rapidfuzz import fuzz

from pgmatch.compare.comparisons import Layout
from pgmatch.compare.records import Bools, Floats, Ints, Pairs, Records
from pgmatch.compare.similarities import scored
from pgmatch.compare.words import spans
from pgmatch.domain.kinds import with_trait

SEPARATOR = "\n"  # between the values of a field, as sql/10_normalise/6_several.sql joins them
ALIKE = 0.6  # among many values, some pair is less alike than this by chance, so then the first two stand
COMPARED_CHARACTERS = 100


def share_a_value(left: pl.Series, right: pl.Series) -> pl.Series:
    """Row by row: whether two fields have a value in common, or null if either has none."""
    left, right = left.cast(pl.String), right.cast(pl.String)
    if not any(side.str.contains(SEPARATOR, literal=True).any() for side in (left, right)):
        return left == right
    ones, others = (side.str.split(SEPARATOR).list.filter(pl.element() != "") for side in (left, right))
    return ones.list.set_intersection(others).list.len() > 0


@dataclass(frozen=True)
class Choice:
    """For each pair of records: the readings that hold a field's best pair of values, and how many pairs were tried."""

    rows: Pairs
    tries: Ints


class Readings:
    """`rows` starts with the first reading of each record, so that this has its record's position."""

    def __init__(self, layout: Layout, records: Records) -> None:
        self.layout, self.rows, self.owners = layout, records, np.arange(len(records))
        columns = [column.cast(pl.String) for column in records.values]
        lists = {
            at: column.str.split(SEPARATOR)
            for at, column in enumerate(columns)
            if column.str.contains(SEPARATOR, literal=True).any()
        }
        self.counts = {at: values.list.len().fill_null(1).to_numpy().astype(np.int64) for at, values in lists.items()}
        if not lists:
            return
        further = np.max(list(self.counts.values()), axis=0) - 1
        self._starts = len(records) + np.cumsum(further) - further
        numbers, owners = spans(np.ones(len(records), np.int64), further)
        numbers = np.concatenate([np.zeros(len(records), np.int64), numbers])
        self.owners = np.concatenate([self.owners, owners])
        columns = [column.gather(self.owners) for column in columns]
        for at, values in lists.items():
            own = np.where(numbers < self.counts[at][self.owners], numbers, 0)
            columns[at] = values.gather(self.owners).list.get(pl.Series(own)).replace("", None)
        self.rows = Records(records.ids[self.owners], records.sources[self.owners], pl.DataFrame(columns))

    def choose(self, pairs: Pairs) -> dict[int, Choice]:
        """For each field that has several values in any record."""
        return {field: self._choose(field, pairs) for field in self.counts}

    def hold_the_same(self, field: int, rows: Pairs, others: Pairs) -> Bools:
        """Which of these pairs of readings have the same two values of the field as the others."""
        column = self.rows.values[:, field]
        ends = ((rows.left, others.left), (rows.right, others.right))
        left, right = (column.gather(one).eq_missing(column.gather(other)) for one, other in ends)
        return (left & right).to_numpy()

    def _row(self, records: Ints, numbers: Ints) -> Ints:
        return np.where(numbers == 0, records, self._starts[records] + numbers - 1)

    def _choose(self, field: int, pairs: Pairs) -> Choice:
        counts = self.counts[field]
        combinations = counts[pairs.left] * counts[pairs.right]
        open_pairs = np.flatnonzero(combinations > 1)
        number, at = spans(np.zeros(len(open_pairs), np.int64), combinations[open_pairs])
        pair = open_pairs[at]
        records = pairs[pair]
        on_left, on_right = np.divmod(number, counts[records.right])
        rows = Pairs(self._row(records.left, on_left), self._row(records.right, on_right))

        likeness = self._likeness(field, rows)
        present = likeness >= 0
        if field in self._place:
            likeness = self._of_whole_place(field, records, rows)
        merit = np.where(likeness >= ALIKE, 1 + likeness, present)
        best = np.lexsort((-merit, pair))[np.cumsum(combinations[open_pairs]) - combinations[open_pairs]]
        left, right = pairs.left.copy(), pairs.right.copy()
        left[open_pairs], right[open_pairs] = rows.left[best], rows.right[best]
        return Choice(Pairs(left, right), np.maximum(np.bincount(pair[present], minlength=len(pairs)), 1))

    @property
    def _place(self) -> list[int]:
        """The fields with several values that are parts of an address."""
        fields, kinds = self.layout.fields, with_trait("address_part")
        return [at for at in self.counts if fields[at].kind in kinds or "town" in fields[at].roles]

    def _of_whole_place(self, field: int, records: Pairs, rows: Pairs) -> Floats:
        """An address is chosen whole: all its parts that have as many values as this one share their mean likeness."""
        own, total, parts = self.counts[field], np.zeros(len(rows), np.float32), np.zeros(len(rows), np.float32)
        for part in self._place:
            in_step = self.counts[part] == own
            likeness = self._likeness(part, rows)
            counted = in_step[records.left] & in_step[records.right] & (likeness >= 0)
            total += likeness * counted
            parts += counted
        return np.asarray(total / np.maximum(parts, 1), np.float32)

    def _likeness(self, field: int, rows: Pairs) -> Floats:
        """From 0 to 1, or -1 where a value is missing. It only has to tell the best pair, so it is cheap."""
        column = self.rows.values[:, field]
        left, right = (column.gather(end).str.head(COMPARED_CHARACTERS) for end in (rows.left, rows.right))
        both = left.is_not_null() & right.is_not_null()
        likeness = np.full(len(rows), -1, np.float32)
        if both.any():
            sides = left.filter(both), right.filter(both)
            scorers = [fuzz.ratio] + [fuzz.token_set_ratio] * bool(sides[0].str.contains(" ", literal=True).any())
            likeness[both.to_numpy()] = np.mean([scored(scorer, *sides) for scorer in scorers], axis=0) / 100
        return likeness

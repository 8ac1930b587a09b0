"""A result's rows as the kind of frame that came in. A file or a table gives a Polars frame."""

from typing import Any

import polars as pl

from pgmatch.jobs import rows
from pgmatch.jobs.inputs import FileInput, Input


def row_by_row(result: pl.DataFrame, given: Input, places: pl.Series | None = None) -> Any:
    """`result` has the input's rows, or those at `places`, with its columns and then ours."""
    if not (isinstance(given, FileInput) and given.original):
        return result
    original = given.original if places is None else given.original.rows(places)
    return original.extended(result.get_columns()[given.rows.frame.width :])


def anew(result: pl.DataFrame, given: Input) -> Any:
    """`result` has rows of its own."""
    return given.original.like(result) if isinstance(given, FileInput) and given.original else result


def pair_by_pair(result: pl.DataFrame, left: Input, right: Input) -> Any:
    """`result` is as `rows.with_records` makes it. The left input's kind goes before the right one's."""
    sides = [each if isinstance(each, FileInput) and each.original else None for each in (left, right)]
    if (kind := next((side.original for side in sides if side), None)) is None:
        return result
    own = {}
    for side, ids, from_the_end in zip(sides, result, (False, True), strict=False):
        if side and side.original and side.original.frame.implementation is kind.frame.implementation:
            places, positions = side.rows.shown_in_pairs(), rows.positions(ids, side.rows.ids)
            names = result.columns[result.width - len(places) if from_the_end else rows.PAIR_COLUMNS :]
            for place, name in zip(places, names, strict=False):
                if place < side.original.frame.shape[1]:  # after those comes an index that holds the ids
                    own[name] = side.original.column(place, positions)
    return kind.like(result, own)

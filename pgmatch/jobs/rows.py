"""Users' rows beside pgmatch's results, in the forms that the commands write."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import polars as pl

from pgmatch.files import layout, writing

ENTITY_COLUMNS = ["entity_id", "entity_size", "match_score"]
PAIR_COLUMNS = 3  # the two ids and the score
SCORE_DIGITS = 6


class Rows(NamedTuple):
    """Some of a source's rows. The ids stand apart, so that no column's name can get in their way."""

    ids: pl.Series
    frame: pl.DataFrame
    key: list[str]  # the columns that the ids come from

    def of(self, ids: pl.Series) -> pl.DataFrame:
        return self.frame.select(pl.all().gather(positions(ids, self.ids)))

    def shown_in_pairs(self) -> list[int]:
        """The places of the columns that stand beside a pair. A key named id would only repeat the pair's own."""
        return [place for place, name in enumerate(self.frame.columns) if not self.key == [name] == ["id"]]

    def in_order(self, members: pl.DataFrame) -> pl.DataFrame:
        """The members that are among these rows, in their order."""
        return self.ids.to_frame("id").join(members, on="id", maintain_order="left")


class Output(NamedTuple):
    frame: pl.DataFrame
    ids: list[str]  # the columns to write exactly as they are

    def save(self, out: writing.Destination, raw: bool) -> pl.DataFrame:
        if out is not None:
            writing.write(self.frame, Path(out), raw, self.ids)
        return self.frame


def positions(wanted: pl.Series, ids: pl.Series) -> pl.Series:
    """Where each wanted id stands among `ids`, or null."""
    found = wanted.to_frame("id").join(ids.to_frame("id").with_row_index(), on="id", how="left", maintain_order="left")
    return found["index"]


def with_entities(rows: Rows, members: pl.DataFrame) -> Output:
    """Every row and column, then ours, prefixed where the input has one of their names."""
    ours = members.select(pl.col(ENTITY_COLUMNS).gather(positions(rows.ids, members["id"])))
    return Output(beside(rows.frame, rounded(ours, "match_score")), rows.key)


def beside(theirs: pl.DataFrame, ours: pl.DataFrame) -> pl.DataFrame:
    def free(name: str) -> str:
        while name in theirs.columns:  # recursion would make a cycle, which keeps a streamed slice in memory
            name = f"pgmatch_{name}"
        return name

    return theirs.hstack(ours.rename(free))


def with_records(pairs: pl.DataFrame, left: Rows, right: Rows) -> Output:
    """The pairs, then each side's columns as left_* and right_*."""
    columns, keys = pairs.get_columns(), [True, True] + [False] * (pairs.width - 2)
    for side, rows in (("left", left), ("right", right)):
        for column in map(rows.of(pairs[f"{side}_id"]).to_series, rows.shown_in_pairs()):
            columns.append(column.alias(f"{side}_{column.name}"))
            keys.append(column.name in rows.key)
    frame = named(columns, layout.distinct(column.name for column in columns))
    return Output(frame, [name for name, key in zip(frame.columns, keys, strict=True) if key])


def links(left: pl.DataFrame, right: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """Every pair of two sources' members that share an entity.

    A pair that was joined through other rows has no edge, and gets the lower of its two rows' best scores.
    """
    pairs = left.join(right, on="entity_id", maintain_order="left_right").rename(
        {"id": "left_id", "id_right": "right_id"}
    )
    pairs = pairs.join(edges, on=["left_id", "right_id"], how="left", maintain_order="left")
    score = pl.col("score").fill_null(pl.min_horizontal("match_score", "match_score_right"))
    return rounded(pairs.select("left_id", "right_id", score), "score")


def rounded(frame: pl.DataFrame, score: str) -> pl.DataFrame:
    return frame.with_columns(pl.col(score).cast(pl.Float64).round(SCORE_DIGITS))


def named(columns: Iterable[pl.Series], names: Sequence[str]) -> pl.DataFrame:
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])

"""Users' lists of pairs, with or without labels, from a file, a frame or a table."""

from typing import NamedTuple

import polars as pl
from psycopg import sql

from pgmatch.database import imports
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError
from pgmatch.files import cells, layout
from pgmatch.jobs import inputs
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.session import log

IDS = ["left_id", "right_id"]
SOURCES = ["left_source", "right_source"]
ANSWERS = dict.fromkeys(["1", "1.0", "true", "t", "yes", "y"], True) | dict.fromkeys(
    ["0", "0.0", "false", "f", "no", "n"], False
)


class Pair(NamedTuple):
    left_source: str
    left_id: str
    right_source: str
    right_id: str

    def reversed(self) -> "Pair":
        return Pair(self.right_source, self.right_id, self.left_source, self.left_id)

    def rows(self) -> list[tuple[str, str]]:
        return [(self.left_source, self.left_id), (self.right_source, self.right_id)]


def read(connection: Connection, given: inputs.Given) -> tuple[str, pl.DataFrame]:
    """What to call the list in messages, and all its columns."""
    if inputs.is_file(given):
        return inputs.read(given)
    table = inputs.require_table(connection, str(given))
    return str(given), imports.fetch(connection, sql.SQL("SELECT * FROM {}").format(table.identifier), table.columns)


def text(frame: pl.DataFrame, names: list[str], label: str) -> pl.DataFrame:
    return pl.DataFrame([cells.as_text(frame[layout.require(n, frame.columns, label)]).alias(n) for n in names])


def require_ids(pairs: pl.DataFrame, label: str) -> None:
    for name in IDS:
        if pairs[name].has_nulls():
            raise PgmatchError(f"A pair in {label} has no {name}. Fill it in, or remove the row.")


def with_ids(frame: pl.DataFrame, label: str, *others: str) -> pl.DataFrame:
    """The ids and these other columns as text, and the sources where the list has them."""
    return text(frame, [*IDS, *others, *(SOURCES if set(SOURCES) <= set(frame.columns) else [])], label)


def read_labels(connection: Connection, given: inputs.Given) -> pl.DataFrame:
    """The answered pairs: ids, `same`, and sources where the list has them."""
    label, frame = read(connection, given)
    labels = with_ids(frame, label, "label")
    answer = pl.col("label").str.strip_chars().str.to_lowercase()
    answered = labels.filter(answer != "").with_columns(same=answer.replace_strict(ANSWERS, default=None))
    if answered["same"].has_nulls():
        left, right, word = answered.filter(pl.col("same").is_null()).row(0)[:3]
        raise PgmatchError(f"In {label}, pair {left}, {right} has the label {word!r}. Write 1, 0 or nothing.")
    if answered.height < labels.height:
        log.info("Skipped %d pairs of %s that have no label.", labels.height - answered.height, label)
    require_ids(answered, label)
    return answered


def with_sources(matcher: MatcherViews, pairs: pl.DataFrame) -> pl.DataFrame:
    """Each pair with its sources: those that the list names, or else the matcher's first and second."""
    names = [source.name for source in matcher.sources]
    # Columns of these names may just be the records' own, set beside the pair.
    if all(name in pairs.columns and pairs[name].fill_null("").is_in(names).all() for name in SOURCES):
        return pairs
    return pairs.with_columns(pl.lit(side.name).alias(name) for name, side in zip(SOURCES, matcher.sides, strict=True))


def labels_to_measure_by(matcher: MatcherViews, given: inputs.Given) -> pl.DataFrame:
    """The answered pairs with their sources. There must be some."""
    labels = with_sources(matcher, read_labels(matcher.connection, given))
    if labels.is_empty():
        raise PgmatchError("No pair has a label. Write 1 or 0 in the label column.")
    return labels


def add_labels(matcher: MatcherViews, labels: pl.DataFrame) -> None:
    for sources, group in with_sources(matcher, labels).group_by(SOURCES, maintain_order=True):
        matcher.connection.execute(
            "SELECT pgmatch.add_labels(%s, %s::text[], %s::text[], %s::boolean[], %s, %s)",
            [matcher.name, *(group[name].to_list() for name in [*IDS, "same"]), *sources],
        )

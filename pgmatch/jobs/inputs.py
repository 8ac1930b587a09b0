"""A job's input, which is a file, a frame or a table, made into a table that a matcher can take."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import polars as pl

from pgmatch.database import imports
from pgmatch.database.imports import Table
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError
from pgmatch.files import cells, layout, limits, reading
from pgmatch.jobs.rows import Rows
from pgmatch.jobs.session import log

if TYPE_CHECKING:
    from pgmatch.files.frames import Original


class Frame(Protocol):
    """Of pandas, Polars, Arrow, or another library that narwhals knows."""

    @property
    def columns(self) -> Any: ...


Given: TypeAlias = str | os.PathLike[str] | Frame

FILE_NAME = re.compile(r"(?i)[^\"]*(/[^\"]*|\.(csv|tsv|txt|gz|xlsx?|parquet))")
NAME_BYTES = 58  # of PostgreSQL's 63, which leaves room to number the repeats
RESERVED = [imports.ROW, "tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"]


def is_file(given: Given) -> bool:
    if not isinstance(given, str):
        return True
    return given == "-" or bool(FILE_NAME.fullmatch(given)) or os.path.isfile(given)


def read(
    given: Given, encoding: str | None = None, sheet: str | None = None, header: int | None = None
) -> tuple[str, pl.DataFrame]:
    """What to call a file or frame in messages, and its rows."""
    if isinstance(given, str | os.PathLike):
        return Path(given).name, reading.read(Path(given), encoding, sheet, header)
    frame = given if (theirs := original(given)) is None else theirs.to_polars()
    assert isinstance(frame, pl.DataFrame)
    limits.check_columns(frame.width, "The frame")
    return "The frame", frame


def original(given: Given | None) -> "Original | None":
    """The frame to give a result back in, unless Polars' will do."""
    if given is None or isinstance(given, str | os.PathLike | pl.DataFrame):
        return None
    from pgmatch.files.frames import Original

    return Original.of(given)


@dataclass
class FileInput:
    label: str
    rows: Rows
    columns: dict[str, str]  # each header's name in the table
    original: "Original | None" = None

    def column(self, name: str) -> str:
        return self.columns[layout.require(name, list(self.columns), self.label)]

    @property
    def key(self) -> list[str]:
        return [self.columns[name] for name in self.rows.key] or [imports.ROW]

    def text(self) -> pl.DataFrame:
        return cells.each_column(self.rows.frame, cells.as_text)

    def texts(self) -> Iterator[pl.DataFrame]:
        yield self.text()

    def stage(self, connection: Connection, name: str, durable: bool) -> Table:
        table = Table(imports.SCHEMA, name, list(self.columns.values()), self.key)
        imports.load(connection, table, self.texts(), durable)
        imports.remember_headers(connection, table, list(self.columns))
        imports.remember_file(connection, table, self.label)
        return table


@dataclass
class TableInput:
    label: str
    table: Table
    key: list[str]

    @property
    def columns(self) -> dict[str, str]:
        return {name: name for name in self.table.columns}

    def column(self, name: str) -> str:
        is_path = "->>" in name  # into a JSON column, which the database checks
        return name if is_path else layout.require(name, self.table.columns, self.label)

    @property
    def key_option(self) -> dict[str, list[str]]:
        return {} if self.key == self.table.key else {"key": self.key}

    def stage(self, connection: Connection, name: str, durable: bool) -> Table:
        """The table itself for a matcher that stays, else a copy, so that nothing is attached to it."""
        if not durable:
            imports.copy_of(connection, self.table, copy := self.copy_named(name))
            return copy
        return self.table

    def copy_named(self, name: str) -> Table:
        # The table's own name helps to infer its columns' kinds.
        return Table(imports.SCHEMA, _shortened(f"{name}_{self.table.name}"), self.table.columns, self.key)


Input: TypeAlias = FileInput | TableInput


def open_input(
    connection: Connection,
    given: Given,
    id: str | None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: int | None = None,
) -> Input:
    if is_file(given):
        theirs = original(given)
        label, frame = read(theirs.to_polars() if theirs else given, encoding, sheet, header)
        if theirs and not layout.find(id or "id", frame.columns) and (index := theirs.index(id or "id")) is not None:
            frame = frame.hstack([index.alias(id or "id")])
        return FileInput(label, keyed(frame, id, label), column_names(frame.columns), theirs)
    table = require_table(connection, str(given))
    key = [layout.require(id, table.columns, str(given))] if id else table.key
    if not key:
        raise PgmatchError(f"{given} has no primary key. Add one, or name a column of unique ids with --id.")
    return TableInput(str(given), table, key)


def require_table(connection: Connection, name: str) -> Table:
    if (table := imports.find_table(connection, name)) is None:
        raise PgmatchError(
            f"There is no file or table named {name}. Check the path, or name a table as SQL does:"
            ' schema.table, with "double quotes" around capitals and spaces.'
        )
    return table


def column_names(headers: list[str]) -> dict[str, str]:
    """Each header's name in the table."""
    names = layout.distinct([*RESERVED, *(_shortened(name) or "column" for name in headers)])
    return dict(zip(headers, names[len(RESERVED) :], strict=True))


def keyed(frame: pl.DataFrame, id: str | None, label: str) -> Rows:
    """Ids come from the column given, else from a sound one named id, else from counting the rows."""
    name = layout.require(id, frame.columns, label) if id else layout.find("id", frame.columns)
    if name is not None:
        ids = cells.as_text(frame[name])
        if (fault := _fault(ids)) is None:
            return Rows(ids, frame, [name])
        if id:
            raise PgmatchError(
                f"In column {name!r} of {label}, {fault}. Correct it. A new matcher can also do without --id."
            )
        log.warning("The rows of %s are numbered from 1, because in its column %r %s.", label, name, fault)
    return Rows(pl.int_range(1, frame.height + 1, eager=True).cast(pl.String), frame, [])


def _fault(ids: pl.Series) -> str | None:
    if len(empty := (ids.fill_null("").str.strip_chars() == "").arg_true()):
        return f"record {empty[0] + 1} has no id"
    if ids.n_unique() < len(ids):
        value = ids.filter(ids.is_duplicated())[0]
        first, second = (ids == value).arg_true()[:2] + 1
        return f"records {first} and {second} have the same id, {value!r}"
    return None


def _shortened(name: str) -> str:
    return name.replace("\0", "").encode()[:NAME_BYTES].decode(errors="ignore")

"""Finds the table among a sheet's cells, and the columns that a user means."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import repeat

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import headers, limits
from pgmatch.wording import counted

log = logging.getLogger("pgmatch.files")

SAMPLE_ROWS = 100
TOTAL = re.compile(r"(?i)(grand )?totals?:?")


def grid(rows: Iterable[Iterable[str | None]], size: int, file: str) -> pl.DataFrame:
    """Rows of any lengths, from a file of this size, as a frame of cells. A column's name is its number, from 1.

    Empty columns are left out and each run of empty rows becomes one, so a stray cell far from the table costs little.
    """
    columns: dict[int, list[str | None]] = {}
    height, after_a_gap = 0, True
    for row in rows:
        cells = [(number, cell) for number, cell in enumerate(row, start=1) if cell]
        for number, cell in cells:
            column = columns.setdefault(number, [])
            if len(column) < height:
                column.extend(repeat(None, height - len(column)))
            column.append(cell)
        height += bool(cells) or not after_a_gap
        after_a_gap = not cells
        limits.check_shape(height, len(columns), size, file)
    filled = (pl.Series(str(number), columns.pop(number), pl.String) for number in sorted(columns))
    return pl.DataFrame([column.extend_constant(None, height - len(column)) for column in filled])


def table(cells: pl.DataFrame, header: int | None, file: str) -> pl.DataFrame:
    """The rows of a grid under its header. Empty rows go, and so do columns with neither a name nor a value."""
    filled = cells.select(pl.any_horizontal(False, pl.all().str.contains(r"[^\s\x1a]"))).to_series().fill_null(False)
    if not filled.any():
        raise PgmatchError(f"{file} is empty. It needs a row of column names, then a row for each record.")
    rows = cells if filled.all() else cells.filter(filled)
    if header is None:
        header = _header_row(cells.slice(filled.arg_true()[0], SAMPLE_ROWS), filled, file)
    elif not 0 <= header <= rows.height:
        raise PgmatchError(f"--header cannot be {header}, since {file} has {rows.height} rows. 0 means no header.")
    names = [(name or "").strip() for name in rows.row(header - 1)] if header else [""] * rows.width
    if max(map(len, names)) > limits.HEADING_CHARACTERS:
        raise PgmatchError(f"{file} is not a table: its first row has over {limits.HEADING_CHARACTERS:,} characters.")
    body = rows.slice(header).select(pl.all().replace("", None))
    if body.height and TOTAL.fullmatch(next(filter(None, body.row(-1))).strip()):
        log.warning("The last row of %s looks like a total. It is kept, as a record like any other.", file)
    kept = [(name or f"column_{cs.name}", cs) for name, cs in zip(names, body, strict=True) if name or cs.count()]
    limits.check_columns(len(kept), file)
    return pl.DataFrame(dict(zip(distinct(name for name, _ in kept), (column for _, column in kept), strict=True)))


def _header_row(top: pl.DataFrame, filled: pl.Series, file: str) -> int:
    """Its number among the rows that are not empty. `top` starts at the first of those."""
    rows = top.rows()
    position = headers.position(rows)
    number = int(filled[: filled.arg_true()[0] + position + 1].sum())
    votes, shown = headers.votes(rows[position:]), ", ".join(filter(None, rows[position]))[:200]
    if votes.is_record:
        raise PgmatchError(
            f"{file} starts with a record: {shown}. Put a row of column names above it, or give --header 0."
            f" If those are the names, give --header {number}."
        )
    if number > 1:
        log.warning("Skipped %s of %s, above its header: %s", counted(number - 1, "row"), file, shown)
    elif not votes.header:
        log.warning("Took the first row of %s for its header: %s. If it is a record, give --header 0.", file, shown)
    return number


def distinct(names: Iterable[str]) -> list[str]:
    """A name's repeats become name_2, name_3 and so on."""
    names = list(names)
    taken, result = set(names), []
    for name in names:
        numbered, number = name, 1
        while numbered in result or (number > 1 and numbered in taken):
            number += 1
            numbered = f"{name}_{number}"
        result.append(numbered)
    return result


def find(name: str, columns: Sequence[str]) -> str | None:
    """The column of exactly that name, else the only one that differs from it in case or outer spaces."""
    alike = [column for column in columns if column.strip().casefold() == name.strip().casefold()]
    return name if name in columns else alike[0] if len(alike) == 1 else None


def require(name: str, columns: Sequence[str], owner: str) -> str:
    if (found := find(name, columns)) is None:
        raise PgmatchError(f"{owner} has no column {name!r}. Its columns are: {', '.join(columns)}.")
    return found

"""Finds the table among a sheet's cells, and the columns that a user means."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from statistics import multimode

import polars as pl

from pgmatch.errors import PgmatchError

log = logging.getLogger("pgmatch.files")

SAMPLE_ROWS = 100
EMAIL = re.compile(r"[\w.+-]+@[\w-]+\.[a-z]{2,3}(\.[a-z]{2})?")
TOTAL = re.compile(r"(?i)(grand )?totals?:?")


def grid(rows: Iterable[Sequence[str | None]]) -> pl.DataFrame:
    """Rows of any lengths as a frame of cells."""
    return pl.DataFrame([pl.Series(str(number), cells, pl.String) for number, cells in enumerate(zip_longest(*rows))])


def table(cells: pl.DataFrame, file: str) -> pl.DataFrame:
    """The rows under the header. Empty rows go, and so do columns with neither a name nor a value."""
    filled = cells.select(pl.any_horizontal(False, pl.all().str.contains(r"[^\s\x1a]"))).to_series().fill_null(False)
    if not filled.any():
        raise PgmatchError(f"{file} is empty. It needs a row of column names, then a row for each record.")
    start = filled.arg_true()[0]
    position = start + header_position(cells.slice(start, SAMPLE_ROWS).rows())
    header = [(name or "").strip() for name in cells.row(position)]
    if titles := filled[:position].sum():
        log.warning("Skipped %d rows of %s, above its header: %s", titles, file, ", ".join(filter(None, header)))
    if any(map(EMAIL.fullmatch, header)):
        raise PgmatchError(f"{file} starts with a record: {', '.join(header)}. Put a row of column names above it.")
    body = cells.filter(filled).slice(int(titles) + 1).select(pl.all().replace("", None))
    if body.height and TOTAL.fullmatch(next(filter(None, body.row(-1))).strip()):
        log.warning("The last row of %s looks like a total. It is kept, as a record like any other.", file)
    kept = [
        (name or f"column_{number}", column)
        for number, (name, column) in enumerate(zip(header, body, strict=True), start=1)
        if name or column.count()
    ]
    return pl.DataFrame(dict(zip(distinct(name for name, _ in kept), (column for _, column in kept), strict=True)))


def header_position(rows: Sequence[Sequence[str | None]]) -> int:
    """Titles, notes and group headings fill fewer cells than the table's rows do. The first row must not be empty.

    In doubt it is the first row, since a wrong guess further down would lose records.
    """
    words = [[cell.strip() for cell in row if cell and cell.strip()] for row in rows]
    counts = [len(row) for row in words]
    usual = max(multimode(filter(None, counts)), default=0)
    full = next(position for position, count in enumerate(counts) if count >= usual)
    for position, count in enumerate(counts[:full]):
        is_note = count <= 2 and 0 in counts[position:full]
        only_index_unnamed = count == usual - 1 and not rows[position][0] and all(rows[position][1:usual])
        if count and not is_note and (count > usual / 2 or only_index_unnamed):
            break
    else:
        position = full
    return position if any(map(str.isalpha, words[position][0])) else 0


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

"""Finds the table among a sheet's cells, and the columns that a user means."""

import logging
from collections.abc import Iterable, Sequence
from statistics import median_high

import polars as pl

from pgmatch.errors import PgmatchError

log = logging.getLogger("pgmatch.files")

SAMPLE_ROWS = 100


def table(cells: pl.DataFrame, file: str) -> pl.DataFrame:
    """The rows under the header. Empty rows go, and so do columns with neither a name nor a value."""
    if cells.width:
        cells = cells.filter(pl.any_horizontal(pl.all().str.contains(r"[^\s\x1a]")))
    if cells.is_empty():
        raise PgmatchError(f"{file} is empty. It needs a row of column names, then a row for each record.")
    position = header_position(cells.head(SAMPLE_ROWS).rows())
    header = [(name or "").strip() for name in cells.row(position)]
    if position:
        log.info("Skipped %d title rows of %s, above its header: %s", position, file, ", ".join(filter(None, header)))
    body = cells.slice(position + 1).select(pl.all().replace("", None))
    kept = [
        (name or f"column_{number}", column)
        for number, (name, column) in enumerate(zip(header, body, strict=True), start=1)
        if name or column.count()
    ]
    return pl.DataFrame(dict(zip(distinct(name for name, _ in kept), (column for _, column in kept), strict=True)))


def header_position(rows: Sequence[Sequence[str | None]]) -> int:
    """Titles, notes and group headings fill fewer cells than the rows of the table do."""
    filled = [[bool(cell and cell.strip()) for cell in row] for row in rows]
    usual = median_high(sum(row) for row in filled[len(filled) // 2 :])
    for position, row in enumerate(filled):
        count = sum(row)
        only_index_unnamed = count == usual - 1 and not row[0] and all(row[1:usual])
        if count >= usual or count > max(2, usual / 2) or only_index_unnamed:
            return position
    return 0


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

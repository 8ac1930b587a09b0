"""Reads a sheet of a workbook as the text that its cells stand for.

calamine reads every format. It cannot tell that a format such as 00000 shows a postcode with its leading zero, it
takes a day before 1900 for midnight, and it holds every empty cell up to the last filled one. An xlsx file in which
one of these matters is streamed by openpyxl, which is several times slower.
"""

import io
import json
import logging
import re
import subprocess
import sys
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import layout, limits, sheet_text

log = logging.getLogger("pgmatch.files")

Rows: TypeAlias = Callable[[], Iterable[Iterable[str | None]]]
Sheets: TypeAlias = tuple[dict[str, Rows], list[str]]  # every sheet, and the titles of the visible ones

PADDING_FORMAT = re.compile(r"0[0\\ -]*0")  # such as 00000 or 000\-00\-0000, which show leading zeros
STYLES = "xl/styles.xml"
MIDNIGHT = b'"00:00:00"'
REMEDY = "Save it as xlsx or CSV, with no password."


def read(data: bytes, kind: str, name: str | None, header: int | None, file: str) -> pl.DataFrame:
    try:
        # openpyxl warns of the styles and extensions that it would lose on saving.
        with warnings.catch_warnings(action="ignore"):
            sheets, visible = _sheets(data, kind, file)
            if name is None:
                name = _main_sheet({title: sheets[title] for title in visible or sheets}, file)
            elif name not in sheets:
                raise PgmatchError(f"{file} has no sheet {name!r}. Choose from: {', '.join(sheets)}.")
            cells = layout.grid(sheets[name](), len(data), file)
    except (LookupError, OSError, SyntaxError, TypeError, ValueError) as error:
        raise PgmatchError(f"{file} is not an {kind} workbook that can be read. {REMEDY}") from error
    return layout.table(cells, header, file)


def _main_sheet(sheets: Mapping[str, Rows], file: str) -> str:
    """The first one that is not a mere cover or note."""
    sizes = [sum(sum(map(bool, row)) for row in islice(rows(), layout.SAMPLE_ROWS)) for rows in sheets.values()]
    largest = max(sizes)
    chosen = next(title for title, size in zip(sheets, sizes, strict=True) if 4 * size >= largest)
    if sum(map(bool, sizes)) > 1:
        log.warning("%s has several sheets. Reading %r; --sheet chooses another.", file, chosen)
    return chosen


def _sheets(data: bytes, kind: str, file: str) -> Sheets:
    """calamine runs in a process of its own, since it ends the process in which it runs out of memory."""
    if kind == "xlsx" and _pads_numbers(data):
        return _streamed_sheets(data, file)
    most = sheet_text.SPARE_BYTES + 8 * limits.most_bytes(len(data))
    done = subprocess.run([sys.executable, "-P", sheet_text.__file__, str(most)], input=data, capture_output=True)
    if kind == "xlsx" and (done.returncode or MIDNIGHT in done.stdout):
        return _streamed_sheets(data, file)
    if not done.returncode:
        sheets = json.loads(done.stdout)
        return {title: rows.__iter__ for title, _, rows in sheets}, [title for title, visible, _ in sheets if visible]
    if done.returncode == sheet_text.TOO_LARGE or done.returncode < 0:
        raise PgmatchError(
            f"{file} needs over {most >> 20:,} MB, the limit for a workbook of its size."
            " Delete any stray cell that is far from the table, or save it as xlsx or CSV."
        )
    raise PgmatchError(
        f"{file} is no {kind} workbook that can be read. It may be another kind of office document, or have a"
        f" stray cell far from its table. {REMEDY}"
    )


def _pads_numbers(data: bytes) -> bool:
    """Whether an xlsx file declares a format that shows leading zeros."""
    book = zipfile.ZipFile(io.BytesIO(data))
    styles = book.read(STYLES).decode(errors="replace") if STYLES in book.namelist() else ""
    return any(map(PADDING_FORMAT.fullmatch, re.findall(r'formatCode="([^"]*)"', styles)))


def _streamed_sheets(data: bytes, file: str) -> Sheets:
    import openpyxl
    from openpyxl.utils.escape import unescape

    def shown(cell: Any) -> str | None:
        value = cell.value
        if value is None or isinstance(value, str):
            return value and unescape(value)
        padded = PADDING_FORMAT.fullmatch(cell.number_format)
        return sheet_text.of(value, cell.number_format.count("0") if padded else 1)

    def rows(sheet: Any) -> Iterator[Iterator[str | None]]:
        sheet.reset_dimensions()  # some programs record a wrong size, which would cut the sheet short
        spanned = 0
        for row in sheet.iter_rows():
            spanned += len(row) or 1
            limits.check_unpacked(limits.CELL_BYTES * spanned, len(data), file)
            yield map(shown, row)

    sheets = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True).worksheets
    visible = [sheet.title for sheet in sheets if sheet.sheet_state == "visible"]
    return {sheet.title: partial(rows, sheet) for sheet in sheets}, visible

"""Reads a sheet of an xlsx workbook as the text that its cells stand for."""

import io
import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from decimal import Decimal
from itertools import islice
from typing import Any

import openpyxl
import polars as pl
from openpyxl.utils.escape import unescape

from pgmatch.errors import PgmatchError
from pgmatch.files import layout

log = logging.getLogger("pgmatch.files")

PADDING_FORMAT = re.compile(r"0[0\\ -]*0")  # such as 00000 or 000\-00\-0000, which show leading zeros


def read(data: bytes, name: str | None, file: str) -> pl.DataFrame:
    try:
        # openpyxl warns of the styles and extensions that it would lose on saving.
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {sheet.title: sheet for sheet in book.worksheets}
            if name is not None and name not in sheets:
                raise PgmatchError(f"{file} has no sheet {name!r}. Choose from: {', '.join(sheets)}.")
            cells = layout.grid(_rows(_main_sheet(book.worksheets, file) if name is None else sheets[name]))
    except (zipfile.BadZipFile, KeyError, OSError, SyntaxError, ValueError) as error:
        raise PgmatchError(
            f"{file} is not an xlsx workbook that can be read. Save it as xlsx or CSV, unzipped and with no password."
        ) from error
    return layout.table(cells, file)


def _main_sheet(sheets: list[Any], file: str) -> Any:
    """The first visible one that is not a mere cover or note."""
    visible = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    sizes = [sum(bool(cell) for row in islice(_rows(sheet), layout.SAMPLE_ROWS) for cell in row) for sheet in visible]
    chosen = next(sheet for sheet, size in zip(visible, sizes, strict=True) if 4 * size >= max(sizes))
    if sum(map(bool, sizes)) > 1:
        log.warning("%s has several sheets. Reading %r; --sheet chooses another.", file, chosen.title)
    return chosen


def _rows(sheet: Any) -> Iterator[list[str | None]]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the sheet short
    return ([_text(cell) for cell in row] for row in sheet.iter_rows())


def _text(cell: Any) -> str | None:
    value = cell.value
    if value is None or isinstance(value, str):
        return value and unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, int) or (isinstance(value, float) and value.is_integer()):
        digits = cell.number_format.count("0") if PADDING_FORMAT.fullmatch(cell.number_format) else 0
        return f"{Decimal(str(value)).to_integral():0{digits or 1}f}"
    return str(value)

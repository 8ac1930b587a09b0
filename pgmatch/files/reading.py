"""Reads a user's file into a frame. Only Parquet has types: every other cell stays the text that it was."""

import gzip
import logging
import sys
import zlib
from pathlib import Path

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import delimited, layout

log = logging.getLogger("pgmatch.files")


def read(path: Path, encoding: str | None = None, sheet: str | None = None) -> pl.DataFrame:
    """The format is told by the content, not by the name. The path `-` is standard input."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            return pl.read_parquet(data)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            return layout.table(_worksheet(data, sheet, path.name), path.name)
        return delimited.read(data, encoding, path.name)
    except OSError as error:
        raise PgmatchError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        raise PgmatchError(f"{path} is damaged or incomplete ({error}). Export it again.") from error


def _worksheet(data: bytes, sheet: str | None, file: str) -> pl.DataFrame:
    """The cells of the chosen sheet, or of the first visible one that has any."""
    import fastexcel

    try:
        book = fastexcel.read_excel(data)
        if sheet is not None and sheet not in book.sheet_names:
            raise PgmatchError(f"{file} has no sheet {sheet!r}. Choose from: {', '.join(book.sheet_names)}.")
        for name in [sheet] if sheet else book.sheet_names:
            loaded = book.load_sheet(name, header_row=None, dtypes="string")
            if sheet or (loaded.visible == "visible" and loaded.height):
                if not sheet and len(book.sheet_names) > 1:
                    log.info("%s has several sheets. Reading %r; --sheet chooses another.", file, name)
                # A date cell comes with a time of day that the sheet never showed.
                return loaded.to_polars().select(pl.all().str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1"))
    except fastexcel.FastExcelError as error:
        raise PgmatchError(
            f"{file} is not a workbook that can be read. Unzip it or remove its password, or save it as xlsx or CSV."
        ) from error
    return pl.DataFrame()

"""Reads a user's file into a frame. Only Parquet has types: every other cell stays the text that it was."""

import gzip
import sys
import zlib
from pathlib import Path

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import delimited


def read(path: Path, encoding: str | None = None, sheet: str | None = None) -> pl.DataFrame:
    """The format is told by the content, not by the name. The path `-` is standard input."""
    try:
        data = sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
        if data.startswith(b"\x1f\x8b"):
            data = gzip.decompress(data)
        if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
            return pl.read_parquet(data)
        if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from pgmatch.files import workbook

            return workbook.read(data, sheet, path.name)
        return delimited.read(data, encoding, path.name)
    except OSError as error:
        raise PgmatchError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (EOFError, zlib.error, pl.exceptions.PolarsError) as error:
        raise PgmatchError(f"{path} is damaged or incomplete ({error}). Export it again.") from error

"""Reads a user's file into a frame. Parquet and JSON have types: every other cell stays the text that it was."""

import io
import lzma
import re
import sys
import zipfile
import zlib
from pathlib import Path

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import archives, decoding, delimited, json_records, limits

# How some texts start that could be cut at their commas, but hold no table that way.
NOT_TABLES = {
    "an HTML page": rb"(?is)\s*(<\?xml[^>]*>\s*)?<(!doctype html|html|head|meta|body|table|div|style|h1|p)[\s>]",
    "an XML document": rb"\s*<(\?xml|!--|!DOCTYPE|[\w:.-]+(\s+[\w:.-]+=[^>]*)?>\s*<)",
    "a PDF or PostScript document": rb"%PDF-|%!PS",
    "an RTF document": rb"\{\\rtf",
    "a vCard or calendar file": rb"(?i)\s*BEGIN:V[A-Z]+\s",
    "a saved web page or email": rb"(?i)MIME-Version: ",
    "an SQL script": (
        rb"(?is)(\s|--[^\n]*\n|/\*.*?\*/;?)*+"
        rb"((CREATE|DROP) TABLE [^,\n]*[(;]|INSERT INTO |SET \w+ ?=|PRAGMA |\\restrict )"
    ),
    "a YAML document": rb"(---\s*\n|- \w+: [^\n]*\n  )\s*(- )?\w+:\s",
    "a table drawn for Markdown or a terminal": rb"\s*([^\n]*\|[^\n]*\n)?(?=[^\n]*[|+])[|+: -]*---[|+: -]*\r?\n",
}
DAMAGE = (
    EOFError,
    OSError,
    zlib.error,
    lzma.LZMAError,
    zipfile.BadZipFile,
    NotImplementedError,
    pl.exceptions.PolarsError,
)


def read(path: Path, encoding: str | None = None, sheet: str | None = None, header: int | None = None) -> pl.DataFrame:
    """The format is told by the content, not by the name. The path `-` is standard input.

    `header` is the row of column names, counted from 1 among the rows that are not empty, or 0 if there is none.
    """
    try:
        return parse(_bytes(path), encoding, sheet, header, path.name)
    except DAMAGE as error:
        raise PgmatchError(f"{path} is damaged or incomplete ({error}). Export it again.") from error
    except MemoryError:
        raise PgmatchError(f"{path} does not fit into memory. Load it into a table, and name that.") from None


def _bytes(path: Path) -> bytes:
    try:
        return sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()
    except OSError as error:
        raise PgmatchError(f"Cannot read {path}: {error.strerror or error}.") from error


def parse(data: bytes, encoding: str | None, sheet: str | None, header: int | None, file: str) -> pl.DataFrame:
    packed, data = len(data), archives.unpacked(data, file)
    if data.startswith(b"PAR1") and data.endswith(b"PAR1"):
        scan = pl.scan_parquet(io.BytesIO(data))
        limits.check_shape(scan.select(pl.len()).collect().item(), scan.collect_schema().len(), packed, file)
        return scan.collect()
    if kind := archives.workbook_format(data):
        from pgmatch.files import workbook

        return workbook.read(data, kind, sheet, header, file)
    _refuse_other_texts(data, file)
    data = _unfenced(decoding.as_utf8(data, encoding, file))
    _refuse_other_texts(data, file)  # UTF-16 or a byte-order mark hid them before
    if json_records.START.match(data):
        return json_records.read(data, packed, header, file)
    return delimited.read(data, packed, header, file)


def _unfenced(data: bytes) -> bytes:
    """Text that was copied from a page or a chat may stand between Markdown's lines of backticks."""
    opening = re.match(rb"\s*```\w*(?=[\r\n])", data)
    return data[opening.end() :].rstrip().removesuffix(b"```") if opening else data


def _refuse_other_texts(data: bytes, file: str) -> None:
    for what, start in NOT_TABLES.items():
        if re.match(start, data[: decoding.START_BYTES]):
            raise archives.not_a_table(file, what)

"""Writes a result so that the file is either complete or untouched, and no cell runs as a formula."""

import os
import secrets
import shutil
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import cells

Destination: TypeAlias = str | os.PathLike[str] | None

FORMATS = {"": "csv", ".csv": "csv", ".txt": "csv", ".tsv": "tsv", ".xlsx": "xlsx", ".parquet": "parquet"}
SHEET_ROWS = 1_048_575
CELL_CHARACTERS = 32_767


def check(out: Destination) -> None:
    """Refuse a bad destination before any work is done."""
    if out is None or _is_stream(path := Path(out)):
        return
    _format(path)
    folder = path.resolve().parent
    if path.is_dir() or not folder.is_dir():
        raise PgmatchError(f"Cannot write {path}. Give a file name in a folder that exists.")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise PgmatchError(f"You may not write {path}. Choose another place.")


def write(frame: pl.DataFrame, path: Path, raw: bool = False, ids: Collection[str] = ()) -> None:
    """In the format that the name asks for; `-` is CSV on standard output. Columns in `ids` are never escaped."""
    check(path)
    kind = "csv" if _is_stream(path) else _format(path)
    try:
        with destination(path) as file:
            if kind == "parquet":
                frame.write_parquet(file)
            elif kind == "xlsx":
                _write_sheet(cells.flat(frame), file)
            else:
                frame = cells.flat(frame) if raw else cells.without_formulas(cells.flat(frame), ids)
                (cells.without_controls(frame) if file.isatty() and not raw else frame).write_csv(
                    file,
                    separator="\t" if kind == "tsv" else ",",
                    float_scientific=False,
                    compression="gzip" if path.suffix.lower() == ".gz" else "uncompressed",
                )
    except OSError as error:
        if "Broken pipe" in str(error):  # Polars keeps only the message
            raise BrokenPipeError from error
        raise PgmatchError(f"Could not write {path}: {error.strerror or error}.") from error


@contextmanager
def destination(path: Path) -> Iterator[BinaryIO]:
    """A draft beside the path, which takes its place only if the block ends well."""
    if str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    elif _is_stream(path):
        with path.open("ab") as stream:
            yield stream
    else:
        path = path.resolve()
        draft = path.with_name(f".pgmatch-{secrets.token_hex(6)}")
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    return str(path) in ("-", "/dev/stdout") or path.is_char_device() or path.is_fifo()


def _format(path: Path) -> str:
    zipped = path.suffix.lower() == ".gz"
    kind = FORMATS.get((path.with_suffix("") if zipped else path).suffix.lower())
    if kind is None or (zipped and kind not in ("csv", "tsv")):
        raise PgmatchError(
            f"Cannot write {path.name}. End its name in .csv, .tsv, .csv.gz, .tsv.gz, .xlsx or .parquet."
        )
    return kind


def _write_sheet(frame: pl.DataFrame, file: BinaryIO) -> None:
    import xlsxwriter

    if frame.height > SHEET_ROWS:
        raise PgmatchError(f"A sheet holds {SHEET_ROWS:,} rows, not {frame.height:,}. Write CSV or Parquet instead.")
    frame = cells.for_sheet(frame)
    for column in frame:
        if column.dtype == pl.String and (column.alias("").str.len_chars() > CELL_CHARACTERS).any():
            raise PgmatchError(
                f"Column {column.name!r} has a value too long for a sheet. Write CSV or Parquet instead."
            )
    with xlsxwriter.Workbook(file, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for line, row in enumerate([frame.columns, *frame.iter_rows()]):
            for place, value in enumerate(row):
                if not isinstance(value, str):
                    sheet.write(line, place, value)
                elif value.startswith("<r>") and value.endswith("</r>"):  # XlsxWriter would pass it on as markup
                    sheet.write_rich_string(line, place, value[0], value[1], value[2:])
                else:
                    sheet.write_string(line, place, value)

"""Writes a result so that the file is either complete or untouched, and no cell runs as a formula."""

import gzip
import os
import secrets
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, TypeAlias

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import cells

Destination: TypeAlias = str | os.PathLike[str] | None

TEXT_FORMATS = {
    "": "csv",
    ".csv": "csv",
    ".txt": "csv",
    ".tsv": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
FORMATS = TEXT_FORMATS | {".xlsx": "xlsx", ".parquet": "parquet"}
SLICE_ROWS = 100_000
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


def write(
    rows: pl.DataFrame | Iterable[pl.DataFrame], path: Path, raw: bool = False, ids: Collection[str] = ()
) -> None:
    """In the format that the name asks for; `-` is CSV on standard output. Columns in `ids` are never escaped.

    `rows` is a frame, or one or more slices of it.
    """
    check(path)
    parts = (list(rows.iter_slices(SLICE_ROWS)) or [rows]) if isinstance(rows, pl.DataFrame) else rows
    kind = "csv" if _is_stream(path) else _format(path)
    try:
        with destination(path) as file:
            if kind == "parquet":
                pl.concat(parts).write_parquet(file)
            elif kind == "xlsx":
                _write_sheet(cells.flat(pl.concat(parts)), file)
            else:
                with gzip.GzipFile("", "wb", 6, file) if path.suffix.lower() == ".gz" else nullcontext(file) as target:
                    for text in _texts(parts, kind, raw, ids, file.isatty()):
                        target.write(text.encode())
    except OSError as error:
        if "Broken pipe" in str(error):  # from Polars, only the message tells
            raise BrokenPipeError from error
        raise PgmatchError(f"Could not write {path}: {error.strerror or error}.") from error


def _texts(
    parts: Iterable[pl.DataFrame], kind: str, raw: bool, ids: Collection[str], to_terminal: bool
) -> Iterator[str]:
    """The file in slices, so that no second copy of the whole is made."""
    for number, part in enumerate(parts):
        if kind == "jsonl":
            yield cells.for_json(part).write_ndjson()
        elif kind == "json":
            yield (",\n" if number else "[\n") + cells.for_json(part).write_ndjson().rstrip().replace("\n", ",\n")
        else:
            part = cells.flat(part) if raw else cells.without_formulas(cells.flat(part), ids)
            yield (cells.without_controls(part) if to_terminal and not raw else part).write_csv(
                include_header=not number, separator="\t" if kind == "tsv" else ",", float_scientific=False
            )
    if kind == "json":
        yield "\n]\n"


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
    if kind is None or (zipped and kind not in TEXT_FORMATS.values()):
        raise PgmatchError(
            f"Cannot write {path.name}. End its name in .xlsx or .parquet, or in .csv, .tsv, .json or .jsonl,"
            " with or without .gz."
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

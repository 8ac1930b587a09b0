"""Reads CSV, TSV and their relatives."""

import csv
import io
import logging
import re
from collections import Counter
from contextlib import suppress
from itertools import islice, zip_longest

import chardet
import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import layout

log = logging.getLogger("pgmatch.files")

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 1 << 18
# One Latin code page only: a few accented names cannot tell the Western one from its neighbours.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252", "cp1251", "cp932", "gb18030", "cp949"]

csv.field_size_limit(1 << 30)


def read(data: bytes, encoding: str | None, file: str) -> pl.DataFrame:
    data = _as_utf8(data, encoding, file)
    if announced := re.match(rb'"?sep=(.)"?[\r\n]+', data):  # Excel's way to name the separator
        data = data[announced.end() :]
    sample = data[:SAMPLE_BYTES].decode(errors="ignore")
    separator = announced[1].decode() if announced else _separator(sample)
    rows = _first_rows(sample, separator)
    if not rows:
        return layout.table(pl.DataFrame(), file)
    header = rows[layout.header_position(rows)]
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    if not padded and data.count(b"\r") == data.count(b"\r\n"):
        # Polars is ten times quicker than the csv module, and refuses whatever it would read differently.
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(data, has_header=False, separator=separator, infer_schema=False)
            return layout.table(cells, file)
    return layout.table(_irregular_cells(data.decode(), separator, padded, len(header), file), file)


def _as_utf8(data: bytes, encoding: str | None, file: str) -> bytes:
    name = encoding or chardet.detect(data, max_bytes=len(data) + 1, include_encodings=ENCODINGS)["encoding"] or "utf-8"
    try:
        text = data.decode(name).removeprefix("\ufeff")
    except LookupError:
        raise PgmatchError(f"There is no encoding {name!r}. Try a name such as utf-8 or cp1252.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise PgmatchError(
            f"Line {line} of {file} is not {name} text. If it is a text file, name its encoding with --encoding."
        ) from None
    if not (encoding or text.isascii() or name.lower().startswith("utf")):
        log.warning("Read %s as %s. If its letters look wrong, name its encoding with --encoding.", file, name)
    return text.encode()


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    return list(islice((row for row in rows if any(map(str.strip, row))), layout.SAMPLE_ROWS))


def _separator(sample: str) -> str:
    """The one that cuts the header and the most rows into equally many cells. A single column has none."""

    def fit(separator: str) -> tuple[int, int]:
        rows = _first_rows(sample.replace(f'{separator} "', f'{separator}"'), separator)
        width = len(rows[layout.header_position(rows)]) if rows else 0
        return (Counter(map(len, rows))[width], width) if width > 1 else (0, 0)

    best = max(SEPARATORS, key=fit)
    return best if fit(best) > (0, 0) else NO_SEPARATOR


def _irregular_cells(text: str, separator: str, padded: bool, width: int, file: str) -> pl.DataFrame:
    """Short titles, stray quotes and odd line ends are read. What would shift or swallow values is refused."""
    reader = csv.reader(io.StringIO(text + "\n\n", newline=""), delimiter=separator, skipinitialspace=padded)
    rows, line = [], 1
    for row in reader:
        if any(map(str.strip, row[width:])):
            raise PgmatchError(
                f"Line {line} of {file} has {len(row)} cells, but its header has {width}."
                f" Put double quotes around any value that contains {separator!r}."
            )
        rows.append(row[:width])
        last_start, line = line, reader.line_num + 1
    if rows[-1]:  # the blank line added above was swallowed
        raise PgmatchError(f"A quote on line {last_start} of {file} is never closed. Close it or remove it.")
    return pl.DataFrame([pl.Series(str(number), cells, pl.String) for number, cells in enumerate(zip_longest(*rows))])

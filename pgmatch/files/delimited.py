"""Reads CSV, TSV and their relatives."""

import csv
import io
import logging
import re
from contextlib import suppress
from itertools import dropwhile, islice

import chardet
import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import layout

log = logging.getLogger("pgmatch.files")

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 1 << 18
# A list of names is too little prose to tell one code page from another, so any but the Western one needs --encoding.
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32", "cp1252"]

csv.field_size_limit(1 << 30)


def read(data: bytes, encoding: str | None, file: str) -> pl.DataFrame:
    data = _as_utf8(data, encoding, file)
    if announced := re.match(rb'"?sep=(.)"?[\r\n]+', data):  # Excel's way to name the separator
        data = data[announced.end() :]
    sample = data[:SAMPLE_BYTES].decode(errors="ignore")
    separator = announced[1].decode() if announced else _separator(sample)
    if separator == "\t" and _quotes_are_text(data):
        data = b"\n".join(b'"%s"' % line.replace(b'"', b'""').replace(b"\t", b'"\t"') for line in data.splitlines())
        sample = data[:SAMPLE_BYTES].decode(errors="ignore")
    rows = _first_rows(sample, separator)
    if not rows:
        return layout.table(pl.DataFrame(), file)
    header = rows[layout.header_position(rows)]
    padded = _is_padded(header)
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


def _quotes_are_text(data: bytes) -> bool:
    """Many programs write tab-separated files with no quoting. Read as CSV, a stray quote would swallow rows."""
    stray = b'"' in data and re.search(rb'(?:^|[\t\r\n])"(?!(?:[^"\t\r\n]|"")*"(?:[\t\r\n]|$))', data)
    return bool(stray) and len({line.count(b"\t") for line in data.splitlines() if line.strip()}) == 1


def _first_rows(sample: str, separator: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    return list(islice(dropwhile(lambda row: not any(map(str.strip, row)), rows), layout.SAMPLE_ROWS))


def _separator(sample: str) -> str:
    """The one that cuts the header and the most rows into equally many cells. A single column has none."""

    def fit(separator: str) -> tuple[int, int]:
        rows = _first_rows(sample.replace(f'{separator} "', f'{separator}"'), separator)
        header = rows[layout.header_position(rows)] if rows else []
        # "name" above "Lee, Ann" is a column of names, not a title above a header.
        if len(header) < 2 or (len(rows[0]) == 1 and header is rows[1] and _is_padded(header)):
            return 0, 0
        return sum(len(row) == len(header) for row in rows), len(header)

    best = max(SEPARATORS, key=fit)
    return best if fit(best) > (0, 0) or not sample.strip(f"{best} \r\n") else NO_SEPARATOR


def _is_padded(header: list[str]) -> bool:
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])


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
    return layout.grid(rows)

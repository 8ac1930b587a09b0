"""Reads CSV, TSV and their relatives."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, dropwhile, islice

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import headers, layout, limits

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"
SAMPLE_BYTES = 1 << 18
PLAIN_CELL = r'"(?:[^"]++|"")*+"|[^"SEPARATOR\r\n]*+'
ESCAPED_CELL = r'"(?:[^"\\]++|\\.)*+"|(?:[^"\\SEPARATOR\r\n]++|\\.)*+'

csv.field_size_limit(1 << 30)


def read(data: bytes, packed: int, header: int | None, file: str) -> pl.DataFrame:
    """`data` is UTF-8, from a file of `packed` bytes."""
    data = data.removesuffix(b"\x1a")  # how DOS ends a file
    if announced := re.match(rb'"?sep=(.)"?[\r\n]+', data):  # Excel's way to name the separator
        data = data[announced.end() :]
    sample = data[:SAMPLE_BYTES].decode(errors="ignore")
    separator = announced[1].decode() if announced else _separator(sample)
    if _quotes_are_escaped(data, separator):
        data = _with_doubled_quotes(data, separator)
    elif separator == "\t" and _quotes_are_text(data):
        data = b"\n".join(b'"%s"' % line.replace(b'"', b'""').replace(b"\t", b'"\t"') for line in data.splitlines())
    rows = _first_rows(data[:SAMPLE_BYTES].decode(errors="ignore"), separator)
    if not rows:
        return layout.table(pl.DataFrame(), header, file)
    filled = [row for row in rows if any(map(str.strip, row))]
    names = rows[headers.position(rows)] if header is None else filled[max(min(header, len(filled)), 1) - 1]
    padded, width = _is_padded(names), len(names)
    limits.check_unpacked(limits.CELL_BYTES * min(width, limits.COLUMNS) * data.count(b"\n"), packed, file)
    if width <= limits.COLUMNS and not padded and width == len(rows[0]) and data.count(b"\r") == data.count(b"\r\n"):
        # Polars is ten times quicker than the csv module, and refuses whatever it would read differently.
        with suppress(pl.exceptions.PolarsError):
            cells = pl.read_csv(data, has_header=False, separator=separator, infer_schema=False)
            cells.columns = [str(number + 1) for number in range(cells.width)]
            return layout.table(cells, header, file)
    cells = layout.grid(_irregular_rows(data, separator, padded, width, file), packed, file)
    return layout.table(cells, header, file)


def _quotes_are_escaped(data: bytes, separator: str) -> bool:
    """Whether it is sound with \\" for a quote, as MySQL, Spark and PHP write it, and not as plain CSV."""

    def made_of(cell: str) -> bool:
        cell = cell.replace("SEPARATOR", re.escape(separator))
        return bool(re.fullmatch(rf"(?s)(?:(?:{cell})(?:{re.escape(separator)} ?|[\r\n]|\Z))*+".encode(), data))

    return b'\\"' in data and not made_of(PLAIN_CELL) and made_of(ESCAPED_CELL)


def _with_doubled_quotes(data: bytes, separator: str) -> bytes:
    """Some programs escape only quotes. Then a backslash stands before other characters too, and is text."""
    special = rf'"{re.escape(separator)}\r\n'.encode()
    only_quotes = re.search(rb"\\[^%sN0]" % special, data.replace(b"\\\\", b""))
    escape = re.compile(rb'\\(")' if only_quotes else rb"\\([%s\\])" % special)

    def plain(found: re.Match[bytes]) -> bytes:
        cell = found[0]
        if b"\\" not in cell:
            return cell
        return b'"%s"' % escape.sub(rb"\1", cell[1:-1] if cell.startswith(b'"') else cell).replace(b'"', b'""')

    return re.sub(("(?s)" + ESCAPED_CELL.replace("SEPARATOR", re.escape(separator))).encode(), plain, data)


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
        header = rows[headers.position(rows)] if rows else []
        # "name" above "Lee, Ann" is a column of names, not a title above a header.
        if len(header) < 2 or (len(rows[0]) == 1 and header is rows[1] and _is_padded(header)):
            return 0, 0
        return sum(len(row) == len(header) for row in rows), len(header)

    best = max(SEPARATORS, key=fit)
    return best if fit(best) > (0, 0) or not sample.strip(f"{best} \r\n") else NO_SEPARATOR


def _is_padded(header: list[str]) -> bool:
    return len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])


def _irregular_rows(data: bytes, separator: str, padded: bool, width: int, file: str) -> Iterator[list[str]]:
    """Short titles, stray quotes and odd line ends are read. What would shift or swallow values is refused."""
    lines = chain(io.TextIOWrapper(io.BytesIO(data), "utf-8", newline=""), ["\n", "\n"])
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded)
    line = 1
    for row in reader:
        if any(map(str.strip, row[width:])):
            raise PgmatchError(
                f"Line {line} of {file} has {len(row)} cells, but its header has {width}."
                f" Put double quotes around any value that contains {separator!r}."
            )
        yield row[:width]
        last_start, line = line, reader.line_num + 1
    if row:  # the blank lines added above were swallowed
        raise PgmatchError(f"A quote on line {last_start} of {file} is never closed. Close it or remove it.")

"""Reads a large CSV file a slice at a time, so that it is never in memory whole.

That takes a regular file: UTF-8, plain quoting, and the header on its first line. `reading` makes sense of the others.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Self

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import delimited, layout, reading

LARGE_BYTES, SLICE_BYTES = 128 << 20, 16 << 20


class Irregular(PgmatchError):
    """A slice may not mean on its own what it means in the whole file."""


@dataclass(frozen=True)
class LargeFile:
    path: Path
    separator: str
    empty: pl.DataFrame  # with its columns

    @classmethod
    def at(cls, path: Path) -> Self | None:
        """None unless the file is large, and its first slice is as `reading` has it."""
        with suppress(OSError, UnicodeDecodeError, PgmatchError, *reading.DAMAGE):
            if path.is_file() and path.stat().st_size >= LARGE_BYTES:
                with path.open("rb") as file:
                    start = _records(file, SLICE_BYTES)
                start.decode()
                rows = reading.parse(start, None, None, None, path.name)
                for separator in delimited.SEPARATORS + delimited.NO_SEPARATOR:
                    with suppress(Irregular):
                        if next((large := cls(path, separator, rows.clear())).slices()).equals(rows):
                            return large
        return None

    def slices(self) -> Iterator[pl.DataFrame]:
        irregular = Irregular(f"{self.path.name} changed while it was being read. Try again.")
        with self.path.open("rb") as file:
            data = _records(file, SLICE_BYTES)
            header = data[: data.find(b"\n") + 1]
            while len(data) > len(header):
                if not self._is_plain(data):
                    raise irregular
                try:
                    cells = pl.read_csv(data, has_header=False, separator=self.separator, infer_schema=False)
                except pl.exceptions.PolarsError:
                    raise irregular from None
                cells.columns = [str(number + 1) for number in range(cells.width)]
                if (rows := layout.table(cells, 1, self.path.name)).columns != self.empty.columns:
                    raise irregular
                yield rows
                data = header + _records(file, SLICE_BYTES)

    def _is_plain(self, data: bytes) -> bool:
        doubtful_quote = b'"' if self.separator == "\t" else b'\\"'
        return (
            doubtful_quote not in data
            and data.count(b'"') % 2 == 0
            and data.count(b"\r") == data.count(b"\r\n")
            and not data.endswith(b"\x1a")
        )


def _records(file: BinaryIO, size: int) -> bytes:
    """About that many bytes, up to a line end that is not within quotes. After as many more, it gives up on that."""
    data = bytearray(file.read(size) + file.readline(size))
    quotes = data.count(b'"')
    while quotes % 2 and len(data) < 2 * size and (line := file.readline(size)):
        data += line
        quotes += line.count(b'"')
    if not data.endswith(b"\n") and file.read(1):
        raise Irregular("A record is longer than a slice.")
    return bytes(data)

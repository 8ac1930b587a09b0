"""How large a file may be. A small file that stands for a huge table is refused before it takes the memory."""

from pgmatch.errors import PgmatchError

COLUMNS = 1000
HEADING_CHARACTERS = 10_000
# Real tables pack to between a third and a twentieth of their size.
FREE_BYTES, TIMES_PACKED = 64 << 20, 100
CELL_BYTES = 4  # what a cell counts for, filled or not


def most_bytes(packed: int) -> int:
    """What a file of this size may unpack to."""
    return max(FREE_BYTES, TIMES_PACKED * packed)


def check_unpacked(unpacked: int, packed: int, file: str) -> None:
    if unpacked > most_bytes(packed):
        raise PgmatchError(
            f"{file} unpacks to over {most_bytes(packed) >> 20:,} MB, the limit for a file of its size."
            " If it really is a table, give it as plain CSV."
        )


def check_columns(count: int, file: str) -> None:
    if count > COLUMNS:
        raise PgmatchError(f"{file} has more than {COLUMNS:,} columns, the limit. Save only the ones that you need.")


def check_shape(rows: int, columns: int, packed: int, file: str) -> None:
    check_columns(columns, file)
    check_unpacked(CELL_BYTES * rows * columns, packed, file)

"""Units of measure, from units.toml."""

from functools import cache
from typing import NamedTuple

from pgmatch.domain import storage


class Unit(NamedTuple):
    symbol: str
    measures: str
    size: float


@cache
def units() -> dict[str, Unit]:
    """Under each of their spellings."""
    return {
        spelling: Unit(symbol, measures, size)
        for measures, table in storage.read("units.toml").items()
        for symbol, (size, spellings) in table.items()
        for spelling in (symbol, *storage.words(spellings))
    }

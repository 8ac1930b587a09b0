"""The measures in a name, such as 1/2 in, 4 x 4 x 8 or 12 V. A set of words loses their order and units."""

import polars as pl

from pgmatch.compare.records import Bools
from pgmatch.domain.units import units

_NUMBER = r"[0-9]+(?:\.[0-9]+)?"
_NUMBERS = rf"\b{_NUMBER}(?:(?: ?x ?| ){_NUMBER})*"
_MEASURE = rf"{_NUMBERS}(?: ?(?:{'|'.join(units())}))?\b"


def measured_apart(left: pl.Series, right: pl.Series) -> Bools:
    """Per pair: whether two names are the same but for their measures, and these differ.

    A unit may be left out or spelt in another way, and whole measures may change places.
    """
    one, other = _read(left), _read(right)
    other_units = (one["units"] == other["units"]) & (one["measures"] != other["measures"])
    apart = (one["shape"] == other["shape"]) & ((one["numbers"] != other["numbers"]) | other_units)
    return apart.fill_null(False).to_numpy()


def _read(names: pl.Series) -> pl.DataFrame:
    """Each name's `shape` without measures, their `numbers`, how many have `units`, and the `measures` whole."""
    measure, found = pl.element(), pl.first().str.extract_all(_MEASURE)
    number = measure.str.extract_all(_NUMBER).cast(pl.List(pl.Float64)).cast(pl.List(pl.String)).list.join(" ")
    symbol = measure.str.extract("([a-z]*)$").replace({spelling: unit.symbol for spelling, unit in units().items()})
    return names.to_frame().select(
        shape=pl.first().str.replace_all(_MEASURE, "#"),
        numbers=found.list.eval(number).list.sort().list.join("|"),
        units=found.list.eval(symbol != "").list.sum(),
        measures=found.list.eval(number + symbol).list.sort().list.join("|"),
    )

"""Users' own kinds of DataFrame, such as pandas' and Arrow's, to Polars and back."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import layout

PLAIN_TYPES = {str: pl.String, bool: pl.Boolean, int: pl.Int64, float: pl.Float64}


@dataclass(frozen=True)
class Original:
    """A frame as its user gave it."""

    frame: nw.DataFrame[Any]

    @classmethod
    def of(cls, given: object) -> Self:
        try:
            frame = nw.from_native(given, pass_through=True)
        except nw.exceptions.DuplicateError:
            raise PgmatchError("The frame has two columns of one name. Rename one of them.") from None
        if isinstance(frame, nw.LazyFrame):
            frame = frame.collect()
        if not isinstance(frame, nw.DataFrame):
            raise PgmatchError(
                "An input is a path, a table's name, a pandas or Polars DataFrame or an Arrow Table, not a"
                f" {type(given).__name__}."
            )
        return cls(frame)

    def to_polars(self) -> pl.DataFrame:
        if not self.frame.implementation.is_pandas_like():
            return self.frame.to_polars()
        names = layout.distinct(map(str, self.frame.columns))
        return pl.DataFrame([_from_pandas(c).alias(n) for c, n in zip(self.frame.iter_columns(), names, strict=True)])

    def index(self, name: str) -> pl.Series | None:
        """pandas' index, or one of its levels, if it has that name."""
        index = nw.maybe_get_index(self.frame)
        if index is None or name not in index.names:
            return None
        return _from_pandas(nw.from_native(index.get_level_values(name).to_series(), series_only=True))

    def extended(self, columns: Iterable[pl.Series]) -> Any:
        """The frame itself, with its index and types, and these columns after its own."""
        return self.frame.with_columns(map(self._series, columns)).to_native()

    def like(self, result: pl.DataFrame, own: Mapping[str, nw.Series[Any]] | None = None) -> Any:
        """`result` as this kind of frame. `own` has columns to take as they are, in place of those of their names."""
        first, *others = (own[c.name].alias(c.name) if own and c.name in own else self._series(c) for c in result)
        return first.to_frame().with_columns(others).to_native()

    def rows(self, positions: pl.Series) -> Self:
        return type(self)(self.frame[positions.cast(pl.Int64).to_numpy()])

    def column(self, place: int, positions: pl.Series) -> nw.Series[Any]:
        return nw.maybe_reset_index(self.frame[:, place][positions.cast(pl.Int64).to_numpy()])

    def _series(self, column: pl.Series) -> nw.Series[Any]:
        ours = nw.from_native(column, series_only=True)
        if self.frame.implementation.is_polars():
            return ours
        if self.frame.implementation.is_pandas_like():
            return nw.new_series(column.name, column.to_numpy(), backend=self.frame.implementation)
        return nw.new_series(column.name, column.to_list(), ours.dtype, backend=self.frame.implementation)


def _from_pandas(column: nw.Series[Any]) -> pl.Series:
    """Through Python's values, since a pandas column may mix any objects, and pyarrow may not be there."""
    values = [None if gap else value for value, gap in zip(column.to_list(), column.is_null().to_list(), strict=True)]
    types = {type(value) for value in values if value is not None}
    # One missing value turns a column of ids or postcodes into floats.
    if float in types and all(v.is_integer() and abs(v) < 2**53 for v in values if type(v) is float):
        values, types = [int(v) if type(v) is float else v for v in values], types - {float} | {int}
    if types == {int} and any(abs(value) >= 2**63 for value in values if value):
        types = set()
    if len(types) == 1 and (dtype := PLAIN_TYPES.get(types.pop())):
        return pl.Series(values=values, dtype=dtype)
    return pl.Series(values=list(map(_text, values)), dtype=pl.String)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value).removesuffix(" 00:00:00")  # pandas keeps a date as its midnight

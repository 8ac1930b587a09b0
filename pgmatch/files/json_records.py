"""Reads JSON Lines, a JSON array of records, or an object that wraps one such array."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import polars as pl

from pgmatch.errors import PgmatchError
from pgmatch.files import layout, limits

GAP = r"(?:\s|(?://|#)[^\n]*)*+"  # between documents: space and lines of comment
START = re.compile(GAP.encode() + rb'(\{\s*["}]|\[\s*([{\[\]"]|-?[\d.]+\s*,))')  # but [id],[name] starts a CSV
SPACE = re.compile(GAP)
WANTED = "pgmatch reads an array of objects, or one object on each line."


def read(data: bytes, packed: int, header: int | None, file: str) -> pl.DataFrame:
    """The members of a nested object become columns such as `address.city`."""
    try:
        records = _records(_documents(data.decode()), file)
        if (first := next(records, None)) is None:
            raise PgmatchError(f"{file} is empty. It needs an object for each record.")
        if isinstance(first, list):
            rows = (map(_text, _checked(row, list, file)) for row in chain([first], records))
            return layout.table(layout.grid(rows, packed, file), header, file)
        return _table(chain([first], records), packed, file)
    except json.JSONDecodeError as error:
        raise PgmatchError(
            f"Line {error.lineno} of {file} is not valid JSON: {error.msg.lower()}, at column {error.colno}."
        ) from None
    except (RecursionError, ValueError) as error:
        raise PgmatchError(f"{file} is JSON that cannot be read: {error}.") from None


def _documents(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(parse_constant=lambda _: None, strict=False), 0
    while (space := SPACE.match(text, end)) and space.end() < len(text):
        document, end = decoder.raw_decode(text, space.end())
        yield document


def _records(documents: Iterator[Any], file: str) -> Iterator[Any]:
    first = next(documents)
    if (second := next(documents, None)) is not None:
        return chain([first, second], documents)
    if isinstance(first, list):
        return iter(first)
    arrays = {key: v for key, v in _flat(first) if isinstance(v, list) and v and isinstance(v[0], dict)}
    if len(arrays) > 1:
        raise PgmatchError(
            f"{file} has several arrays of records: {', '.join(arrays)}. Save the one to read by itself."
        )
    if not arrays and all(isinstance(value, dict | list) for value in first.values()):
        raise PgmatchError(f"{file} is a JSON object with no array of records in it. {WANTED}")
    return iter(next(iter(arrays.values()), [first]))


def _table(records: Iterable[Any], size: int, file: str) -> pl.DataFrame:
    columns: dict[str, list[Any]] = {}
    height = 0
    for height, record in enumerate(records, start=1):
        cells = list(_flat(_checked(record, dict, file)))
        if len(named := dict(cells)) < len(cells):
            raise PgmatchError(
                f"Record {height} of {file} has a key with a point that is also the path of a nested one."
            )
        for name in named:
            if name not in columns:
                columns[name] = [None] * (height - 1)
        limits.check_shape(height, len(columns), size, file)
        for name, column in columns.items():
            column.append(named.get(name))
    # An object that is null in some records is a column of nulls beside its members.
    parents = {name.rpartition(".")[0] for name in columns if "." in name}
    kept = {name: values for name, values in columns.items() if name not in parents or values.count(None) < height}
    if not kept:
        raise PgmatchError(f"{file} is empty. Its objects have no members.")
    return pl.DataFrame([_column(name, values) for name, values in kept.items()])


def _checked(record: Any, form: type, file: str) -> Any:
    if not isinstance(record, form):
        raise PgmatchError(f"{file} holds {json.dumps(record)[:40]} where a record should be. {WANTED}")
    return record


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, None if value == {} else value


def _column(name: str, values: list[Any]) -> pl.Series:
    """It keeps the type that all its values share, if that holds them exactly. Otherwise it is text."""
    filled = [value for value in values if value is not None]
    types = set(map(type, filled))
    if types == {bool}:
        return pl.Series(name, values, pl.Boolean)
    if types == {int} and max(map(abs, filled)) < 2**63:
        return pl.Series(name, values, pl.Int64)
    if types in ({float}, {int, float}) and max(map(abs, filled)) < 2**53:
        return pl.Series(name, values, pl.Float64)
    if types == {list} and all(isinstance(item, str) for items in filled for item in items):
        return pl.Series(name, values, pl.List(pl.String))
    return pl.Series(name, values if types == {str} else list(map(_text, values)), pl.String)


def _text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)

"""Two rows side by side, column by column."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pgmatch.compare.kinds.numbers import metres_between
from pgmatch.database import imports
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair
from pgmatch.web.decisions import RowId

Values = Mapping[str, str | None]

AXES = ["latitude", "longitude"]


class Line(NamedTuple):
    """`values` has one for each side whose source has this column. `columns` names them where `name` does not."""

    name: str
    values: dict[int, str | None]
    columns: dict[int, str]


@dataclass(frozen=True)
class Comparison:
    """`withheld` says that the caller may not read the columns that no field compares.

    `metres` is the distance between the rows, if both have a position.
    """

    pair: Pair
    compared: list[Line]
    uncompared: list[Line]
    withheld: bool
    metres: float | None


def compare(
    matcher: MatcherViews, pairs: Collection[Pair], records: Mapping[RowId, Values], whole_rows: bool
) -> list[Comparison]:
    """`records` has the matched values of these pairs' rows. `whole_rows` adds their other columns."""
    rows = {row for pair in pairs for row in pair.rows()}
    columns = {source: matcher.columns(source) for source in {source for source, _ in rows}}
    kinds = matcher.kinds()
    others: dict[RowId, Values] = {}
    for source in columns if whole_rows else []:
        others |= _other_columns(matcher, source, rows)
    comparisons = []
    for pair in pairs:
        lines = [_field_line(field, pair, records, columns) for field in kinds]
        compared = [line for line in lines if len(line.values) == 2]
        uncompared = {line.name: line for line in lines if len(line.values) == 1}
        for side, row in enumerate(pair.rows()):
            for name, value in others.get(row, {}).items():
                uncompared.setdefault(name, Line(name, {}, {})).values.setdefault(side, value or None)
        withheld = whole_rows and any(row not in others for row in pair.rows())
        metres = _metres(matcher, [records[row] for row in pair.rows()], position_fields(kinds))
        comparisons.append(Comparison(pair, _filled(compared), _filled(uncompared.values()), withheld, metres))
    return comparisons


def position_fields(kinds: Mapping[str, str]) -> list[str]:
    """The first fields of latitudes and of longitudes, if there are both."""
    first = {kind: field for field, kind in reversed(list(kinds.items()))}
    return [first[axis] for axis in AXES] if first.keys() >= set(AXES) else []


def _metres(matcher: MatcherViews, records: list[Values], fields: list[str]) -> float | None:
    if not fields:
        return None
    query = "SELECT pgmatch.normalise(value, kind)::float8 FROM unnest(%s::text[], %s::text[]) AS given (value, kind)"
    written = [record.get(field) for record in records for field in fields]
    degrees = np.array(matcher.connection.execute(query, [written, AXES * 2]).fetchall(), float).reshape(2, 2)
    return None if np.isnan(degrees).any() else float(metres_between(*degrees))


def _field_line(
    field: str, pair: Pair, records: Mapping[RowId, Values], columns: Mapping[str, Mapping[str, list[str]]]
) -> Line:
    line = Line(field, {}, {})
    for side, (source, id) in enumerate(pair.rows()):
        value, own = records[source, id].get(field), columns[source].get(field)
        if own or value:
            line.values[side] = value
        if own and own != [field]:
            line.columns[side] = ", ".join(own)
    return line


def _filled(lines: Collection[Line]) -> list[Line]:
    return [line for line in lines if any(line.values.values())]


def _other_columns(matcher: MatcherViews, source: str, rows: Collection[RowId]) -> dict[RowId, Values]:
    query = "SELECT * FROM pgmatch._uncompared_values(%s, %s, %s::text[])"
    found = matcher.connection.execute(query, [matcher.name, source, [id for of, id in rows if of == source]])
    values = {(source, id): cells for id, cells in found}
    table = imports.find_table(matcher.connection, matcher.source(source).relation) if values else None
    headers = imports.headers(matcher.connection, table) if table else {}
    return {row: {headers[name]: cells[name] for name in cells if name in headers} for row, cells in values.items()}

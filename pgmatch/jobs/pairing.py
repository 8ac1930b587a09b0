"""Which column of a link's right input faces which of the left."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from psycopg import sql

from pgmatch.database import imports
from pgmatch.database.imports import Table
from pgmatch.database.session import Connection
from pgmatch.files import layout
from pgmatch.jobs import likeness
from pgmatch.jobs.inputs import Input
from pgmatch.jobs.session import log

SAMPLE_ROWS = 5000
# By the kinds of name on the left, the left kind that each right kind faces.
FACING = {
    ("family_name", "given_name"): {
        "given_name": "given_name",
        "family_name": "family_name",
        "full_name": "family_name",
    },
    ("full_name",): dict.fromkeys(["given_name", "family_name", "full_name"], "full_name"),
}


class Reading(NamedTuple):
    """How a column's values are normalised."""

    kind: str
    style: str | None


def counterparts(left: Input, right: Input, mapping: Mapping[str, str]) -> dict[str, str]:
    """The left column of each right one: as the user says, else that of the same name in any case and spacing."""
    chosen = {right.column(theirs): left.column(ours) for theirs, ours in mapping.items()}
    for header, ours in left.columns.items():
        if ours not in chosen.values() and (theirs := layout.find(header, list(right.columns))):
            chosen.setdefault(right.columns[theirs], ours)
    for ours in left.columns.values():
        alike = [theirs for theirs in right.columns.values() if theirs not in chosen and _plain(theirs) == _plain(ours)]
        if alike and ours not in chosen.values():
            chosen[alike[0]] = ours
    return chosen


def by_content(
    connection: Connection,
    tables: tuple[Table, Table],
    fields: Mapping[str, Reading],
    paired: Mapping[str, str],
    excluded: Sequence[str],
) -> dict[str, str]:
    """Further pairs of a right column and a field, where no heading and no mapping pairs them."""
    left, right = tables
    spare = [column for column in right.columns if column not in [*paired, *excluded, *right.key]]
    if not spare or fields.keys() <= set(paired.values()):
        return {}
    query = "SELECT column_name, kind, style FROM pgmatch.preview(%s::regclass) WHERE kind IS NOT NULL"
    theirs = {name: Reading(kind, style) for name, kind, style in connection.execute(query, [right.regclass])}
    theirs = {name: reading for name, reading in theirs.items() if name in spare or paired.get(name) in fields}
    found = _namesakes(fields, {name: theirs[name] for name in spare if name in theirs}, paired)
    if theirs.keys() - {*paired, *found}:
        found |= likeness.pair(
            _sample(connection, left, fields), _sample(connection, right, theirs), {**paired, **found}
        )
    if found:
        pairs = ", ".join(f"{column}={field}" for column, field in found.items())
        log.warning("Paired by kind and values: %s. --map changes a pair, and --exclude leaves a column out.", pairs)
    return found


def _namesakes(
    fields: Mapping[str, Reading], spare: Mapping[str, Reading], paired: Mapping[str, str]
) -> dict[str, str]:
    """Pair a person's name, whole or in parts, if each side has just one, or a household would be one person."""
    ours = {field: kind for field, (kind, _) in fields.items() if kind.endswith("_name")}
    facing = FACING.get(tuple(sorted(ours.values())))
    if facing is None or ours.keys() & paired.values():
        return {}
    theirs = {column: kind for column, (kind, _) in spare.items() if kind in facing}
    if tuple(sorted(theirs.values())) not in FACING:
        return {}
    field_of = {kind: field for field, kind in ours.items()}
    return {column: field_of[facing[kind]] for column, kind in theirs.items()}


def _sample(connection: Connection, table: Table, readings: Mapping[str, Reading]) -> list[likeness.Column]:
    names = [name for name in readings if name in table.columns]
    if not names:
        return []
    values = sql.SQL(", ").join(
        sql.SQL("pgmatch._normalise({}, {}, left({}::text, 200))").format(*readings[name], sql.Identifier(name))
        for name in names
    )
    query = sql.SQL("SELECT {} FROM (SELECT * FROM {} ORDER BY hashtext(ROW({})::text) LIMIT {}) drawn").format(
        values, table.identifier, imports.column_list(table.key), SAMPLE_ROWS
    )
    topics: dict[str, str | None] = dict(
        connection.execute("SELECT h, pgmatch._infer_hint(h) FROM unnest(%s::text[]) h", [names]).fetchall()
    )
    return [
        likeness.Column(name, readings[name].kind, topics[name], column.to_list())
        for name, column in zip(names, imports.fetch(connection, query, names), strict=True)
    ]


def _plain(name: str) -> str:
    return re.sub(r"[ _-]", "", name.casefold())

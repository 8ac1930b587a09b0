"""Looking up a new list in the reference of a matcher that exists."""

import secrets
from collections.abc import Mapping
from typing import TYPE_CHECKING

import polars as pl
from psycopg import sql
from psycopg.types.json import Jsonb

from pgmatch.database import imports
from pgmatch.database.connection import Database
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError
from pgmatch.files import cells, layout
from pgmatch.jobs.inputs import FileInput, Input
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.rows import Rows, named
from pgmatch.jobs.session import log

if TYPE_CHECKING:
    from pgmatch.worker.queries.reading import Verdict

STYLED_KINDS = ("date", "number", "latitude", "longitude", "list")  # whose columns can be written in several ways


def reference_of(matcher: MatcherViews) -> str:
    matcher.connection.execute("SELECT pgmatch._check_reference(%s)", [matcher.name])
    query = "SELECT source FROM pgmatch.sources WHERE matcher = %s AND options @> '{\"reference\": true}'"
    return str(matcher.connection.execute(query, [matcher.name]).fetchall()[0][0])


def main_rows(matcher: MatcherViews, reference_ids: list[str]) -> dict[str, str]:
    """The id of the reference's row that stands for each: for a listing with aliases, its first."""
    query = "SELECT FROM pgmatch.sources WHERE matcher = %s AND options ? 'alias_of'"
    if matcher.connection.execute(query, [matcher.name]).fetchone() is None:
        return {id: id for id in reference_ids}
    mains = sql.SQL("SELECT reference_id, main_id FROM {} WHERE reference_id = ANY (%s)")
    return dict(matcher.connection.execute(mains.format(matcher.view("aliases")), [reference_ids]).fetchall())


def look_up(
    database: Database, matcher: MatcherViews, given: Input, mapping: Mapping[str, str], every: bool
) -> tuple[Rows, list["Verdict"]]:
    """The list's rows, and the verdict on each: one, or with `every` one for each plausible reference row."""
    from pgmatch.worker import asking, lists

    matcher.require_result()
    connection, fields = matcher.connection, matcher.fields()
    query = "SELECT options ->> 'block_by' FROM pgmatch.sources WHERE matcher = %s AND options ? 'block_by'"
    block_names = [name for (name,) in connection.execute(query, [matcher.name])]
    names: dict[str | None, list[str]] = {None: block_names}
    for field in fields:
        names.setdefault(field["field"], [field["field"]]).append(field["column_name"])
    reference = reference_of(matcher)
    compared = {field["field"]: field["kind"] for field in fields if field["source"] == reference}
    headers = _headers(names, given, mapping)
    if block_names and None not in headers:
        raise PgmatchError(f"{given.label} lacks the blocking column {block_names[0]!r}. Add it, or pair it by --map.")
    if not headers.keys() & compared:
        raise PgmatchError(
            f"{given.label} has none of the columns {', '.join(compared)}."
            " Pair its own with them by --map REFERENCE_COLUMN=LIST_COLUMN."
        )
    expected = {field["field"] for field in fields if field["source"] != reference} or compared
    if lacking := [field for field in compared if field in expected and field not in headers]:
        log.warning("Not compared, since %s has no such column: %s.", given.label, ", ".join(lacking))
    first = {field: given.columns[own[0]] for field, own in headers.items()}
    styled = {first[field]: kind for field, kind in compared.items() if kind in STYLED_KINDS and field in first}
    styles = _styles(connection, given, styled)
    listed, text = _read(matcher, given)
    with asking.opened(database, matcher.name) as indexed:
        order = indexed.setup.fields
        values = pl.DataFrame({str(at): cells.joined(text, headers.get(field, [])) for at, field in enumerate(order)})
        chosen = [styles.get(first[field]) if field in first else None for field in order]
        return listed, lists.verdicts(indexed, values, chosen, text[headers[None][0]] if block_names else None, every)


def _headers(
    names: Mapping[str | None, list[str]], given: Input, mapping: Mapping[str, str]
) -> dict[str | None, list[str]]:
    """The list's columns for each field, which goes by its `names` in any source. None is the blocking column."""
    headers, own = {}, list(given.columns)
    every = list(dict.fromkeys(name for known in names.values() for name in known))
    chosen = {
        layout.require(theirs, every, "the matcher"): layout.require(ours, own, given.label)
        for theirs, ours in mapping.items()
    }
    unmapped = [header for header in own if header not in chosen.values()]
    for field, known in names.items():
        mapped, named = [chosen.get(name) for name in known], [layout.find(name, unmapped) for name in known]
        found = mapped if any(mapped) else named[:1] if any(named[:1]) else named
        if any(found):
            headers[field] = [header for header in own if header in found]
    return headers


def _styles(connection: Connection, given: Input, kinds: Mapping[str, str]) -> dict[str, str | None]:
    """How each of these columns is written. That is read off a table, so a file gets one that is never committed."""
    if not kinds:
        return {}
    with connection.transaction(force_rollback=True):
        table = (
            given.stage(connection, f"list_{secrets.token_hex(8)}", False)
            if isinstance(given, FileInput)
            else given.table
        )
        query = "SELECT column_name, style FROM pgmatch.preview(%s::regclass, %s::text[], %s)"
        return dict(connection.execute(query, [table.regclass, list(kinds), Jsonb({"kinds": kinds})]).fetchall())


def _read(matcher: MatcherViews, given: Input) -> tuple[Rows, pl.DataFrame]:
    """The rows as they are, and as text."""
    if isinstance(given, FileInput):
        return given.rows, given.text()
    columns = given.table.columns
    texts = sql.SQL(", ").join(sql.SQL("nullif(concat({}), '')").format(sql.Identifier(name)) for name in columns)
    query = sql.SQL("SELECT {}, {} FROM {} ORDER BY {}").format(
        imports.column_list(columns), texts, given.table.identifier, imports.column_list(given.key)
    )
    with matcher.snapshot():
        both = imports.fetch(matcher.connection, query, [str(at) for at in range(2 * len(columns))]).get_columns()
    frame, text = (named(part, columns) for part in (both[: len(columns)], both[len(columns) :]))
    return Rows(text[given.key[0]], frame, given.key), text

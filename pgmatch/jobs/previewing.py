"""`preview`: what a matcher would make of an input, tried on a copy of a sample."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from psycopg import sql
from psycopg.types.json import Jsonb

from pgmatch.database import imports
from pgmatch.database.connection import Database, Target
from pgmatch.database.imports import Table
from pgmatch.database.session import Connection, own_transaction
from pgmatch.domain.kinds import with_trait
from pgmatch.errors import PgmatchError
from pgmatch.jobs import inputs, session
from pgmatch.jobs.choices import Choices
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.summary import Summary, summarise
from pgmatch.worker import Progress

SAMPLE_ROWS = 3000
NAMING_KINDS = ["family_name", "full_name", "organisation", "short_text", "email", "address", "long_text"]

# A first load's cost on two cores: a part for each record, and a part for each byte of its matched values.
START_SECONDS, RECORD_SECONDS, BYTE_SECONDS = 3.0, 40e-6, 0.6e-6
RECORD_DISK, BYTE_DISK = 600, 6.5
# Tables of anything but people need more keys and candidates for each record.
PERSON_KINDS, TEXT_FACTOR = set(with_trait("person")), 2.5


class Column(NamedTuple):
    name: str
    kind: str | None  # None if it is left out
    style: str | None
    reason: str


@dataclass(frozen=True)
class Preview:
    columns: list[Column]
    rows: int
    sample: Summary
    seconds: float  # rough, as is the next
    disk_bytes: int


def preview(
    input: inputs.Given, *, database: Target = None, progress: Progress | None = None, **choices: Any
) -> Preview:
    """Attaches nothing and leaves nothing behind. `choices` are the fields of `Choices`."""
    database, chosen = Database(database), Choices(**choices)
    with session.temporary_matcher(database) as name, session.connect(database) as connection:
        given = chosen.open(connection, input, chosen.id)
        options, is_file = chosen.matcher_options(given), isinstance(given, inputs.FileInput)
        with own_transaction(connection):
            connection.execute("SET LOCAL client_min_messages = warning")  # notices would be about the sample's matcher
            if isinstance(given, inputs.TableInput):
                whole, options = given.table, given.key_option | options
            else:
                whole = given.stage(connection, name, False)
            found = connection.execute(
                "SELECT column_name, kind, style, reason FROM pgmatch.preview(%s::regclass, %s::text[], %s)",
                [whole.regclass, chosen.matched_columns(given), Jsonb(options)],
            )
            columns = [Column(*row) for row in found if row[0] != imports.ROW]
            if not (kinds := {column.name: column.kind for column in columns if column.kind}):
                raise PgmatchError(f"No column of {given.label} is fit to match on. Name some with --columns.")
            sample = Table(imports.SCHEMA, f"{name}_sample", whole.columns, given.key)
            values = _expressions(connection, whole, list(kinds))
            imports.copy_of(connection, whole, sample, _namesakes_together(kinds, values, given.key))
            rows, width = _measure(connection, whole, sample, list(values.values()))
            if is_file:
                connection.execute(sql.SQL("DROP TABLE {}").format(whole.identifier))
            options |= {"kinds": kinds, "temporary": True, "imported": True, "source": "sample"}
            connection.execute(
                "SELECT pgmatch.create_matcher(%s, %s::regclass, %s::text[], %s)",
                [name, sample.regclass, list(kinds), Jsonb(options)],
            )
        session.finish(database, name, progress)
        weight = rows * (1 if PERSON_KINDS & set(kinds.values()) else TEXT_FACTOR)
        seconds = START_SECONDS + weight * (RECORD_SECONDS + BYTE_SECONDS * width)
        disk = round(weight * (RECORD_DISK + BYTE_DISK * width))
        return Preview(columns, rows, summarise(MatcherViews(connection, name)), seconds, disk)


def _expressions(connection: Connection, table: Table, columns: list[str]) -> dict[str, sql.SQL]:
    """The SQL for each column or JSON path, over a table that has the alias t."""
    query = "SELECT name, pgmatch._value_sql(%s::regclass, name) FROM unnest(%s::text[]) name"
    return {name: sql.SQL(value) for name, value in connection.execute(query, [table.regclass, columns])}


def _namesakes_together(kinds: dict[str, str], values: dict[str, sql.SQL], key: list[str]) -> sql.Composed:
    """A random sample of a big table holds no duplicates, so this one takes all the rows of some first letters."""
    column = next((name for kind in NAMING_KINDS for name in kinds if kinds[name] == kind), next(iter(kinds)))
    return sql.SQL("ORDER BY hashtext(lower(left(nullif({}::text, ''), 4))), {} LIMIT {}").format(
        values[column], imports.column_list(key), SAMPLE_ROWS
    )


def _measure(connection: Connection, whole: Table, sample: Table, values: list[sql.SQL]) -> tuple[int, float]:
    """The number of rows, and the mean bytes of a row's matched values."""
    query = sql.SQL("SELECT (SELECT count(*) FROM {}), coalesce(avg(octet_length(ROW({})::text)), 0)::float FROM {} t")
    rows, width = connection.execute(
        query.format(whole.identifier, sql.SQL(", ").join(values), sample.identifier)
    ).fetchall()[0]
    return rows, width

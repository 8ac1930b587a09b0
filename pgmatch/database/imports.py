"""Tables in schema pgmatch_files, which hold a file's rows or a copy of a table, and whole tables as frames."""

import io
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import polars as pl
import psycopg
from psycopg import pq, sql
from psycopg.abc import Buffer

from pgmatch.database.session import Connection, describe
from pgmatch.errors import PgmatchError

SCHEMA = "pgmatch_files"
ROW = "pgmatch_row"  # a row's position in its file, from 1
COPY_ROWS, FETCH_BYTES = 100_000, 16 << 20
TYPES = {"int2": pl.Int64, "int4": pl.Int64, "int8": pl.Int64, "float4": pl.Float64, "float8": pl.Float64}


class Table(NamedTuple):
    schema: str
    name: str
    columns: list[str]
    key: list[str]

    @property
    def identifier(self) -> sql.Identifier:
        return sql.Identifier(self.schema, self.name)

    @property
    def regclass(self) -> str:
        return self.identifier.as_string()


def find_table(connection: Connection, name: str) -> Table | None:
    """A table or view, named as SQL would name it."""
    try:
        with connection.transaction():
            found = connection.execute(
                """
                SELECT n.nspname, c.relname,
                       ARRAY(SELECT attname::text FROM pg_attribute
                             WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
                       coalesce(pgmatch._key_of(c.oid), '{}')
                FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = to_regclass(%s)
                """,
                [name],
            ).fetchone()
    except (psycopg.errors.InvalidName, psycopg.errors.SyntaxError, psycopg.errors.FeatureNotSupported):
        return None
    return Table(*found) if found else None


def load(connection: Connection, table: Table, texts: Iterable[pl.DataFrame], durable: bool) -> None:
    """Make the table from slices of text columns in the order of its own. Call it in a transaction."""
    columns = sql.SQL("").join(sql.SQL(", {} text").format(sql.Identifier(name)) for name in table.columns)
    connection.execute(
        sql.SQL("{} {} ({} bigint{})").format(_create(durable), table.identifier, sql.Identifier(ROW), columns)
    )
    statement = sql.SQL("COPY {} FROM STDIN (FORMAT csv, FREEZE)").format(table.identifier)
    with within_limits():
        with connection.cursor().copy(statement) as copy:
            loaded = 0
            for rows in (rows for text in texts for rows in text.iter_slices(COPY_ROWS)):
                unnamed = pl.DataFrame([column.alias(str(n)) for n, column in enumerate(rows)])
                unnamed.with_row_index(offset=loaded + 1).write_csv(buffer := io.BytesIO(), include_header=False)
                copy.write(buffer.getbuffer())
                loaded += rows.height
        _add_key(connection, table)


@contextmanager
def within_limits() -> Iterator[None]:
    try:
        yield
    except psycopg.errors.ProgramLimitExceeded as error:
        raise PgmatchError(
            f"A record is more than PostgreSQL can store ({describe(error).splitlines()[0]}). There is always room for"
            " 300 columns and an id of 2,000 bytes. Save only the columns that you need, or choose a shorter --id."
        ) from error


def copy_of(connection: Connection, source: Table, table: Table, choice: sql.Composable | None = None) -> None:
    """Make an unlogged table of the rows that the caller may read. `choice` orders and limits the alias t."""
    order = choice or sql.SQL("ORDER BY {}").format(column_list(table.key))
    connection.execute(
        sql.SQL("{} {} AS SELECT * FROM {} t {}").format(_create(False), table.identifier, source.identifier, order)
    )
    try:
        _add_key(connection, table)
    except psycopg.errors.IntegrityError as error:
        raise PgmatchError(
            f"Column {table.key[0]!r} of {source.name} has repeated or empty ids. Give --id a column without any."
        ) from error


def remember_headers(connection: Connection, table: Table, headers: Sequence[str]) -> None:
    """A header that PostgreSQL cannot take as a column's name is kept as the column's comment."""
    for name, header in zip(table.columns, headers, strict=True):
        if name != header:
            column = sql.Identifier(table.schema, table.name, name)
            connection.execute(sql.SQL("COMMENT ON COLUMN {} IS {}").format(column, header.replace("\0", "")))


def remember_file(connection: Connection, table: Table, file: str) -> None:
    """As the table's comment. A file's name need not be valid text."""
    name = file.encode(errors="replace").decode()
    connection.execute(sql.SQL("COMMENT ON TABLE {} IS {}").format(table.identifier, name))


def headers(connection: Connection, table: Table) -> dict[str, str]:
    """What to call the columns in an output."""
    if table.schema != SCHEMA:
        return {name: name for name in table.columns}
    query = (
        "SELECT attname, coalesce(col_description(attrelid, attnum), attname) FROM pg_attribute"
        " WHERE attrelid = %s::regclass AND attname = ANY (%s) AND attname <> %s ORDER BY attnum"
    )
    return dict(connection.execute(query, [table.regclass, table.columns, ROW]).fetchall())


def fetch(connection: Connection, query: sql.SQL | sql.Composed, names: Sequence[str]) -> pl.DataFrame:
    """Integers, floats and booleans keep their types. Every other value comes in its text form."""
    return pl.concat(fetch_slices(connection, query, names), rechunk=True)


def fetch_slices(
    connection: Connection, query: sql.SQL | sql.Composed, names: Sequence[str]
) -> Generator[pl.DataFrame, None, None]:
    """The same in one or more slices. The connection is busy until the last has been taken."""
    description = connection.execute(sql.SQL("SELECT * FROM ({}) q LIMIT 0").format(query)).description or []
    schema = {str(n): pl.String for n in range(len(names))}

    def typed(column: pl.Series, type_name: str) -> pl.Series:
        return column == "t" if type_name == "bool" else column.cast(TYPES.get(type_name, pl.String))

    def parsed(data: bytearray) -> pl.DataFrame:
        text = pl.read_csv(bytes(data), has_header=False, schema=schema) if data else pl.DataFrame(schema=schema)
        columns = zip(text, description, names, strict=True)
        return pl.DataFrame([typed(column, about.type_display).alias(name) for column, about, name in columns])

    data = bytearray()
    with connection.cursor().copy(sql.SQL("COPY ({}) TO STDOUT (FORMAT csv)").format(query)) as copy:
        for row in _copied_rows(connection, copy):
            if len(data) >= FETCH_BYTES:
                yield parsed(data)
                data.clear()
            data += row
    yield parsed(data)


def _copied_rows(connection: Connection, copy: psycopg.Copy) -> Iterator[Buffer]:
    """The rows of `copy`. Taking those that have arrived straight from libpq costs a third of what `copy.read` does."""
    libpq = connection.pgconn
    while True:
        size, row = libpq.get_copy_data(1)
        if size > 0:
            yield row
        elif size < 0:
            break
        elif awaited := copy.read():
            yield awaited
        else:
            return
    for result in list(iter(libpq.get_result, None)):
        if result.status != pq.ExecStatus.COMMAND_OK:
            raise psycopg.errors.error_from_result(result)


def column_list(names: Sequence[str], *alias: str) -> sql.Composed:
    return sql.SQL(", ").join(sql.Identifier(*alias, name) for name in names)


def _create(durable: bool) -> sql.SQL:
    return sql.SQL("CREATE TABLE" if durable else "CREATE UNLOGGED TABLE")


def _add_key(connection: Connection, table: Table) -> None:
    connection.execute(sql.SQL("ALTER TABLE {} ADD PRIMARY KEY ({})").format(table.identifier, column_list(table.key)))

"""Changing the table that keeps a file, so that its triggers see only the rows that differ."""

from collections.abc import Sequence

import polars as pl
from psycopg import sql

from pgmatch.database import imports
from pgmatch.database.imports import ROW, Table
from pgmatch.database.session import Connection

ROWS_PER_STATEMENT = 20_000


def hold(connection: Connection, table: Table) -> None:
    """Keep other writers out until the transaction ends."""
    connection.execute(sql.SQL("LOCK TABLE {} IN SHARE ROW EXCLUSIVE MODE").format(table.identifier))


def read(connection: Connection, table: Table) -> tuple[pl.Series, pl.DataFrame]:
    """The rows' numbers, in order, and the rows."""
    names = [ROW, *table.columns]
    query = sql.SQL("SELECT {} FROM {}").format(imports.column_list(names), table.identifier)
    numbers, *columns = imports.fetch(connection, query, names)
    order = numbers.arg_sort()
    return numbers.gather(order), pl.DataFrame([column.gather(order) for column in columns])


def delete(connection: Connection, table: Table, keys: pl.Series) -> None:
    statement = "DELETE FROM {table} kept USING {given} WHERE kept.{key} = given.{key}"
    _for_rows(connection, table, statement, pl.DataFrame([keys.alias(table.key[0])]))


def update(connection: Connection, table: Table, numbers: pl.Series, rows: pl.DataFrame) -> None:
    statement = "UPDATE {table} kept SET ({columns}) = ROW(given.*) FROM {given} WHERE kept.{key} = given.{key}"
    _for_rows(connection, table, statement, pl.DataFrame([numbers.alias(ROW), *rows]))


def insert(connection: Connection, table: Table, numbers: pl.Series, rows: pl.DataFrame) -> None:
    _for_rows(connection, table, "INSERT INTO {table} SELECT * FROM {given}", pl.DataFrame([numbers.alias(ROW), *rows]))


def absentees(connection: Connection, table: Table) -> pl.DataFrame:
    """The `number` of each row that has left a file with no ids, and a `checksum` to know it by if it comes back."""
    if imports.find_table(connection, (notes := _notes(table)).regclass) is None:
        return pl.DataFrame(schema={"number": pl.Int64, "checksum": pl.Int64})
    query = sql.SQL("SELECT number, checksum FROM {} ORDER BY number").format(notes.identifier)
    return imports.fetch(connection, query, notes.columns)


def note_absentees(connection: Connection, table: Table, left: pl.DataFrame, back: Sequence[int]) -> None:
    """pgmatch.drop_matcher drops these notes with the table."""
    notes = _notes(table).identifier
    if imports.find_table(connection, _notes(table).regclass) is None:  # IF NOT EXISTS would print a notice
        connection.execute(sql.SQL("CREATE TABLE {} (number bigint PRIMARY KEY, checksum bigint)").format(notes))
    connection.execute(sql.SQL("DELETE FROM {} WHERE number = ANY (%s::bigint[])").format(notes), [back])
    connection.execute(
        sql.SQL("INSERT INTO {} SELECT * FROM unnest(%s::bigint[], %s::bigint[])").format(notes),
        [column.to_list() for column in left],
    )


def _notes(table: Table) -> Table:
    return Table(table.schema, f"{table.name}_gone", ["number", "checksum"], ["number"])


def _for_rows(connection: Connection, table: Table, statement: str, rows: pl.DataFrame) -> None:
    for part in rows.iter_slices(ROWS_PER_STATEMENT):
        given = sql.SQL("json_populate_recordset(NULL::{}, {}) given").format(table.identifier, part.write_json())
        columns, key = imports.column_list([ROW, *table.columns]), sql.Identifier(table.key[0])
        with imports.within_limits():
            connection.execute(sql.SQL(statement).format(table=table.identifier, given=given, columns=columns, key=key))

"""Reads one matcher through its public views, with the caller's rights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, NamedTuple

import polars as pl
from psycopg import sql
from psycopg.rows import dict_row

from pgmatch.database import imports, script
from pgmatch.database.connection import Database
from pgmatch.database.session import Connection, own_transaction
from pgmatch.errors import PgmatchError
from pgmatch.jobs import inputs, session
from pgmatch.jobs.rows import ENTITY_COLUMNS, Rows

STOPPED = ("paused", "failed", "stale")  # with a problem: a matcher that its user paused has none


class Source(NamedTuple):
    name: str
    relation: str
    key: list[str]
    id_expression: str
    title: str  # the name of its file, or else of its table


class Stored(NamedTuple):
    """A source's table, as an output shows it."""

    table: imports.Table
    headers: dict[str, str]  # of its columns
    order: list[str]  # a file's rows keep their first order, and others have the key's
    key: list[str]  # the headers of the key


class MatcherViews:
    def __init__(self, connection: Connection, name: str) -> None:
        self.connection, self.name = connection, name
        if name not in (known := names(connection)):
            remedy = f"Choose from: {', '.join(known)}." if known else "Make one with `pgmatch dedupe --name`."
            raise PgmatchError(f"There is no matcher named {name!r} that you may read. {remedy}")

    def status(self, *columns: str) -> dict[str, Any]:
        """Its row of pgmatch.status, or some of the columns: most of them cost a count."""
        query = sql.SQL("SELECT {} FROM pgmatch.status WHERE name = %s")
        chosen = query.format(imports.column_list(columns) if columns else sql.SQL("*"))
        return self.connection.cursor(row_factory=dict_row).execute(chosen, [self.name]).fetchall()[0]

    def require_result(self) -> None:
        model, state, problem = self.status("model", "state", "problem").values()
        if state in STOPPED and problem:
            raise PgmatchError(f"Matcher {self.name} is stopped, so its result is out of date: {problem}.")
        if model is None:
            raise PgmatchError(f"Matcher {self.name} has no result yet. Run `pgmatch worker --once`.")

    @cached_property
    def sources(self) -> list[Source]:
        query = """
            SELECT source, relation::text, key_columns, id_expression,
                   coalesce((SELECT obj_description(oid, 'pg_class') FROM pg_class
                             WHERE oid = relation AND relnamespace = to_regnamespace(%s)), relation::text)
            FROM pgmatch.sources WHERE matcher = %s ORDER BY position
        """
        return [Source(*row) for row in self.connection.execute(query, [imports.SCHEMA, self.name])]

    @property
    def sides(self) -> tuple[Source, Source]:
        """Where a pair's left and right ids come from, unless it says."""
        return self.sources[0], self.sources[:2][-1]

    def source(self, name: str) -> Source:
        by_name = {source.name: source for source in self.sources}
        if name not in by_name:
            raise PgmatchError(f"Matcher {self.name} has no source {name!r}. Choose from: {', '.join(by_name)}.")
        return by_name[name]

    def fields(self) -> list[dict[str, Any]]:
        query = """
            SELECT f.field, f.kind, f.source, f.column_name, f.style
            FROM pgmatch.fields f JOIN pgmatch.sources s USING (matcher, source)
            WHERE matcher = %s ORDER BY f.position, s.position
        """
        return self.connection.cursor(row_factory=dict_row).execute(query, [self.name]).fetchall()

    def kinds(self) -> dict[str, str]:
        """Each field's kind, in the fields' order."""
        return {field["field"]: field["kind"] for field in self.fields()}

    def columns(self, source: str) -> dict[str, list[str]]:
        """The columns that make each field in this source."""
        columns: dict[str, list[str]] = {}
        for field in self.fields():
            if field["source"] == source:
                columns.setdefault(field["field"], []).append(field["column_name"])
        return columns

    def view(self, suffix: str) -> sql.Identifier:
        return sql.Identifier("pgmatch", f"{self.name}_{suffix}")

    def members(self, source: Source, grouped_only: bool = False) -> pl.DataFrame:
        columns = ["id", *ENTITY_COLUMNS]
        query = sql.SQL("SELECT {} FROM {} WHERE source = {} AND entity_size > {}")
        chosen = query.format(imports.column_list(columns), self.view("members"), source.name, int(grouped_only))
        return imports.fetch(self.connection, chosen, columns)

    def edges(self, left: Source, right: Source) -> pl.DataFrame:
        query = sql.SQL("""
            SELECT left_id, right_id, score FROM {0} WHERE left_source = {1} AND right_source = {2}
            UNION ALL SELECT right_id, left_id, score FROM {0} WHERE left_source = {2} AND right_source = {1}
        """).format(self.view("matches"), left.name, right.name)
        return imports.fetch(self.connection, query, ["left_id", "right_id", "score"])

    def decided(self, contradicted_only: bool = False) -> set[tuple[str, str]]:
        """The pairs that have a label or a decision."""
        query = sql.SQL("SELECT left_id, right_id FROM {} WHERE NOT (binding AND %s)").format(self.view("decisions"))
        return set(self.connection.execute(query, [contradicted_only]))

    def stored(self, source: Source) -> Stored:
        table = inputs.require_table(self.connection, source.relation)
        headers = imports.headers(self.connection, table)
        order = [imports.ROW] if table.schema == imports.SCHEMA and imports.ROW in table.columns else source.key
        return Stored(table, headers, order, [headers[name] for name in source.key if name in headers])

    def rows(self, source: Source) -> Rows:
        """Every row and column of the source's table."""
        table, headers, order, key = self.stored(source)
        query = sql.SQL("SELECT ({})::text AS {}, {} FROM {} ORDER BY {}").format(
            sql.SQL(source.id_expression),
            sql.Identifier("pgmatch id"),
            imports.column_list(list(headers)),
            table.identifier,
            imports.column_list(order),
        )
        ids, *columns = imports.fetch(self.connection, query, ["pgmatch id", *headers.values()])
        return Rows(ids, pl.DataFrame(columns), key)

    def records(self, keys: Sequence[tuple[str, str]]) -> dict[tuple[str, str], dict[str, str | None]]:
        """The matched values of a few rows, by source and id."""
        return {
            (source, id): record
            for source in {source for source, _ in keys}
            for id, record in self.connection.execute(
                "SELECT id, record FROM pgmatch.source_rows(%s, %s, %s::text[])",
                [self.name, source, [id for of, id in keys if of == source]],
            )
        }

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads in the block agree with each other, and spell values as pgmatch's ids do."""
        with own_transaction(self.connection):
            self.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self.connection.execute("; ".join(f"SET LOCAL {setting}" for setting in script.TEXT_FORMS))
            yield


def names(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pgmatch.status ORDER BY name")]


@contextmanager
def opened(database: Database, name: str) -> Iterator[MatcherViews]:
    with session.connect(database) as connection:
        yield MatcherViews(connection, name)

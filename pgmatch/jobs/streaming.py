"""Jobs that never hold their rows: a large file goes into the database in slices, and a source comes out in slices."""

import os
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import polars as pl
from psycopg import sql

from pgmatch.database import imports
from pgmatch.files import cells, layout, writing
from pgmatch.files.slices import Irregular, LargeFile
from pgmatch.jobs import inputs, rows
from pgmatch.jobs.choices import Choices
from pgmatch.jobs.inputs import FileInput, Given
from pgmatch.jobs.matcher import MatcherViews, Source, Stored
from pgmatch.jobs.rows import ENTITY_COLUMNS, Rows


@dataclass(kw_only=True)
class StreamedFile(FileInput):
    """Its `rows` have the file's columns and key, and no row."""

    file: LargeFile

    def texts(self) -> Iterator[pl.DataFrame]:
        return (cells.each_column(part, cells.as_text) for part in self.file.slices())


def open_large(given: Given, choices: Choices) -> StreamedFile | None:
    """Reads the file through once, to see that it is regular and its ids are sound. None leaves it to be read whole."""
    if not isinstance(given, str | os.PathLike) or choices.encoding or choices.header not in (None, 1):
        return None
    if (file := LargeFile.at(Path(given))) is None:
        return None
    label, headers = file.path.name, file.empty.columns
    key = layout.require(choices.id, headers, label) if choices.id else layout.find("id", headers)
    try:
        hashes = [_id_hashes(part, key) for part in file.slices()]
    except Irregular:
        return None
    in_order = pl.concat(hashes).sort()
    if in_order.has_nulls() or (in_order[1:] == in_order[:-1]).any():
        ids = pl.concat([part[[str(key)]] for part in file.slices()])
        key = next(iter(inputs.keyed(ids, choices.id, label).key), None)
    no_rows = Rows(pl.Series(dtype=pl.String), file.empty, [key] if key else [])
    return StreamedFile(label, no_rows, inputs.column_names(headers), file=file)


def _id_hashes(part: pl.DataFrame, key: str | None) -> pl.Series:
    """Null for an empty id."""
    ids = pl.Series(dtype=pl.String) if key is None else cells.as_text(part[key]).alias("id")
    return pl.select(pl.when(ids.str.strip_chars() != "").then(ids.hash())).to_series()


def write(matcher: MatcherViews, source: Source, out: Path, raw: bool) -> int:
    """Write the source's rows with their entities, as `rows.with_entities` has them. Gives their number."""
    heights = []

    def counted(parts: Iterator[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for part in parts:
            heights.append(part.height)
            yield part

    with matcher.snapshot():
        stored = matcher.stored(source)
        with closing(_with_entities(matcher, source, stored)) as parts:
            writing.write(counted(parts), out, raw, stored.key)
    return sum(heights)


def _with_entities(matcher: MatcherViews, source: Source, stored: Stored) -> Generator[pl.DataFrame, None, None]:
    query = sql.SQL("""
        SELECT {theirs}, {ours} FROM (SELECT ({id})::text COLLATE "default" AS "pgmatch id", * FROM {table}) t
        LEFT JOIN {members} m ON m.source = {source} AND m.id = t."pgmatch id" ORDER BY {order}
    """).format(
        theirs=imports.column_list(list(stored.headers), "t"),
        ours=imports.column_list(ENTITY_COLUMNS, "m"),
        id=sql.SQL(source.id_expression),
        table=stored.table.identifier,
        members=matcher.view("members"),
        source=source.name,
        order=imports.column_list(stored.order, "t"),
    )
    names = [str(place) for place in range(len(stored.headers))]
    with closing(imports.fetch_slices(matcher.connection, query, [*names, *ENTITY_COLUMNS])) as parts:
        for part in parts:
            theirs = rows.named(part[names], list(stored.headers.values()))
            yield rows.beside(theirs, rows.rounded(part[ENTITY_COLUMNS], "match_score"))

"""Making a kept file's table equal to today's copy, by writing only the rows that differ."""

import json
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from pgmatch.compare.records import Bools, Ints
from pgmatch.database import imports, kept
from pgmatch.database.imports import ROW, Table
from pgmatch.errors import PgmatchError
from pgmatch.files import layout
from pgmatch.jobs import inputs
from pgmatch.jobs.inputs import FileInput
from pgmatch.jobs.matcher import MatcherViews, Source
from pgmatch.jobs.recognising import NEW, Copies
from pgmatch.jobs.rows import named

FEWEST_RENUMBERED = 3  # two rows may really have swapped ids


class FileChanges(NamedTuple):
    """Counts of rows."""

    file: str
    added: int
    changed: int
    removed: int
    unchanged: int


class Replaced(NamedTuple):
    changes: FileChanges
    came_or_left: pl.Series  # the ids of the added and the removed rows


def replace(matcher: MatcherViews, source: Source, given: FileInput, block_by: str | None, force: bool) -> Replaced:
    """Call it in a transaction. A file with no ids is given those of the kept rows."""
    connection = matcher.connection
    table = inputs.require_table(connection, source.relation)
    kept.hold(connection, table)
    headers = imports.headers(connection, table)
    table = table._replace(columns=list(headers))
    today = named(_in_kept_order(matcher.name, given, list(headers.values())), table.columns)
    numbers, rows = kept.read(connection, table)
    copies = Copies(matcher, source.name, rows, today, block_by)
    numbered = table.key == [ROW]
    places, doubtful = copies.by_values() if numbered else copies.by_id(table.key[0])
    if not force:
        _refuse_another_file(given.label, copies, places, doubtful, None if numbered else headers[table.key[0]])

    gone, fresh, changed = copies.gone(places), places == NEW, copies.changed(places)
    ours = np.append(numbers.to_numpy(), 0)[places]
    if numbered:
        ours[fresh] = _numbers_of_newcomers(copies, table, numbers, gone, fresh)
        given.rows = given.rows._replace(ids=pl.Series(ours).cast(pl.String), key=[])
    else:
        ours[fresh] = _next_numbers([numbers], int(fresh.sum()))
    # A row that is deleted and inserted, as in a reload, keeps its decisions only if it resembles the one before.
    doubtful &= changed
    keys = numbers if numbered else rows[table.key[0]]
    kept.delete(connection, table, keys.gather(np.concatenate([gone, places[doubtful]])))
    for write, which in ((kept.update, changed & ~doubtful), (kept.insert, fresh | doubtful)):
        write(connection, table, pl.Series(ours[which]), today.filter(which))
    if given.label != source.title:
        imports.remember_file(connection, table, given.label)
    changes = FileChanges(given.label, int(fresh.sum()), int(changed.sum()), len(gone), int((~fresh & ~changed).sum()))
    return Replaced(changes, pl.concat([given.rows.ids.filter(fresh), keys.gather(gone).cast(pl.String)]))


def _in_kept_order(name: str, given: FileInput, headers: list[str]) -> list[pl.Series]:
    text = given.text()
    found = [layout.find(header, text.columns) for header in headers]
    faults = {
        "lacks": [header for header, theirs in zip(headers, found, strict=True) if theirs is None],
        "also has": [theirs for theirs in text.columns if theirs not in found],
    }
    if fault := ", and ".join(f"{verb} {', '.join(map(repr, names))}" for verb, names in faults.items() if names):
        raise PgmatchError(
            f"{given.label} has other columns than the file that {name} keeps: it {fault}."
            " Nothing was changed. Export it with the same columns, or give another --name."
        )
    return [text[str(theirs)] for theirs in found]


def _refuse_another_file(label: str, copies: Copies, places: Ints, doubtful: Bools, id: str | None) -> None:
    name, total, gone = copies.matcher.name, copies.kept.height, len(copies.gone(places))
    if id is not None and doubtful.any():
        if (moved := copies.renumbered(places, doubtful)) >= max(FEWEST_RENUMBERED, doubtful.sum() / 2):
            raise PgmatchError(
                f"{moved:,} rows of {label} have another {id!r} than before, so that column only numbers the rows."
                " Nothing was changed. Export the file without it, and keep that under another --name."
            )
        if 2 * (gone + doubtful.sum()) > total:
            gone += copies.strangers(places, doubtful)
    if 2 * gone > total:
        raise PgmatchError(
            f"Most rows are gone: {label} lacks {gone:,} of the {total:,} that {name} keeps. Nothing was changed."
            " If it is the right file, and complete, add --force."
        )


def _numbers_of_newcomers(copies: Copies, table: Table, numbers: pl.Series, gone: Ints, fresh: Bools) -> Ints:
    """A row that was here before gets its number back, and with that its entity and decisions. No other ever does."""
    connection = copies.matcher.connection

    def checksums(rows: pl.DataFrame) -> pl.Series:
        sums = [zlib.crc32(json.dumps(row).encode()) for row in copies.matched(rows).iter_rows()]
        return pl.Series("checksum", sums, pl.Int64)

    absent, turn = kept.absentees(connection, table), pl.int_range(pl.len()).over("checksum").alias("turn")
    arrived = checksums(copies.today.filter(fresh)).to_frame().with_columns(turn)
    back = arrived.join(absent.with_columns(turn), on=["checksum", "turn"], how="left", maintain_order="left")["number"]
    if len(gone) or back.count():
        left = pl.DataFrame([numbers.gather(gone), checksums(copies.kept[gone])])
        kept.note_absentees(connection, table, left, back.drop_nulls().to_list())
    given = back.fill_null(0).to_numpy(writable=True)
    given[given == 0] = _next_numbers([numbers, absent["number"]], back.null_count())
    return given


def _next_numbers(used: Sequence[pl.Series], count: int) -> Ints:
    return np.arange(count) + 1 + max(int(numbers.to_numpy().max(initial=0)) for numbers in used)

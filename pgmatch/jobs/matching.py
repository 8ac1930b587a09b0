"""`dedupe`, `link` and `export`: from inputs to entities, and from entities to rows."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import dataclass, field
from typing import Any

import polars as pl
from psycopg.types.json import Jsonb

from pgmatch.database.connection import Connection, Database, Target
from pgmatch.errors import PgmatchError
from pgmatch.files import layout, writing
from pgmatch.jobs import inputs, pairs, rows, session
from pgmatch.jobs.choices import Choices
from pgmatch.jobs.inputs import FileInput, Given, Input
from pgmatch.jobs.matcher import Matcher, Source, names, opened
from pgmatch.jobs.summary import Summary, summarise


@dataclass(frozen=True)
class Result:
    rows: pl.DataFrame
    summary: Summary
    left_out: list[str]  # the first input's columns that were not matched on


@dataclass(frozen=True)
class Right:
    """The second input of a link."""

    given: Given
    id: str | None
    mapping: Mapping[str, str] = field(default_factory=dict)


def dedupe(
    input: Given,
    *,
    database: Target = None,
    name: str | None = None,
    labels: Given | None = None,
    out: writing.Destination = None,
    raw: bool = False,
    progress: session.Progress | None = None,
    **choices: Any,
) -> Result:
    """Every row of a file, frame or table, with its entity. `choices` are the fields of `Choices`."""
    return _match(Database(database), input, None, name, labels, out, raw, progress, Choices(**choices))


def link(
    left: Given,
    right: Given,
    *,
    database: Target = None,
    name: str | None = None,
    labels: Given | None = None,
    right_id: str | None = None,
    mapping: Mapping[str, str] | None = None,
    links: str | None = None,
    out: writing.Destination = None,
    raw: bool = False,
    progress: session.Progress | None = None,
    **choices: Any,
) -> Result:
    """Every pair of a left and a right row that match. `mapping` is {right column: left column}."""
    choices["options"] = {"across_only": True, **({"links": links} if links else {}), **choices.get("options", {})}
    chosen, mapping = Choices(**choices), mapping or {}
    mapped_id = next((theirs for theirs, ours in mapping.items() if ours == chosen.id), None)
    second = Right(right, right_id or mapped_id or chosen.id, mapping)
    return _match(Database(database), left, second, name, labels, out, raw, progress, chosen)


def export(
    name: str,
    *,
    database: Target = None,
    sources: Sequence[str] = (),
    out: writing.Destination = None,
    raw: bool = False,
) -> pl.DataFrame:
    """What `dedupe` gives for one source, or `link` for two. The default is the matcher's first two."""
    writing.check(out)
    if len(sources) > 2:
        raise PgmatchError("Export one source for its entities, or two for their links.")
    with opened(Database(database), name) as matcher:
        matcher.require_result()
        chosen = [matcher.source(source) for source in dict.fromkeys(sources)] or matcher.sources[:2]
        return _output(matcher, chosen, {}).save(out, raw)


def _match(
    database: Database,
    left: Given,
    right: Right | None,
    name: str | None,
    labels: Given | None,
    out: writing.Destination,
    raw: bool,
    progress: session.Progress | None,
    choices: Choices,
) -> Result:
    _check_destination(out, [left, right.given if right else None, labels])
    session.sweep(database)
    with ExitStack() as stack:
        connection = stack.enter_context(session.connect(database))
        if name in names(connection):
            raise PgmatchError(
                f"A matcher named {name} exists. `pgmatch worker --once` brings it up to date, `pgmatch export {name}`"
                f" writes its result, and `pgmatch drop {name}` frees the name."
            )
        wanted = [(left, choices.id)] + ([(right.given, right.id)] if right else [])
        opened_inputs = [inputs.open_input(connection, *each, choices.encoding, choices.sheet) for each in wanted]
        answers = None if labels is None else pairs.read_labels(connection, labels)
        stays = name is not None
        name = stack.enter_context(session.temporary_matcher(database) if name is None else nullcontext(name))
        with connection.transaction():
            _create(connection, name, stays, opened_inputs, right.mapping if right else {}, choices)
            if answers is not None:
                pairs.add_labels(Matcher(connection, name), answers)
        try:
            session.finish(database, name, progress)
        except PgmatchError:
            with suppress(PgmatchError), database.connect() as fresh:
                fresh.execute("SELECT pgmatch.drop_matcher(%s)", [name])
            raise
        matcher = Matcher(connection, name)
        in_memory = {
            s.name: i.rows for s, i in zip(matcher.sources, opened_inputs, strict=True) if isinstance(i, FileInput)
        }
        summary, first = summarise(matcher), opened_inputs[0]
        unused = [header for header, column in first.columns.items() if column not in [*summary.kinds, *first.key]]
        return Result(_output(matcher, matcher.sources, in_memory).save(out, raw), summary, unused)


def _check_destination(out: writing.Destination, read: Sequence[Given | None]) -> None:
    writing.check(out)
    files = [path for path in read if isinstance(path, str | os.PathLike) and os.path.isfile(path)]
    if out is not None and os.path.isfile(out) and any(os.path.samefile(out, path) for path in files):
        raise PgmatchError(f"{out} is an input, and pgmatch never changes those. Write to another file.")


def _create(
    connection: Connection, name: str, stays: bool, given: Sequence[Input], mapping: Mapping[str, str], choices: Choices
) -> None:
    connection.execute("SET LOCAL client_min_messages = warning")  # a notice would say that no worker is running
    left, *others = given
    columns, options = choices.matched_columns(left), choices.matcher_options(left)

    def stage(each: Input, side: str) -> tuple[str, dict[str, Any]]:
        table = each.stage(connection, f"{name}_{side}", stays)
        ours = isinstance(each, FileInput) or not stays
        return table.regclass, {"imported": True, "source": side} if ours else {}

    table, source_options = stage(left, "left" if others else "rows")
    connection.execute(
        "SELECT pgmatch.create_matcher(%s, %s::regclass, %s::text[], %s)",
        [name, table, columns, Jsonb(source_options | options | ({} if stays else {"temporary": True}))],
    )
    for right in others:
        fields = [field["field"] for field in Matcher(connection, name).fields()]
        counterparts = _counterparts(left, right, mapping)
        table, source_options = stage(right, "right")
        if block := options.get("block_by"):
            source_options["block_by"] = {ours: theirs for theirs, ours in counterparts.items()}.get(block, block)
        if not (matched := {theirs: ours for theirs, ours in counterparts.items() if ours in fields}):
            raise PgmatchError(
                f"{right.label} has none of the columns {', '.join(fields)}."
                " Pair its own with them by --map RIGHT_COLUMN=LEFT_COLUMN."
            )
        connection.execute(
            "SELECT pgmatch.add_source(%s, %s::regclass, %s, %s)", [name, table, Jsonb(matched), Jsonb(source_options)]
        )


def _counterparts(left: Input, right: Input, mapping: Mapping[str, str]) -> dict[str, str]:
    """The left column of each right one: as the user says, else that of the same name in any case."""
    chosen = {right.column(theirs): left.column(ours) for theirs, ours in mapping.items()}
    for header, ours in left.columns.items():
        if ours not in chosen.values() and (theirs := layout.find(header, list(right.columns))):
            chosen.setdefault(right.columns[theirs], ours)
    return chosen


def _output(matcher: Matcher, sources: Sequence[Source], in_memory: Mapping[str, rows.Rows]) -> rows.Output:
    with matcher.snapshot():
        theirs = [in_memory.get(source.name) or matcher.rows(source) for source in sources]
        if len(sources) == 1:
            return rows.with_entities(theirs[0], matcher.members(sources[0]))
        left, right = (
            own.in_order(matcher.members(s, grouped_only=True)) for s, own in zip(sources, theirs, strict=True)
        )
        return rows.with_records(rows.links(left, right, matcher.edges(*sources)), *theirs)

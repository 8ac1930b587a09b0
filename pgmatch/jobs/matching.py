"""`dedupe`, `link` and `export`: from inputs to entities, and from entities to rows."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import psycopg
from psycopg.types.json import Jsonb

from pgmatch.database.connection import Database, Target
from pgmatch.database.imports import Table
from pgmatch.database.session import Connection, own_transaction
from pgmatch.errors import PgmatchError
from pgmatch.files import writing
from pgmatch.jobs import giving_back, inputs, notebook, pairing, pairs, rows, session, streaming, updating
from pgmatch.jobs.choices import Choices, Right
from pgmatch.jobs.inputs import FileInput, Given, Input
from pgmatch.jobs.matcher import MatcherViews, Source, names, opened
from pgmatch.jobs.streaming import StreamedFile
from pgmatch.jobs.summary import Summary, summarise
from pgmatch.jobs.updating import Update
from pgmatch.libraries import import_meanwhile
from pgmatch.worker import Progress


@dataclass(frozen=True)
class Result:
    rows: Any  # a frame of the kind that came in, else of Polars; None after `stream`
    summary: Summary
    left_out: list[str]  # the first input's columns that were not matched on
    update: Update | None = None  # if a kept matcher was updated
    examples: pl.DataFrame = field(default_factory=pl.DataFrame, repr=False)  # the first rows that matched
    row_count: int = 0

    def _repr_html_(self) -> str:
        summary = self.summary
        lines = [
            f"{summary.records:,} rows, {summary.entities:,} entities, {summary.unsure_pairs:,} unsure pairs.",
            *(self.update.sentences() if self.update else []),
            "Matched on: " + ", ".join(f"{name} ({kind})" for name, kind in summary.kinds.items()),
            *(["The model is unsure of itself. A few labels would help."] if summary.model_unsure else []),
        ]
        return notebook.page(lines, self.examples, self.row_count)


class Built(NamedTuple):
    matcher: MatcherViews
    inputs: list[Input]
    update: Update | None = None


def dedupe(
    input: Given,
    *,
    database: Target = None,
    name: str | None = None,
    labels: Given | None = None,
    out: writing.Destination = None,
    raw: bool = False,
    progress: Progress | None = None,
    stream: bool = False,
    **choices: Any,
) -> Result:
    """Every row of a file, frame or table, with its entity. `choices` are the fields of `Choices`.

    With `stream` the rows only go to `out`, so that a table or a large CSV file need not fit into memory.
    """
    if stream and out is None:
        raise PgmatchError("With stream=True the rows are only written. Say where with `out`.")
    check_destination(out, [input, labels])
    with built(Database(database), input, None, name, labels, progress, Choices(**choices), stream) as made:
        return _result(made, out, raw, stream)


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
    progress: Progress | None = None,
    **choices: Any,
) -> Result:
    """Every pair of a left and a right row that match. `mapping` is {right column: left column}."""
    choices["options"] = {"across_only": True, **({"links": links} if links else {}), **choices.get("options", {})}
    chosen, mapping = Choices(**choices), mapping or {}
    mapped_id = next((theirs for theirs, ours in mapping.items() if ours == chosen.id), None)
    second = Right(right, right_id or mapped_id or chosen.id, mapping)
    check_destination(out, [left, right, labels])
    with built(Database(database), left, second, name, labels, progress, chosen) as made:
        return _result(made, out, raw)


def export(
    name: str,
    *,
    database: Target = None,
    sources: Sequence[str] = (),
    out: writing.Destination = None,
    raw: bool = False,
) -> pl.DataFrame:
    """What `dedupe` gives for one source, or `link` for two. The default is the matcher's first two."""
    with _exporting(Database(database), name, sources, out) as (matcher, chosen):
        return _output(matcher, chosen, {}).save(out, raw)


def write_export(
    name: str, *, database: Target = None, sources: Sequence[str] = (), out: str, raw: bool = False
) -> None:
    """`export` for the command line, which has no use for the frame. One source need not fit into memory."""
    with _exporting(Database(database), name, sources, out) as (matcher, chosen):
        if len(chosen) == 1:
            streaming.write(matcher, chosen[0], Path(out), raw)
        else:
            _output(matcher, chosen, {}).save(out, raw)


@contextmanager
def _exporting(
    database: Database, name: str, sources: Sequence[str], out: writing.Destination
) -> Iterator[tuple[MatcherViews, list[Source]]]:
    writing.check(out)
    if len(sources) > 2:
        raise PgmatchError("Export one source for its entities, or two for their links.")
    with opened(database, name) as matcher:
        matcher.require_result()
        yield matcher, [matcher.source(source) for source in dict.fromkeys(sources)] or matcher.sources[:2]


@contextmanager
def built(
    database: Database,
    left: Given,
    right: Right | None,
    name: str | None,
    labels: Given | None,
    progress: Progress | None,
    choices: Choices,
    stream: bool = False,
) -> Iterator[Built]:
    """A finished matcher of these inputs. With no name, it is dropped when the block ends."""
    if choices.update and name is None:
        raise PgmatchError("--update replaces the file that a matcher keeps. Name the matcher with --name.")
    with ExitStack() as stack:
        connection = stack.enter_context(session.connect(database))
        session.sweep(connection)
        wanted = [(left, choices.id)] + ([(right.given, right.id)] if right else [])
        answers = None if labels is None else pairs.read_labels(connection, labels)
        if choices.update and name in names(connection):
            matcher = MatcherViews(connection, name)
            given = updating.reopen(matcher, wanted, choices)
            yield Built(matcher, given, updating.update(database, matcher, given, right, answers, progress, choices))
            return
        large = streaming.open_large(left, choices) if stream else None
        given = [large] if large else [choices.open(connection, *each) for each in wanted]
        import_meanwhile(session.TO_START, session.TO_TRAIN, session.TO_LINK)
        stays = name is not None
        if name is None:
            name = stack.enter_context(session.temporary_matcher(database))
        with own_transaction(connection):
            if existed := name in names(connection):
                _resume(MatcherViews(connection, name), given)
            else:
                _create(connection, name, stays, given, right, choices)
            matcher = MatcherViews(connection, name)
            if answers is not None:
                pairs.add_labels(matcher, answers)
        try:
            session.finish(database, name, progress, choices.ray)
        except PgmatchError:
            if not existed:
                with suppress(psycopg.Error):
                    connection.execute("SELECT pgmatch.drop_matcher(%s)", [name])
            raise
        yield Built(matcher, given)


def check_destination(out: writing.Destination, read: Sequence[Given | None]) -> None:
    writing.check(out)
    files = [path for path in read if isinstance(path, str | os.PathLike) and os.path.isfile(path)]
    if out is not None and os.path.isfile(out) and any(os.path.samefile(out, path) for path in files):
        raise PgmatchError(f"{out} is an input, and pgmatch never changes those. Write to another file.")


def _result(made: Built, out: writing.Destination, raw: bool, stream: bool = False) -> Result:
    matcher, given, update = made
    summary, first, sources = summarise(matcher), given[0], matcher.sources[: len(given)]
    in_memory = {
        source.name: each.rows
        for source, each in zip(sources, given, strict=True)
        if isinstance(each, FileInput) and not isinstance(each, StreamedFile)
    }
    unused = [header for header, column in first.columns.items() if column not in [*summary.kinds, *first.key]]
    if stream and out is not None and not in_memory:
        return Result(None, summary, unused, update, row_count=streaming.write(matcher, sources[0], Path(out), raw))
    frame = _output(matcher, sources, in_memory).save(out, raw)
    if stream:
        return Result(None, summary, unused, update, row_count=frame.height)
    if len(given) > 1:
        theirs, examples = giving_back.pair_by_pair(frame, *given), frame.head(notebook.SHOWN_ROWS)
    else:
        theirs, examples = giving_back.row_by_row(frame, first), notebook.first_groups(frame)
    return Result(theirs, summary, unused, update, examples, frame.height)


def _resume(matcher: MatcherViews, given: Sequence[Input]) -> None:
    """A name in use is refused, unless its first load of these very inputs was cut short."""

    def same(each: Input, source: Source) -> bool:
        if isinstance(each, FileInput):
            return matcher.rows(source).frame.equals(pl.concat(each.texts()))
        return inputs.require_table(matcher.connection, source.relation) == each.table

    name, loading = matcher.name, matcher.status("state")["state"] == "loading"
    if not (loading and len(given) == len(matcher.sources) and all(map(same, given, matcher.sources))):
        raise PgmatchError(
            f"A matcher named {name} exists. Add --update to give it today's rows."
            f" `pgmatch export {name}` writes its result, and `pgmatch drop {name}` frees the name."
        )
    session.log.warning("Going on with the first load of %s, under the options that it was given then.", name)


def _create(
    connection: Connection, name: str, stays: bool, given: Sequence[Input], right: Right | None, choices: Choices
) -> None:
    def stage(each: Input, side: str) -> tuple[Table, dict[str, Any]]:
        table = each.stage(connection, f"{name}_{side}", stays)
        if isinstance(each, FileInput) or not stays:
            return table, {"imported": True, "source": side}
        return table, each.key_option

    connection.execute("SET LOCAL client_min_messages = warning")  # a notice would say that no worker is running
    columns, options = choices.matched_columns(given[0]), choices.matcher_options(*given)
    first, source_options = stage(given[0], "left" if right else "rows")
    connection.execute(
        "SELECT pgmatch.create_matcher(%s, %s::regclass, %s::text[], %s)",
        [name, first.regclass, columns, Jsonb(source_options | options | ({} if stays else {"temporary": True}))],
    )
    if right is None:
        return
    fields = {f["field"]: pairing.Reading(f["kind"], f["style"]) for f in MatcherViews(connection, name).fields()}
    second, source_options = stage(given[1], "right")
    if right.alias_of is not None:
        source_options["alias_of"] = given[1].column(right.alias_of)
    excluded = choices.excluded(given[1], given[0])
    paired = pairing.counterparts(given[0], given[1], right.mapping)
    paired |= pairing.by_content(
        connection, (first, second), fields, paired, [*excluded, source_options.get("alias_of", "")]
    )
    if not (matched := {theirs: ours for theirs, ours in paired.items() if ours in fields}):
        raise PgmatchError(
            f"{given[1].label} has none of the columns {', '.join(fields)}."
            " Pair its own with them by --map RIGHT_COLUMN=LEFT_COLUMN."
        )
    if block := options.get("block_by"):
        source_options["block_by"] = {ours: theirs for theirs, ours in paired.items()}.get(block, block)
    connection.execute(
        "SELECT pgmatch.add_source(%s, %s::regclass, %s, %s)",
        [name, second.regclass, Jsonb(dict.fromkeys(excluded) | matched), Jsonb(source_options | dict(right.options))],
    )
    aliases = {field["field"] for field in MatcherViews(connection, name).fields()} - fields.keys()
    used = [*paired, *given[1].key, *aliases, source_options.get("alias_of")]
    unpaired = [column for column in given[1].columns.values() if column not in used]
    if unpaired and not (choices.columns or choices.exclude):
        session.log.warning(
            "Not compared, since no left column is like them: %s. --map pairs them.", ", ".join(unpaired)
        )


def _output(matcher: MatcherViews, sources: Sequence[Source], in_memory: Mapping[str, rows.Rows]) -> rows.Output:
    with matcher.snapshot():
        theirs = [in_memory.get(source.name) or matcher.rows(source) for source in sources]
        if len(sources) == 1:
            return rows.with_entities(theirs[0], matcher.members(sources[0]))
        left, right = (
            own.in_order(matcher.members(s, grouped_only=True)) for s, own in zip(sources, theirs, strict=True)
        )
        return rows.with_records(rows.links(left, right, matcher.edges(*sources)), *theirs)

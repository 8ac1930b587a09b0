"""`--update`: today's files take the place of a matcher's kept ones. Entity ids and decisions stay."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl
from psycopg import sql

from pgmatch.database import imports
from pgmatch.database.connection import Database
from pgmatch.database.session import own_transaction
from pgmatch.errors import PgmatchError
from pgmatch.files import layout
from pgmatch.jobs import inputs, pairs, replacing, session
from pgmatch.jobs.choices import Choices, Right
from pgmatch.jobs.inputs import FileInput, Given, Input
from pgmatch.jobs.matcher import MatcherViews, Source
from pgmatch.libraries import import_meanwhile
from pgmatch.worker import Progress

ROW_IDS = ["source", "id"]


@dataclass(frozen=True)
class Update:
    files: list[replacing.FileChanges]
    merged: int  # entities that became part of another
    split: int  # entities whose rows are now in several

    def sentences(self) -> list[str]:
        return [
            *(
                f"{file}: {added:,} added, {changed:,} changed, {removed:,} removed, {unchanged:,} unchanged."
                for file, added, changed, removed, unchanged in self.files
            ),
            f"Entities: {self.merged:,} merged, {self.split:,} split.",
        ]


def reopen(matcher: MatcherViews, wanted: Sequence[tuple[Given, str | None]], choices: Choices) -> list[Input]:
    """Today's inputs, each with the ids of the source that it is for."""
    if len(wanted) > len(matcher.sources):
        raise PgmatchError(f"Matcher {matcher.name} has one input, not two. Update it with `pgmatch dedupe`.")
    given = []
    for source, (each, id) in zip(matcher.sources, wanted, strict=False):
        table = inputs.require_table(matcher.connection, source.relation)
        if is_file := table.schema == imports.SCHEMA:
            id = _kept_id(matcher, imports.headers(matcher.connection, table).get(source.key[0]), id)
        opened = choices.open(matcher.connection, each, id)
        if not (is_file if isinstance(opened, FileInput) else opened.table == table):
            held = "a file" if is_file else f"the table {source.relation}"
            raise PgmatchError(f"Matcher {matcher.name} has {held} there, so {opened.label} cannot take its place.")
        given.append(opened)
    return given


def update(
    database: Database,
    matcher: MatcherViews,
    given: Sequence[Input],
    right: Right | None,
    answers: pl.DataFrame | None,
    progress: Progress | None,
    choices: Choices,
) -> Update:
    """Either every file is replaced, or none is. A table needs nothing, since the matcher follows it."""
    _refuse_other_choices(matcher, given, right, choices)

    # Without ids it takes the model to recognise the rows. Otherwise the server has work to do before that is needed.
    numbered = any(source.key == [imports.ROW] for source in matcher.sources)
    import_meanwhile(session.TO_START, *([session.TO_SCORE] if numbered else []))

    def catch_up() -> None:
        if matcher.status("pending", "state") != {"pending": 0, "state": "ready"}:
            session.finish(database, matcher.name, progress, choices.ray)

    catch_up()
    matcher.require_result()
    before = _grouped(matcher)
    with own_transaction(matcher.connection):
        replaced = {
            source.name: replacing.replace(
                matcher, source, each, _options(matcher, source).get("block_by"), choices.force
            )
            for source, each in zip(matcher.sources, given, strict=False)
            if isinstance(each, FileInput)
        }
        if answers is not None:
            pairs.add_labels(matcher, answers)
    catch_up()
    both = before.join(_grouped(matcher), on=ROW_IDS, how="full", coalesce=True)
    for name, done in replaced.items():
        both = both.filter((pl.col("source") != name) | ~pl.col("id").is_in(done.came_or_left.implode()))
    return Update(
        [done.changes for done in replaced.values()], *merges_and_splits(both["entity_id"], both["entity_id_right"])
    )


def merges_and_splits(before: pl.Series, after: pl.Series) -> tuple[int, int]:
    """From the entities of the rows that were there both times. Null is a row on its own."""
    own = -1 - pl.int_range(pl.len())
    parts = pl.DataFrame({"old": before, "new": after}).select(pl.all().fill_null(own)).unique()
    return parts.height - parts["new"].n_unique(), parts["old"].filter(parts["old"].is_duplicated()).n_unique()


def _grouped(matcher: MatcherViews) -> pl.DataFrame:
    query = sql.SQL("SELECT source, id, entity_id FROM {} WHERE entity_size > 1").format(matcher.view("members"))
    return imports.fetch(matcher.connection, query, [*ROW_IDS, "entity_id"])


def _kept_id(matcher: MatcherViews, header: str | None, wanted: str | None) -> str | None:
    if wanted is not None and not (header and layout.find(wanted, [header])):
        known_by = f"the column {header!r}" if header else "their values"
        raise PgmatchError(f"Matcher {matcher.name} knows these rows by {known_by}, not by {wanted!r}. Leave out --id.")
    return header


def _options(matcher: MatcherViews, source: Source) -> dict[str, Any]:
    query = "SELECT options FROM pgmatch.sources WHERE (matcher, source) = (%s, %s)"
    return dict(matcher.connection.execute(query, [matcher.name, source.name]).fetchall()[0][0])


def _refuse_other_choices(matcher: MatcherViews, given: Sequence[Input], right: Right | None, choices: Choices) -> None:
    """An update may repeat the first command's options, or leave them out. It never passes over one in silence."""
    first = matcher.sources[0]
    held = matcher.status("options")["options"] | _options(matcher, first)
    held["columns"] = list(matcher.columns(first.name))
    chosen = choices.matcher_options(*given) | {"columns": choices.matched_columns(given[0])}
    for options in (held, chosen):
        for name in ("columns", "exclude"):
            options[name] = sorted(set(options.get(name) or []) - {imports.ROW}) or None
    if right is not None:
        held |= {name: value for name, value in _options(matcher, matcher.sources[1]).items() if name != "block_by"}
        chosen |= {**right.options, "alias_of": right.alias_of and given[1].column(right.alias_of)}
    for theirs, ours in right.mapping.items() if right else []:
        field, name = given[0].column(ours), f"the column that faces {ours}"
        if field in held["columns"]:
            facing = matcher.columns(matcher.sources[1].name).get(field, [])
            if (column := given[1].column(theirs)) not in facing:
                held[name], chosen[name] = facing, column
    for name, value in chosen.items():
        if value is not None and value != held.get(name):
            raise PgmatchError(
                f"Matcher {matcher.name} has {name} set to {json.dumps(held.get(name), ensure_ascii=False)}, and"
                " --update keeps its settings. Leave that option out, or give another --name."
            )

"""The commands that change the user's tables: merge and unmerge."""

import json as jsonlib
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import pgmatch
from pgmatch.cli import options as o

if TYPE_CHECKING:
    from pgmatch.jobs.merging import Entity, Merges

SHOWN = 10
ACTIONS = {
    "repoint": "references pointed at a survivor",
    "soft_delete": "rows marked as deleted",
    "delete": "rows deleted",
    "copy_golden": "survivors given golden values",
}


def merge(
    name: o.Matcher,
    entity: Annotated[list[int] | None, Option(metavar="ID", help="Merge only this entity. Can be repeated.")] = None,
    include_doubtful: Annotated[
        bool, Option("--include-doubtful", help="Also merge entities that the model is unsure of.")
    ] = False,
    source: Annotated[str | None, Option(metavar="NAME", help="The source to merge. Default: the first.")] = None,
    delete: Annotated[bool, Option("--delete", help="Delete the losers.")] = False,
    soft_delete: Annotated[
        list[str] | None, Option(metavar="COLUMN=VALUE", help="Set this in the losers, such as deleted_at=now.")
    ] = None,
    copy_golden: Annotated[bool, Option("--copy-golden", help="Give each survivor its golden values.")] = False,
    leave: Annotated[list[str] | None, Option(metavar="TABLE", help="Do not change this table's references.")] = None,
    reference: Annotated[
        list[str] | None, Option(metavar="TABLE=COLUMN", help="A reference that no foreign key declares.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Stop after the dry run.")] = False,
    yes: Annotated[bool, Option("--yes", "-y", help="Merge without a dry run and without asking.")] = False,
    json: o.Json = False,
    db: o.Db = None,
) -> None:
    """Point the foreign keys of duplicates at one survivor."""
    from pgmatch.cli import terminal

    references = o.assignments(reference or [], "--reference")
    settings: dict[str, Any] = {
        "include_doubtful": include_doubtful,
        "source": source,
        "delete": delete,
        "soft_delete": o.assignments(soft_delete or [], "--soft-delete") or None,
        "copy_golden": copy_golden,
        "leave": leave,
        "references": {table: columns.split(",") for table, columns in references.items()},
    }

    def run(entities: list[int] | None, dry_run: bool) -> "Merges":
        with terminal.progress() as progress:
            merges = pgmatch.merge(name, entities=entities, dry_run=dry_run, database=db, progress=progress, **settings)
        _summarise(merges)
        return merges

    merges = run(entity, dry_run=dry_run or not yes)
    if merges.dry_run and (shown := [merged.entity_id for merged in merges.having("merged")]):
        if not dry_run and o.agrees(f"Merge these {len(shown):,} entities?"):
            merges = run(shown, dry_run=False)
        else:
            terminal.say("Nothing was changed. To merge, answer y or give --yes.")
    if json:
        terminal.print_json([listed._asdict() for listed in merges.entities])
    if not merges.dry_run and merges.having("merged"):
        terminal.say(f"The view pgmatch.{name}_merges lists the merges, and `pgmatch unmerge {name} ID` undoes one.")
    if not merges.dry_run and merges.having("refused"):
        raise typer.Exit(1)


def unmerge(
    name: o.Matcher,
    merge_ids: Annotated[list[int], Argument(metavar="MERGE_ID...", help="From the view pgmatch.<name>_merges.")],
    json: o.Json = False,
    db: o.Db = None,
) -> None:
    """Put back what merges changed."""
    from pgmatch.cli import terminal

    with terminal.progress() as progress:
        results = pgmatch.unmerge(name, merge_ids, database=db, progress=progress)
    for merge_id, result in results.items():
        terminal.say(f"Undid merge {merge_id}: {result['undone']:,} changes.")
        for since in result["changed_since"]:
            key = jsonlib.dumps(since["key"], ensure_ascii=False) if since["key"] else ""
            terminal.say(f"  Not put back: {since['table']} {key}".rstrip() + f": {since['change']}.", "yellow")
    if json:
        terminal.print_json(results)


def _summarise(merges: "Merges") -> None:
    from pgmatch.cli import terminal

    merged = merges.having("merged")
    rows = sum(len(entity.ids) for entity in merged)
    terminal.say(
        f"{'Dry run: would merge' if merges.dry_run else 'Merged'} {rows:,} rows into {len(merged):,}.", "bold"
    )
    if merged:
        changes = sorted(merges.changes.items())
        terminal.table(["", "", ""], [(table, f"{count:,}", ACTIONS[action]) for (table, action), count in changes])
        _list(merged, "Survivor", [entity.survivor_id for entity in merged])
    if already := merges.having("already merged"):
        terminal.say(f"Already merged: {len(already):,}.")
    if doubtful := merges.having("doubtful"):
        terminal.say(f"Passed over as doubtful: {len(doubtful):,}. Review them, or give --include-doubtful.", "yellow")
        _list(doubtful, "Doubt", [entity.reason for entity in doubtful])
    if refused := merges.having("refused"):
        terminal.say(f"Cannot be merged, and left as they are: {len(refused):,}.", "red")
        _list(refused, "Reason", [entity.reason for entity in refused])


def _list(entities: "list[Entity]", heading: str, notes: list[str | None]) -> None:
    from pgmatch.cli import terminal

    rows = [(entity.entity_id, ", ".join(entity.ids), note) for entity, note in zip(entities, notes, strict=True)]
    terminal.table(["Entity", "Rows", heading], rows[:SHOWN])
    if len(rows) > SHOWN:
        terminal.say(f"  ... and {len(rows) - SHOWN:,} more. --json lists them all.", "dim")

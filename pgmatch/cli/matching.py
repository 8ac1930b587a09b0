"""Commands that match, and write what they found."""

from typing import Annotated

from typer import Option

import pgmatch
from pgmatch.cli import options as o


def dedupe(
    input: o.Input,
    id: o.Id = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    labels: o.Labels = None,
    name: o.Name = None,
    update: o.Update = False,
    force: o.Force = False,
    out: o.Out = "-",
    kinds: o.Kinds = None,
    block_by: o.BlockBy = None,
    threshold: o.Threshold = None,
    options: o.Options = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    header: o.Header = None,
    ray: o.Ray = None,
    raw: o.Raw = False,
    db: o.Db = None,
) -> None:
    """Find the duplicates in a file or table.

    Writes every row and column, then entity_id, entity_size and match_score.
    """
    arguments = o.for_job(locals())
    from pgmatch.cli import summaries, terminal

    with terminal.progress(out) as progress:
        result = pgmatch.dedupe(**arguments, progress=progress, stream=True)
    summaries.updated(result.update)
    summaries.matched(result, out, kept=name is not None, linked=False)


def link(
    left: o.Input,
    right: o.Input,
    id: o.Id = None,
    right_id: Annotated[str | None, Option(metavar="COLUMN", help="The right ids, if not as --id.")] = None,
    mapping: Annotated[
        list[str] | None, Option("--map", metavar="RIGHT=LEFT", help="Pair two columns whose names differ.")
    ] = None,
    links: Annotated[
        str | None,
        Option(metavar="RULE", help="one-to-one, many-to-one, one-to-many, many-to-many. Default: inferred."),
    ] = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    labels: o.Labels = None,
    name: o.Name = None,
    update: o.Update = False,
    force: o.Force = False,
    out: o.Out = "-",
    kinds: o.Kinds = None,
    block_by: o.BlockBy = None,
    threshold: o.Threshold = None,
    options: o.Options = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    header: o.Header = None,
    ray: o.Ray = None,
    raw: o.Raw = False,
    db: o.Db = None,
) -> None:
    """Match the rows of one file or table with another's.

    Writes left_id, right_id and score for every matched pair, then both records.
    """
    arguments = o.for_job(locals())
    from pgmatch.cli import summaries, terminal

    with terminal.progress(out) as progress:
        result = pgmatch.link(**arguments, progress=progress)
    summaries.updated(result.update)
    summaries.matched(result, out, kept=name is not None, linked=True)


def preview(
    input: o.Input,
    id: o.Id = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    kinds: o.Kinds = None,
    block_by: o.BlockBy = None,
    options: o.Options = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    header: o.Header = None,
    db: o.Db = None,
) -> None:
    """Show kinds, sample groups and cost. Changes nothing."""
    arguments = o.for_job(locals())
    from pgmatch.cli import summaries, terminal

    with terminal.progress() as progress:
        found = pgmatch.preview(**arguments, progress=progress)
    summaries.previewed(found)


def export(
    name: o.Matcher,
    sources: Annotated[
        list[str] | None, Option("--source", metavar="NAME", help="Once for its entities, twice for their links.")
    ] = None,
    out: o.Out = "-",
    raw: o.Raw = False,
    db: o.Db = None,
) -> None:
    """Write a matcher's result, as dedupe or link does."""
    arguments = o.for_job(locals())
    from pgmatch.jobs.matching import write_export

    write_export(**arguments)

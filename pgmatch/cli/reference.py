"""The command that matches a list against a reference."""

from typing import Annotated

from typer import Argument, Option

import pgmatch
from pgmatch.cli import options as o


def match(
    input: Annotated[str, Argument(metavar="LIST", help="A file or a table.")],
    reference: Annotated[
        str | None,
        Argument(help="A file or a table, with no duplicates but aliases. Default: that of the matcher --name."),
    ] = None,
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="Keep the indexed reference under this name, or use it.")
    ] = None,
    update: o.Update = False,
    force: o.Force = False,
    id: o.Id = None,
    reference_id: Annotated[str | None, Option(metavar="COLUMN", help="As --id, for the reference.")] = None,
    mapping: Annotated[
        list[str] | None, Option("--map", metavar="REFERENCE=LIST", help="Pair two columns whose names differ.")
    ] = None,
    alias_of: Annotated[
        str | None, Option(metavar="COLUMN", help="Reference rows that agree in this column are one thing.")
    ] = None,
    all: Annotated[bool, Option("--all", help="Write a row for every plausible reference, not only the best.")] = False,
    account: Annotated[
        str | None, Option(metavar="COLUMN", help="Give one answer for all the rows that agree in this column.")
    ] = None,
    count: Annotated[str | None, Option(metavar="COLUMN", help="How often the account used each name.")] = None,
    columns: o.Columns = None,
    exclude: o.Exclude = None,
    labels: o.Labels = None,
    out: o.Out = "-",
    kinds: o.Kinds = None,
    block_by: o.BlockBy = None,
    threshold: o.Threshold = None,
    options: o.Options = None,
    encoding: o.Encoding = None,
    sheet: o.Sheet = None,
    header: o.Header = None,
    raw: o.Raw = False,
    db: o.Db = None,
) -> None:
    """Find the best reference row for each row of a list.

    Writes every row and column, then outcome (match, ambiguous or no match), reference_id, probability, the
    runners-up, and the reference row's values.
    """
    arguments = o.for_job(locals())
    from pgmatch.cli import summaries, terminal

    with terminal.progress(out) as progress:
        result = pgmatch.match(**arguments, progress=progress)
    summaries.updated(result.update)
    counts = ", ".join(
        f"{outcome}: {result.outcomes.get(outcome, 0):,}"
        for outcome in ("match", "possible" if all else "ambiguous", "no match")
    )
    terminal.say(f"{counts.capitalize()}.", "bold")
    terminal.say(f"Wrote the {'accounts' if account else 'rows'} to {'standard output' if out == '-' else out}.")
    if reference is not None and name is None:
        terminal.say("Next: add --name NAME to keep the reference indexed, so that the next list takes moments.")

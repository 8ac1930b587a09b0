"""Arguments and options that several commands share."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import typer
from typer import Argument, Option

from pgmatch.errors import PgmatchError

Matcher = Annotated[str, Argument(metavar="NAME", help="A matcher's name.")]
Input = Annotated[str, Argument(help="A file (CSV, JSON, Excel, ods, Parquet, zipped or not; - for stdin) or a table.")]
Db = Annotated[
    str | None, Option(metavar="URL", help="The database. Default: PGMATCH_DATABASE_URL, else the embedded server.")
]
Out = Annotated[
    str,
    Option(
        metavar="FILE",
        show_default=False,
        help="A .csv, .tsv, .json, .jsonl, .gz, .xlsx or .parquet file. Default: stdout.",
    ),
]
Raw = Annotated[bool, Option("--raw", help="Do not escape CSV cells that a spreadsheet would run as formulas.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask for confirmation.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Labels = Annotated[str | None, Option(metavar="FILE", help="A file or table of left_id, right_id, label (1 or 0).")]
Name = Annotated[str | None, Option("--name", metavar="NAME", help="Keep the matcher, under this name.")]
Update = Annotated[
    bool, Option("--update", help="Replace the files that the matcher --name keeps. Entity ids and decisions stay.")
]
Force = Annotated[bool, Option("--force", help="With --update: go on even if most of a file's rows are gone.")]
Id = Annotated[
    str | None,
    Option(metavar="COLUMN", help="The ids. Default: the primary key, a column named id, or else row numbers."),
]
Columns = Annotated[list[str] | None, Option(metavar="A,B", help="Match on these columns only.")]
Exclude = Annotated[list[str] | None, Option(metavar="A,B", help="Do not match on these columns.")]
Kinds = Annotated[list[str] | None, Option("--kind", metavar="COLUMN=KIND", help="Override a column's inferred kind.")]
BlockBy = Annotated[str | None, Option(metavar="COLUMN", help="Never compare rows that differ in this column.")]
Threshold = Annotated[float | None, Option(min=0, max=1, help="The lowest score that counts as a match.")]
Options = Annotated[
    list[str] | None, Option("--option", metavar="NAME=JSON", help="Any other option of pgmatch.create_matcher.")
]
Encoding = Annotated[str | None, Option(metavar="NAME", help="Of a text file, such as cp1250. Default: detected.")]
Ray = Annotated[
    str | None, Option(metavar="ADDRESS", help="Spread embedding, scoring and linking over this Ray cluster.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="Of a workbook. Default: the first with a table.")]
Header = Annotated[
    int | None,
    Option(
        metavar="ROW", min=0, help="The row of column names, not counting empty ones; 0 for none. Default: detected."
    ),
]


def for_job(given: dict[str, Any]) -> dict[str, Any]:
    """A command's parameters as keyword arguments of the job of the same name."""
    arguments = {"database" if name == "db" else name: value for name, value in given.items() if value is not None}
    for name, flag in (("kinds", "--kind"), ("mapping", "--map")):
        if name in arguments:
            arguments[name] = assignments(arguments[name], flag)
    if "options" in arguments:
        arguments["options"] = {name: _json(text) for name, text in assignments(given["options"], "--option").items()}
    return arguments


def agrees(question: str) -> bool:
    """An input that has ended says no."""
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:
        if sys.stdin.isatty():
            raise
        return False


def confirm(question: str, yes: bool) -> None:
    if not yes and not agrees(question):
        raise PgmatchError("Nothing was removed. Answer y, or give --yes.")


def assignments(items: Sequence[str], flag: str) -> dict[str, str]:
    if wrong := [item for item in items if "=" not in item]:
        raise PgmatchError(f"{flag} takes the form A=B, which {wrong[0]!r} does not have.")
    assigned: dict[str, str] = {}
    for name, value in (item.split("=", 1) for item in items):
        if assigned.setdefault(name, value) != value:
            raise PgmatchError(f"{flag} gives {name!r} both {assigned[name]!r} and {value!r}. Keep one of them.")
    return assigned


def _json(text: str) -> object:
    """A bare word needs no quotes."""
    with suppress(ValueError):
        return json.loads(text)
    return text

"""Commands for checking a result and correcting it."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import pgmatch
from pgmatch.cli import options as o
from pgmatch.cli.teaching import Audit

if TYPE_CHECKING:
    from pgmatch.jobs.explaining import Explanation

Source = Annotated[str | None, Option(metavar="NAME", help="The source of that row, where there are several.")]


def explain(
    name: o.Matcher,
    left_id: Annotated[str, Argument(metavar="A", help="A row's id.")],
    right_id: Annotated[str, Argument(metavar="B", help="Another's, in the second source if there is one.")],
    left_source: Source = None,
    right_source: Source = None,
    json: o.Json = False,
    db: o.Db = None,
) -> None:
    """Show why two rows are, or are not, one entity."""
    from pgmatch.cli import terminal

    found = pgmatch.explain(name, left_id, right_id, database=db, left_source=left_source, right_source=right_source)
    if json:
        terminal.print_json(asdict(found))
    else:
        _show(found)


def review(
    name: o.Matcher,
    port: Annotated[int, Option(min=0, max=65535, show_default=False, help="Default: any free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page in a browser, when run from a terminal.")] = True,
    db: o.Db = None,
) -> None:
    """Decide unsure pairs, correct entities and audit the result, in a local web page."""
    from pgmatch.cli import terminal
    from pgmatch.database.connection import Database
    from pgmatch.web.server import serving

    with serving(Database(db), name, port) as (server, url):
        terminal.say(f"Reviewing {name}. Open this address, and press Ctrl-C when you are done:")
        print(url, flush=True)
        if browser and sys.stdout.isatty():
            typer.launch(url)
        server.serve_forever()
        terminal.say("Every answer is saved. Finishing the work in hand.")


def report(
    name: o.Matcher,
    out: Annotated[str, Option(metavar="FILE.html", show_default=False, help="Default: NAME.html; - for stdout.")] = "",
    labels: Annotated[
        str | None, Option(metavar="FILE", help="Held-out left_id, right_id, label to measure by.")
    ] = None,
    audit: Audit = None,
    db: o.Db = None,
) -> None:
    """Write a report on a matcher's result, as one HTML file."""
    from pgmatch.cli import terminal
    from pgmatch.database.connection import Database
    from pgmatch.web import report

    report.write(Database(db), name, path := Path(out or f"{name}.html"), labels, audit)
    if out != "-":
        terminal.say(f"Wrote {path}.")


def _show(found: "Explanation") -> None:
    from pgmatch.cli import terminal

    def say(text: str, style: str = "") -> None:
        terminal.say(text, style, to=terminal.results)

    verdict = found.verdict
    scored = "" if verdict.score is None else f", score {verdict.score:.3f}"
    say(f"{verdict.left} and {verdict.right} are {verdict.item} ({verdict.detail}){scored}", "bold")
    for reason in found.reasons:
        say(f"  {reason.detail}")
    for decision in found.decisions:
        say(f"  {decision.left} and {decision.right}: {decision.item} ({decision.detail})")
    if len(found.path) > 1:
        for step in found.path:
            say(f"  {step.left} -> {step.right}: {step.score:.3f}, {step.detail}")
    filled = [field for field in found.fields if field.left or field.right]
    rows = [[f.item, f.left, f.right, _figure(f.similarity, ".2f"), _figure(f.share, "+z.2f")] for f in filled]
    unseen = sum(field.share or 0 for field in found.fields if field not in filled)
    rest = [] if found.baseline is None else [["(all else)", "", "", "", f"{found.baseline + unseen:+z.2f}"]]
    say("")
    terminal.table(
        ["field", str(verdict.left), str(verdict.right), "similarity", "share"], rows, rest, to=terminal.results
    )
    if found.baseline is not None:
        say(f"\nShares are log-odds. Together they give {found.score:.3f}, by the {found.scored_by}.", "dim")


def _figure(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)

"""Jobs' results in words and tables."""

import shlex
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.filesize import decimal

from pgmatch.cli.terminal import messages, results, say, table
from pgmatch.wording import counted

if TYPE_CHECKING:
    from pgmatch.jobs.matching import Result
    from pgmatch.jobs.previewing import Preview
    from pgmatch.jobs.summary import Summary
    from pgmatch.jobs.updating import Update

EXAMPLE_WIDTH = 40  # characters of one value
SHOWN_CONTRADICTIONS = 5
STYLES = {"dmy": "day first", "mdy": "month first", "comma": "decimal comma"}
# By whether there may be wrong merges, and whether there may be missed matches.
DOUBTS = {
    (True, False): "it joined many doubtful pairs, so different things may have been merged",
    (False, True): "it left many doubtful pairs apart, so matches may have been missed",
    (True, True): "different things may have been merged, and matches may have been missed",
}


def matched(result: "Result", out: str, kept: bool, linked: bool) -> None:
    summary = result.summary
    say("Matched on: " + ", ".join(f"{field} ({_kind(summary, field)})" for field in summary.kinds))
    if result.left_out:
        say(f"Left out: {', '.join(result.left_out)}")
    say(f"Candidates from: {', '.join(summary.channels)}")
    _examples(summary, messages)
    counts(summary)
    written = counted(result.row_count, "matched pair" if linked else "row")
    say(f"Wrote {written} to {'standard output' if out == '-' else out}.")
    if kept:
        next_step(summary.name)
    else:
        say("Next: add --name NAME to keep the matcher, so that you can teach it with labels and query it in SQL.")


def updated(update: "Update | None") -> None:
    for sentence in update.sentences() if update else []:
        say(sentence, "bold")


def counts(summary: "Summary") -> None:
    figures = [counted(summary.entities, "entity", "entities"), counted(summary.unsure_pairs, "unsure pair")]
    say(f"{counted(summary.records, 'row')}, {', '.join(figures)}.", "bold")
    if summary.entity_type:
        say(_what_an_entity_is(summary))
    if fields := summary.variants_differ_in:
        say(
            f"Rows that differ in {' or '.join(fields)} count as variants, and stay apart."
            " To join them, leave that out with --exclude, or label a few as the same."
        )
    if doubt := DOUBTS.get((summary.may_have_wrong_merges, summary.may_have_missed_matches)):
        say(f"The model is unsure of itself: {doubt}. A few labels would help.", "yellow")
    if pairs := summary.contradictions:
        first = "; ".join(f"{left}, {right}" for left, right in pairs[:SHOWN_CONTRADICTIONS])
        say(
            f"The labels of {counted(len(pairs), 'pair')} contradict others, so they only train the model: {first}."
            f" pgmatch.{summary.name}_decisions lists them all, with binding false.",
            "yellow",
        )


def next_step(name: str) -> None:
    name = shlex.quote(name)
    say(
        "Next:\n"
        f"  pgmatch review {name}    decide the unsure pairs in a browser\n"
        f"  pgmatch report {name}    see the result in charts\n"
        f"  pgmatch questions {name} --out labels.csv    or label pairs in a spreadsheet, then\n"
        f"  pgmatch train {name} --labels labels.csv"
    )


def previewed(preview: "Preview") -> None:
    rows = [(column.name, column.kind or "(left out)", column.reason) for column in preview.columns]
    table(["Column", "Kind", "Why"], rows, to=results)
    _examples(preview.sample, results)
    sample, minutes = preview.sample, preview.seconds / 60
    say(
        f"A sample of {counted(sample.records, 'row')} gave {counted(sample.entities, 'entity', 'entities')}.",
        to=results,
    )
    time = f"{minutes:.0f} minutes" if minutes >= 2 else f"{preview.seconds:.0f} seconds"
    say(
        f"For all {counted(preview.rows, 'row')}, expect roughly {time} on two cores"
        f" and {decimal(preview.disk_bytes, precision=0)} of disk. Nothing was changed.",
        to=results,
    )


def statuses(rows: Sequence[dict[str, Any]]) -> None:
    if not rows:
        say("There are no matchers. `pgmatch dedupe INPUT --name NAME` makes one.")
        return
    columns = ["name", "state", "records", "entities", "pending", "lag", "failures", "unsure_pairs", "model"]
    listing(rows, [*columns, "worker_seen_at"])
    for row in rows:
        if "fields" in row:
            say("", to=results)
            listing(row["fields"], ["field", "kind", "source", "column_name"])
            say(f"Candidates from: {', '.join((row['plan'] or {}).get('channels', []))}", to=results)
        if row["problem"]:
            say(f"{row['name']}: {row['problem']}", "red", results)
        if row["model_unsure"]:
            say(f"{row['name']}: the model is unsure of itself. A few labels would help.", "yellow", results)
        if (row["pending"] or row["state"] in ("loading", "rebuilding")) and not row["worker_running"]:
            say(f"{row['name']}: work is waiting, and no worker is running. Start `pgmatch worker`.", "yellow", results)


def listing(rows: Sequence[dict[str, Any]], columns: Sequence[str]) -> None:
    header = [name.removesuffix("_at").replace("_", " ").capitalize() for name in columns]
    table(header, [[_shown(row[name]) for name in columns] for row in rows], to=results)


def _what_an_entity_is(summary: "Summary") -> str:
    sentence = f"An entity is taken to be one {summary.entity_type}, named by {' and '.join(summary.named_by)}."
    if summary.ignored:
        sentence += f" Its rows are joined whatever their {' or '.join(summary.ignored)}."
    return sentence


def _examples(summary: "Summary", to: Console) -> None:
    if not summary.examples:
        return
    several = len({source for group in summary.examples for source, _, _ in group}) > 1
    groups = [
        [
            [f"{source} {id}" if several else id, *(_brief(values.get(f)) for f in summary.kinds)]
            for source, id, values in group
        ]
        for group in summary.examples
    ]
    header = ["id", *summary.kinds]
    widths = [
        max(len(row[place]) for group in [[header], *groups] for row in group) + 2 for place in range(len(header))
    ]
    fitting = max(2, sum(sum(widths[: place + 1]) <= to.width for place in range(len(header))))
    say("", to=to)
    table(header[:fitting], *([row[:fitting] for row in group] for group in groups), to=to)
    say("", to=to)


def _brief(value: str | None) -> str:
    value = value or ""
    return value if len(value) <= EXAMPLE_WIDTH else value[: EXAMPLE_WIDTH - 3] + "..."


def _kind(summary: "Summary", field: str) -> str:
    style = STYLES.get(summary.styles.get(field, "").partition("_")[0])  # a unit may follow
    return f"{summary.kinds[field]}, {style}" if style else summary.kinds[field]


def _shown(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, datetime):
        return value.astimezone().strftime("%Y-%m-%d %H:%M:%S")
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.1f} s"
    return f"{value:,}" if isinstance(value, int) else value

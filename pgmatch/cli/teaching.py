"""Commands about labels, models and their quality."""

from dataclasses import asdict
from typing import Annotated

from typer import Argument, Option

import pgmatch
from pgmatch.cli import options as o

Audit = Annotated[str | None, Option(metavar="FILE", help="The answered pairs of `questions --audit`.")]


def questions(
    name: o.Matcher,
    count: Annotated[int | None, Option(min=1, help="How many pairs. Default: 20, or 200 for an audit.")] = None,
    audit: Annotated[bool, Option("--audit", help="Draw a random sample, to measure the result by.")] = False,
    seed: Annotated[int | None, Option(min=0, help="Makes an audit's sample repeatable.")] = None,
    out: o.Out = "-",
    raw: o.Raw = False,
    db: o.Db = None,
) -> None:
    """Write the pairs whose labels would teach most, or a random sample for an audit."""
    asked = pgmatch.questions(**o.for_job(locals()))
    from pgmatch.cli import terminal

    if asked.is_empty():
        terminal.say("There is no pair to ask about. If duplicates were missed, check the kinds in `pgmatch status`.")
    else:
        command = f"pgmatch {'evaluate' if audit else 'train'} {name} {'--audit' if audit else '--labels'} FILE"
        terminal.say(f"Fill in the label of these {asked.height} pairs with 1 (same) or 0, then run `{command}`.")


def train(name: o.Matcher, labels: o.Labels = None, ray: o.Ray = None, db: o.Db = None) -> None:
    """Add labels, train a new model and match again."""
    from pgmatch.cli import summaries, terminal

    with terminal.progress() as progress:
        summary = pgmatch.train(name, labels, database=db, progress=progress, ray=ray)
    summaries.counts(summary)


def score(
    name: o.Matcher,
    pairs: Annotated[str, Argument(help="A file or table of left_id, right_id.")],
    out: o.Out = "-",
    raw: o.Raw = False,
    db: o.Db = None,
) -> None:
    """Add score and match (1 or 0) to a list of pairs."""
    pgmatch.score(**o.for_job(locals()))


def evaluate(
    name: o.Matcher,
    audit: Audit = None,
    labels: o.Labels = None,
    truth: Annotated[str | None, Option(metavar="FILE", help="A file or table of id, entity.")] = None,
    truth_column: Annotated[
        str | None, Option(metavar="COLUMN", help="The column of true entities, in --truth or else in the source.")
    ] = None,
    json: o.Json = False,
    db: o.Db = None,
) -> None:
    """Measure a matcher against an audit, labels or known entities."""
    from pgmatch.cli import measures, terminal

    against = {"audit": audit, "labels": labels, "truth": truth, "truth_column": truth_column}
    evaluation = pgmatch.evaluate(name, database=db, **o.for_job(against))
    if json:
        terminal.print_json(asdict(evaluation))
    elif audit is None:
        measures.evaluated(evaluation)
    else:
        measures.audited(evaluation)


def threshold(name: o.Matcher, value: Annotated[float, Argument(min=0, max=1)], db: o.Db = None) -> None:
    """Change the lowest score that counts as a match."""
    from pgmatch.cli import summaries, terminal

    with terminal.progress() as progress:
        summary = pgmatch.set_threshold(name, value, database=db, progress=progress)
    summaries.counts(summary)


def models(name: o.Matcher, json: o.Json = False, db: o.Db = None) -> None:
    """List a matcher's models."""
    from pgmatch.cli import summaries, terminal

    listed = pgmatch.models(name, database=db)
    if json:
        terminal.print_json(listed)
    else:
        summaries.listing(listed, ["version", "active", "trained_at", "threshold"])


def rollback(
    name: o.Matcher,
    version: Annotated[int | None, Argument(help="Default: the one before the active one.")] = None,
    db: o.Db = None,
) -> None:
    """Go back to an earlier model."""
    from pgmatch.cli import summaries, terminal

    with terminal.progress() as progress:
        summary = pgmatch.rollback(name, version, database=db, progress=progress)
    summaries.counts(summary)

"""`questions`, `train` and `score`: asking for labels, learning from them, and judging given pairs."""

import os
from typing import Any

import polars as pl

from pgmatch.database.connection import Database, Target
from pgmatch.database.session import own_transaction
from pgmatch.errors import PgmatchError
from pgmatch.files import layout, writing
from pgmatch.jobs import inputs, pairs as pair_lists, rows, session
from pgmatch.jobs.inputs import Given
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.jobs.pairs import IDS, SOURCES, Pair
from pgmatch.jobs.summary import Summary, summarise
from pgmatch.worker import Progress

USUAL_COUNT = 20


def questions(
    name: str,
    count: int | None = None,
    *,
    audit: bool = False,
    seed: int | None = None,
    database: Target = None,
    out: writing.Destination = None,
    raw: bool = False,
) -> pl.DataFrame:
    """Pairs to label, with an empty `label` and the two records field by field.

    They are the 20 that would teach most, or with `audit` a random sample of 200 to measure the result by. A `seed`
    repeats that sample.
    """
    from pgmatch.jobs import auditing
    from pgmatch.worker import asking

    writing.check(out)
    if count is not None and count < 1:
        raise PgmatchError("Ask for at least one question.")
    if seed is not None and not audit:
        raise PgmatchError("Only an audit is drawn at random. Add --audit, or leave out --seed.")
    with opened(database := Database(database), name) as matcher:
        matcher.require_result()
        _keep_answers(matcher, out)
        if audit:
            drawn = auditing.questions(matcher, auditing.draw(database, name, count or auditing.USUAL_COUNT, seed))
            schema = dict.fromkeys(Pair._fields, pl.String)
            asked = pl.DataFrame([question.pair for question in drawn if question.pair], schema, orient="row")
        else:
            asked = asking.questions(database, name, count or USUAL_COUNT)
        columns = [*asked.select(IDS), pl.Series("label", [None] * asked.height, pl.String)]
        if any((asked[column] != side.name).any() for column, side in zip(SOURCES, matcher.sides, strict=True)):
            columns += asked.select(SOURCES)
        records = {side: _records(matcher, asked, side) for side in ("left", "right")}
        for field in matcher.kinds():
            columns += [
                pl.Series(f"{side}_{field}", [r.get(field) for r in records[side]], pl.String) for side in records
            ]
    return rows.Output(rows.named(columns, layout.distinct(column.name for column in columns)), IDS).save(out, raw)


def _keep_answers(matcher: MatcherViews, out: writing.Destination) -> None:
    """Refuse to write over labels that the matcher has not been given."""
    if out is None or not os.path.isfile(out):
        return
    try:
        label, given = pair_lists.read(matcher.connection, out)
        answered = pair_lists.text(given, [*IDS, "label"], label).drop_nulls().select(IDS).rows()
    except PgmatchError:
        return  # it is no file of labels
    decided = matcher.decided()
    if any(pair not in decided and pair[::-1] not in decided for pair in answered):
        raise PgmatchError(
            f"{out} holds labels that {matcher.name} does not have yet."
            f" Write to another file. To train on them, run `pgmatch train {matcher.name} --labels {out}`."
        )


def train(
    name: str,
    labels: Given | None = None,
    *,
    database: Target = None,
    progress: Progress | None = None,
    ray: str | None = None,
) -> Summary:
    """Add the labels to the earlier ones, train a new model and score everything with it."""
    with opened(database := Database(database), name) as matcher:
        answers = None if labels is None else pair_lists.read_labels(matcher.connection, labels)
        with own_transaction(matcher.connection):
            if answers is not None:
                pair_lists.add_labels(matcher, answers)
            matcher.connection.execute("SELECT pgmatch.retrain(%s)", [name])
        session.finish(database, name, progress, ray)
        return summarise(MatcherViews(matcher.connection, name))


def score(
    name: str, pairs: Given, *, database: Target = None, out: writing.Destination = None, raw: bool = False
) -> Any:
    """The list's own columns, then each pair's `score` and `match`, whether or not it was a candidate."""
    from pgmatch.worker import asking

    writing.check(out)
    with opened(database := Database(database), name) as matcher:
        matcher.require_result()
        label, given = pair_lists.read(matcher.connection, pairs)
        ids = pair_lists.with_sources(matcher, pair_lists.with_ids(given, label))
    pair_lists.require_ids(ids, label)
    scored = asking.score_pairs(database, name, ids)
    ours = rows.rounded(scored.select("score", pl.col("match").cast(pl.Int8)), "score")
    result = rows.Output(rows.beside(given, ours), [layout.require(id, given.columns, label) for id in IDS]).save(
        out, raw
    )
    return theirs.extended(result.get_columns()[given.width :]) if (theirs := inputs.original(pairs)) else result


def _records(matcher: MatcherViews, asked: pl.DataFrame, side: str) -> list[dict[str, str | None]]:
    wanted = asked.select(f"{side}_source", f"{side}_id").rows()
    found = matcher.records(wanted)
    return [found.get(key, {}) for key in wanted]

"""`explain`: why two rows are, or are not, one entity."""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple

import polars as pl
from psycopg.types.numeric import FloatLoader

from pgmatch.database.connection import Database, Target
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.jobs.pairs import Pair

PARTS = ("verdict", "reason", "decision", "path", "field", "baseline")
TINY = 1e-7  # a 32-bit score can round to 0 or 1, whose odds are not finite


class Line(NamedTuple):
    """A row of pgmatch.explain."""

    part: str
    item: str
    left: str | None
    right: str | None
    similarity: float | None
    share: float | None
    score: float | None
    detail: str


@dataclass(frozen=True)
class Explanation:
    """The fields' shares are log-odds. With `baseline` they add up to `score`, which is that of `scored_by`."""

    verdict: Line
    reasons: list[Line]
    decisions: list[Line]
    path: list[Line]
    fields: list[Line]
    baseline: float | None
    score: float | None
    scored_by: str  # "model" or "quick score"; or "cosine", which has no shares


def explain(
    name: str,
    left_id: object,
    right_id: object,
    *,
    database: Target = None,
    left_source: str | None = None,
    right_source: str | None = None,
) -> Explanation:
    """The shares are the model's own, unless a row is pending: the model sees only what a worker has stored."""
    with opened(database := Database(database), name) as matcher:
        first, second = (side.name for side in matcher.sides)
    pair = Pair(left_source or first, str(left_id), right_source or second, str(right_id))
    return explain_pairs(database, name, [pair])[pair]


def explain_pairs(database: Database, name: str, pairs: Collection[Pair]) -> dict[Pair, Explanation]:
    """Running the model on several pairs takes little longer than on one."""
    with opened(database, name) as matcher:
        matcher.connection.adapters.register_loader("numeric", FloatLoader)
        quick = {pair: _by_quick_score(matcher, pair) for pair in pairs}
    stored = {
        pair: explanation
        for pair, explanation in quick.items()
        if not any(reason.item in ("pending", "same_row") for reason in explanation.reasons)
    }
    return quick | (_by_model(database, name, stored) if stored else {})


def _by_quick_score(matcher: MatcherViews, pair: Pair) -> Explanation:
    arguments = [matcher.name, pair.left_id, pair.right_id, pair.left_source, pair.right_source]
    rows = matcher.connection.execute("SELECT * FROM pgmatch.explain(%s, %s, %s, %s, %s)", arguments)
    lines = [Line(*row) for row in rows]
    verdict, reasons, decisions, path, fields, baselines = ([n for n in lines if n.part == part] for part in PARTS)
    baseline, score = (baselines[0].share, baselines[0].score) if baselines else (None, None)
    return Explanation(verdict[0], reasons, decisions, path, fields, baseline, score, "quick score")


def _by_model(database: Database, name: str, quick: dict[Pair, Explanation]) -> dict[Pair, Explanation]:
    from pgmatch.compare.records import Pairs, distinct
    from pgmatch.worker import asking
    from pgmatch.worker.neighbourhood import Scoring

    with asking.opened(database, name) as matcher:
        ids = list(asking.ends(matcher, pl.DataFrame(list(quick), Pair._fields, orient="row")))
        around, scorer = Scoring(matcher).covering(distinct(*ids))
        pairs = Pairs.between(*map(around.records.positions, ids))
        scores, shares = scorer(pairs).tolist(), scorer.explain(pairs).contributions.tolist()
        by_cosine = matcher.model.summary.get("method") in ("tfidf", "dbscan")
        fields = matcher.setup.fields
    return {
        pair: _with_shares(quick[pair], score, None if by_cosine else dict(zip(fields, row, strict=True)))
        for pair, score, row in zip(quick, scores, shares, strict=True)
    }


def _with_shares(quick: Explanation, score: float, shares: dict[str, float] | None) -> Explanation:
    if shares is None:
        fields = [line._replace(share=None) for line in quick.fields]
        return replace(quick, fields=fields, baseline=None, score=score, scored_by="cosine")
    baseline = math.log(max(score, TINY) / max(1 - score, TINY)) - sum(shares.values())
    fields = [line._replace(share=round(shares[line.item], 2)) for line in quick.fields]
    return replace(quick, fields=fields, baseline=round(baseline, 2), score=score, scored_by="model")

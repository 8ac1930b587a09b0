"""`explain`: why two rows are, or are not, one entity."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from psycopg.types.numeric import FloatLoader

from pgmatch.database.connection import Database, Target
from pgmatch.jobs.matcher import opened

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
    ends = (str(left_id), left_source), (str(right_id), right_source)
    with opened(database := Database(database), name) as matcher:
        matcher.connection.adapters.register_loader("numeric", FloatLoader)
        arguments = [name, str(left_id), str(right_id), left_source, right_source]
        rows = matcher.connection.execute("SELECT * FROM pgmatch.explain(%s, %s, %s, %s, %s)", arguments)
        lines = [Line(*row) for row in rows]
    verdict, reasons, decisions, path, fields, baselines = ([n for n in lines if n.part == part] for part in PARTS)
    baseline, score = (baselines[0].share, baselines[0].score) if baselines else (None, None)
    quick = Explanation(verdict[0], reasons, decisions, path, fields, baseline, score, "quick score")
    if any(reason.item in ("pending", "same_row") for reason in reasons):
        return quick
    return _by_model(quick, database, name, ends)


def _by_model(quick: Explanation, database: Database, name: str, ends: Sequence[tuple[str, str | None]]) -> Explanation:
    from pgmatch.compare.records import Pairs
    from pgmatch.worker import asking
    from pgmatch.worker.neighbourhood import Scoring, distinct

    with asking.opened(database, name) as matcher:
        ids = [asking.record_ids(matcher, [id], side, source) for side, (id, source) in enumerate(ends, 1)]
        around, scorer = Scoring(matcher).covering(distinct(*ids))
        pair = Pairs.between(*map(around.records.positions, ids))
        score, shares = float(scorer(pair)[0]), scorer.explain(pair).contributions[0].tolist()
        if matcher.model.summary.get("method") in ("tfidf", "dbscan"):
            fields = [line._replace(share=None) for line in quick.fields]
            return replace(quick, fields=fields, baseline=None, score=score, scored_by="cosine")
        by_field = dict(zip(matcher.setup.fields, shares, strict=True))
    odds = math.log(max(score, TINY) / max(1 - score, TINY))
    fields = [line._replace(share=round(by_field[line.item], 2)) for line in quick.fields]
    return replace(quick, fields=fields, baseline=round(odds - sum(shares), 2), score=score, scored_by="model")

"""The report: one HTML file with no script and nothing to fetch."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from pgmatch.files import writing
from pgmatch.jobs import auditing
from pgmatch.jobs.inputs import Given
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.jobs.pairs import Pair
from pgmatch.web import cards, entities, measures, plots
from pgmatch.web.comparisons import Comparison, position_fields
from pgmatch.web.rendering import render
from pgmatch.web.verdicts import judge

ENTITIES, ROWS = 5, 6


class Doubt(NamedTuple):
    """A pair to look at first. It either holds an `entity` together, or was left apart for some `reasons`."""

    comparison: Comparison
    score: float
    entity: entities.Entity | None = None
    reasons: Sequence[str] = ()


def write(database: Database, name: str, path: Path, labels: Given | None = None, audit: Given | None = None) -> None:
    if str(path) != "-" and path.suffix.lower() not in (".html", ".htm"):
        raise PgmatchError(f"Cannot write {path.name}. End its name in .html.")
    try:
        with writing.destination(path) as file:
            file.write(build(database, name, labels, audit).encode())
    except OSError as error:
        raise PgmatchError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def build(database: Database, name: str, labels: Given | None = None, audit: Given | None = None) -> str:
    """`audit` has the answers to an audit. Without it, the report uses the latest that was answered on the page."""
    with opened(database, name) as matcher, matcher.snapshot():
        matcher.require_result()
        figures = matcher.connection.execute("SELECT pgmatch._report(%s)", [name]).fetchall()[0][0]
        status = matcher.status("state", "pending", "unsure_pairs", "model_unsure", "problem")
        audited, model, position = _audit(matcher, audit), figures["model"], position_fields(matcher.kinds())
        shown = entities.layout(matcher) | {
            "sources": matcher.sources,
            "largest": entities.load(matcher, dict.fromkeys(figures["largest"]), ROWS),
            "weak_joins": _weak_joins(matcher),
            "misses": _misses(matcher),
            "measures": measures.given(database, matcher, labels) + measures.stored(figures["labels"], model),
        }
    sizes = figures["sizes"]
    # A model that found no match has had nothing to weigh the fields by.
    importance = model["summary"]["importance"] if figures["has_matches"] else {}
    record_map, method = plots.record_map(figures["records"])
    return render(
        "report.html",
        name=name,
        made_at=datetime.now(UTC),
        model=model,
        status=status,
        audit=audited,
        verdict=judge(status, audited),
        records=sum(size * count for size, count in sizes),
        entities=sum(count for _, count in sizes),
        groups=sum(count for size, count in sizes if size > 1),
        sides=figures["sides"],
        sizes=plots.size_bars(sizes),
        scores=plots.score_bars(dict(figures["scores"]), model["threshold"]),
        has_matches=figures["has_matches"],
        importance=plots.importance_bars(importance, position),
        blocks=figures["blocks"],
        window=figures["window"],
        pair_plot=plots.pair_plot(figures["pairs"], figures["fields"], importance),
        record_map=record_map,
        method=method,
        **shown,
    )


def _audit(matcher: MatcherViews, answers: Given | None) -> auditing.Audit | None:
    if answers is not None:
        return auditing.by_given_answers(matcher, answers)
    number = auditing.latest(matcher, answered=True)
    return None if number is None else auditing.by_stored_answers(matcher, number)


def _weak_joins(matcher: MatcherViews) -> list[Doubt]:
    found = entities.weakest(matcher, ENTITIES, rows=2)
    joins = {entity.weakest.pair: (entity.weakest.score, entity) for entity in found if entity.weakest}
    return [Doubt(comparison, *joins[comparison.pair]) for comparison in _compared(matcher, joins)]


def _misses(matcher: MatcherViews) -> list[Doubt]:
    found = matcher.connection.execute("SELECT * FROM pgmatch._likeliest_misses(%s, %s)", [matcher.name, ENTITIES])
    scores = {Pair(*ends): score for score, *ends in found}
    return [
        Doubt(comparison, scores[comparison.pair], reasons=_reasons(matcher, comparison.pair))
        for comparison in _compared(matcher, scores)
    ]


def _compared(matcher: MatcherViews, pairs: Collection[Pair]) -> list[Comparison]:
    """A report is passed around, so it quotes only the compared columns."""
    return cards.comparisons(matcher, cards.load(matcher, pairs), whole_rows=False)


def _reasons(matcher: MatcherViews, pair: Pair) -> list[str]:
    query = "SELECT detail FROM pgmatch.explain(%s, %s, %s, %s, %s) WHERE part = 'reason'"
    arguments = [matcher.name, pair.left_id, pair.right_id, pair.left_source, pair.right_source]
    return [reason for (reason,) in matcher.connection.execute(query, arguments)]

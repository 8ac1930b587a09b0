"""The report: one HTML file with no script and nothing to fetch."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from pgmatch.files import writing
from pgmatch.jobs.inputs import Given
from pgmatch.jobs.matcher import opened
from pgmatch.learning.evaluation import PairQuality, pair_quality
from pgmatch.web import entities, plots
from pgmatch.web.rendering import render

ENTITIES, ROWS = 5, 6


class Measure(NamedTuple):
    """`same` and `found` count the pairs behind recall and precision, if known. With none, a figure means nothing."""

    pairs: str
    quality: PairQuality
    same: int | None = None
    found: int | None = None


def write(database: Database, name: str, path: Path, labels: Given | None = None) -> None:
    if str(path) != "-" and path.suffix.lower() not in (".html", ".htm"):
        raise PgmatchError(f"Cannot write {path.name}. End its name in .html.")
    try:
        with writing.destination(path) as file:
            file.write(build(database, name, labels).encode())
    except OSError as error:
        raise PgmatchError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error


def build(database: Database, name: str, labels: Given | None = None) -> str:
    with opened(database, name) as matcher, matcher.snapshot():
        matcher.require_result()
        figures = matcher.connection.execute("SELECT pgmatch._report(%s)", [name]).fetchall()[0][0]
        shown = entities.layout(matcher) | {
            "status": matcher.status("state", "pending", "unsure_pairs", "model_unsure", "problem"),
            "sources": matcher.sources,
            "largest": entities.load(matcher, dict.fromkeys(figures["largest"]), ROWS),
            "weakest": entities.weakest(matcher, ENTITIES, ROWS),
        }
    model, sizes = figures["model"], figures["sizes"]
    importance = model["summary"]["importance"]
    record_map, method = plots.record_map(figures["records"])
    return render(
        "report.html",
        name=name,
        made_at=datetime.now(UTC),
        model=model,
        records=sum(size * count for size, count in sizes),
        entities=sum(count for _, count in sizes),
        groups=sum(count for size, count in sizes if size > 1),
        sizes=plots.size_bars(sizes),
        scores=plots.score_bars(dict(figures["scores"]), model["threshold"]),
        importance=plots.importance_bars(importance),
        measures=_held_out(database, name, labels) + _stored(figures["labels"], model["threshold"]),
        blocks=figures["blocks"],
        window=figures["window"],
        pair_plot=plots.pair_plot(figures["pairs"], figures["fields"], importance),
        record_map=record_map,
        method=method,
        **shown,
    )


def _stored(labels: list[list[Any]], threshold: float) -> list[Measure]:
    same, scores, later = np.array(labels, np.float32).reshape(-1, 3).T
    found, measures = scores >= np.float32(threshold), []
    for title, which in (("Decided since training", later == 1), ("Used in training", later == 0)):
        if which.any():
            quality = pair_quality(found[which], same[which] == 1)
            measures.append(Measure(title, quality, int(same[which].sum()), int(found[which].sum())))
    return measures


def _held_out(database: Database, name: str, labels: Given | None) -> list[Measure]:
    if labels is None:
        return []
    from pgmatch.jobs.evaluating import evaluate

    quality = evaluate(name, database=database, labels=labels).pairs
    return [Measure("Given for this report", quality)] if quality else []

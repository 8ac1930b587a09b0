"""`evaluate`: a matcher against an audit, labelled pairs or known entities."""

from dataclasses import dataclass
from typing import overload

import polars as pl
from psycopg import sql

from pgmatch.database.connection import Database, Target
from pgmatch.errors import PgmatchError
from pgmatch.files import cells, layout
from pgmatch.jobs import auditing, pairs
from pgmatch.jobs.auditing import Audit
from pgmatch.jobs.inputs import Given
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.jobs.pairs import Pair
from pgmatch.jobs.rows import positions
from pgmatch.jobs.session import log
from pgmatch.learning import evaluation
from pgmatch.learning.evaluation import ClusterQuality, PairQuality
from pgmatch.worker import asking

SAMPLE_PAIRS = 20_000
LARGEST_SAMPLED_ENTITY = 50  # of its rows, which bounds the pairs that one entity gives


@dataclass(frozen=True)
class Evaluation:
    pairs: PairQuality | None  # the model's verdicts on the labelled pairs
    clusters: ClusterQuality | None  # the entities against the true ones
    channels: dict[str, float]  # the share of true pairs that each channel makes candidates
    thresholds: dict[float, PairQuality]


@overload
def evaluate(name: str, *, database: Target = None, audit: Given) -> Audit: ...
@overload
def evaluate(
    name: str,
    *,
    database: Target = None,
    labels: Given | None = None,
    truth: Given | None = None,
    truth_column: str | None = None,
) -> Evaluation: ...
def evaluate(
    name: str,
    *,
    database: Target = None,
    audit: Given | None = None,
    labels: Given | None = None,
    truth: Given | None = None,
    truth_column: str | None = None,
) -> Evaluation | Audit:
    """Give the answers to an `audit`, other `labels`, or each row's true entity.

    True entities are a `truth_column` of the sources, or a `truth` list of id and entity.
    """
    if (audit is not None) + (labels is not None) + (truth is not None or truth_column is not None) != 1:
        raise PgmatchError("Evaluate against one of --audit, --labels, and --truth or --truth-column.")
    with opened(database := Database(database), name) as matcher:
        matcher.require_result()
        if audit is not None:
            return _against_audit(matcher, audit)
        if labels is not None:
            return _against_labels(database, matcher, judge(database, matcher, labels))
        with matcher.snapshot():
            known = (
                _from_column(matcher, str(truth_column)) if truth is None else _from_list(matcher, truth, truth_column)
            )
        return _against_entities(database, matcher, known.drop_nulls())


def judge(database: Database, matcher: MatcherViews, given: Given) -> pl.DataFrame:
    """The labelled pairs, each with its `score`, whether the matcher has `held` an answer to it, and its `match`.

    The matcher obeys the answers that it holds, so for those pairs `match` goes by the score alone.
    """
    labels = pairs.labels_to_measure_by(matcher, given)
    query = sql.SQL("SELECT left_source, left_id, right_source, right_id FROM {}").format(matcher.view("decisions"))
    decided = {Pair(*row) for row in matcher.connection.execute(query)}
    asked = map(Pair._make, labels.select(Pair._fields).iter_rows())
    held = pl.Series("held", [pair in decided or pair.reversed() in decided for pair in asked])
    judged = labels.hstack(asking.score_pairs(database, matcher.name, labels)).with_columns(held)
    return judged.with_columns(match=pl.when("held").then("reaches").otherwise("match"))


def _against_audit(matcher: MatcherViews, answers: Given) -> Audit:
    with matcher.snapshot():
        audit = auditing.by_given_answers(matcher, answers)
    if audit.outdated:
        raise PgmatchError(
            f"The entities have changed since this audit was drawn. Their precision was then"
            f" {auditing.in_words(audit.precision)}, and their recall {auditing.in_words(audit.recall)}."
            f" To measure them as they are now, run `pgmatch questions {matcher.name} --audit` again."
        )
    return audit


def _against_labels(database: Database, matcher: MatcherViews, judged: pl.DataFrame) -> Evaluation:
    if held := judged["held"].sum():
        log.warning("The model was trained on %d of these pairs, so the figures flatter it.", held)
    same = judged["same"].to_numpy()
    return Evaluation(
        pairs=evaluation.pair_quality(judged["match"].to_numpy(), same),
        clusters=None,
        channels=_channels(database, matcher, judged.filter("same")),
        thresholds=evaluation.threshold_table(judged["score"].to_numpy(), same),
    )


def _against_entities(database: Database, matcher: MatcherViews, known: pl.DataFrame) -> Evaluation:
    """`known` has source, id, entity_id and truth. Thresholds are tried on the scored edges and the true pairs."""
    if known.is_empty():
        raise PgmatchError("No row of the matcher has a true entity. Check the ids and the truth column.")
    left, right = (known.filter(source=side.name).select("id", "truth") for side in matcher.sides)
    left, right = left.rename({"id": "left_id"}), right.rename({"id": "right_id"})
    few = [side.group_by("truth", maintain_order=True).head(LARGEST_SAMPLED_ENTITY) for side in (left, right)]
    true_pairs = few[0].join(few[1], on="truth", maintain_order="left_right")
    edges = matcher.edges(*matcher.sides)
    if len(matcher.sources) == 1:
        true_pairs, edges = (frame.filter(pl.col("left_id") < pl.col("right_id")) for frame in (true_pairs, edges))
    judged = (
        edges.join(true_pairs.select(pairs.IDS), on=pairs.IDS, how="full", coalesce=True)
        .join(left, on="left_id")
        .join(right, on="right_id")
        .select(pl.col("score").fill_null(0), same=pl.col("truth") == pl.col("truth_right"))
    )
    return Evaluation(
        pairs=None,
        clusters=evaluation.cluster_quality(known["entity_id"].to_numpy(), known["truth"].rank("dense").to_numpy()),
        channels=_channels(database, matcher, true_pairs),
        thresholds=evaluation.threshold_table(judged["score"].to_numpy(), judged["same"].to_numpy()),
    )


def _channels(database: Database, matcher: MatcherViews, true_pairs: pl.DataFrame) -> dict[str, float]:
    if true_pairs.is_empty():
        return {}
    sample = true_pairs.sample(min(SAMPLE_PAIRS, true_pairs.height), seed=0)
    return dict(asking.channel_recall(database, matcher.name, pairs.with_sources(matcher, sample)))


def _from_column(matcher: MatcherViews, column: str) -> pl.DataFrame:
    parts = []
    for source in matcher.sources:
        rows = matcher.rows(source)
        header = layout.require(column, rows.frame.columns, source.name)
        if any(f["source"] == source.name and f["column_name"] == header for f in matcher.fields()):
            raise PgmatchError(f"The matcher matches on {header!r}, so it has seen the truth. Exclude that column.")
        parts.append(_with_truth(matcher, source.name, rows.ids, cells.as_text(rows.frame[header])))
    return pl.concat(parts)


def _from_list(matcher: MatcherViews, given: Given, column: str | None) -> pl.DataFrame:
    label, frame = pairs.read(matcher.connection, given)
    if len(matcher.sources) == 1:
        return _with_truth(matcher, matcher.sources[0].name, *pairs.text(frame, ["id", column or "entity"], label))
    listed = pairs.text(frame, ["source", "id", column or "entity"], label).drop_nulls("source")
    return pl.concat(_with_truth(matcher, str(source), *part[:, 1:]) for (source,), part in listed.group_by("source"))


def _with_truth(matcher: MatcherViews, source: str, ids: pl.Series, truth: pl.Series) -> pl.DataFrame:
    members = matcher.members(matcher.source(source))
    once = ids.is_first_distinct()
    found = truth.filter(once).gather(positions(members["id"], ids.filter(once)))
    return members.select("id", "entity_id", source=pl.lit(source), truth=found)

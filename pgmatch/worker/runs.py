"""The steps of a run that need Python. Each task holds one part, and leaves what it finds for those of later steps."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from pgmatch.cluster.division import Division
from pgmatch.cluster.post import Topic
from pgmatch.compare.records import is_among
from pgmatch.libraries import IMPORTING
from pgmatch.model.methods import AnyScorer
from pgmatch.worker import changes, embedding, scan
from pgmatch.worker.matcher import Decisions, Edges, Matcher
from pgmatch.worker.neighbourhood import Neighbourhood, Scoring
from pgmatch.worker.queries import candidates
from pgmatch.worker.queries.parts import Course
from pgmatch.worker.queries.reading import Answers
from pgmatch.worker.queries.scheduling import Task
from pgmatch.worker.queries.writing import Absorbed, EdgeRows
from pgmatch.worker.results import LOWEST_STORED, form_entities

# The binding decisions and labels. Every part reads them all, from the first.
ANSWERS = Topic(
    "answers",
    pl.Schema({name: pl.Int64 if name in ("lefts", "rights") else pl.Boolean for name in Answers._fields}),
)


@dataclass
class Memory:
    """The whole of a small build, as training leaves it for the later steps that the same process takes."""

    run: str | None = None
    around: Neighbourhood | None = None
    scorer: AnyScorer | None = None

    def scoring(self, matcher: Matcher, widely: bool = False) -> Scoring:
        held = (self.around, self.scorer) if self.run == matcher.setup.run else (None, None)
        return Scoring(matcher, *held, widely)


def perform(matcher: Matcher, task: Task, memory: Memory) -> None:
    course = matcher.parts.course()
    matcher.stored_candidates = not course.from_edges
    match task.step:
        case "prepare":
            embedding.prepare(matcher)
        case "embed":
            embedding.embed(matcher, matcher.ids(task.first_id, task.last_id))
        case "scan":
            _scan(matcher, task.first_id, course)
        case "rank":
            hits = matcher.parts.collect(scan.HITS, task.first_id)
            candidates.store(matcher.parts, scan.ranked(matcher.parts.scan_plan().k, hits))
        case "train":
            with IMPORTING:
                from pgmatch.worker import training

            memory.around = memory.scorer = None
            if whole := training.train_model(matcher, course):
                memory.run, (memory.around, memory.scorer) = matcher.setup.run, whole
        case "score":
            _score(memory.scoring(matcher), task, course)
        case "connect":
            _connect(matcher)
        case "link":
            _link(memory.scoring(matcher, widely=matcher.stored_candidates and not course.sampled), task)
        case "publish":
            memory.around = memory.scorer = None
            _publish(matcher, course)


def _scan(matcher: Matcher, part: int, course: Course) -> None:
    parts = matcher.parts
    plan, ranges, index = parts.scan_plan(), parts.ranges("rank"), scan.Index(parts.probes(part))
    # In order of record, so that the hits make a few large parcels.
    for hits in index.hits(plan, np.argsort(index.records)):
        parts.send(scan.HITS, hits, ranges.of(hits["record"]))
    if course.scans_sample:
        sampled = np.flatnonzero(is_among(index.records, parts.training_sample()))
        for hits in index.hits(replace(plan, one_way=False), sampled):
            parts.send(scan.SAMPLE_HITS, hits, np.zeros(len(hits), np.int64))


def _division(matcher: Matcher) -> Division:
    return Division(matcher.parts, matcher.parts.ranges("link"))


def _score(scoring: Scoring, task: Task, course: Course) -> None:
    matcher = scoring.matcher
    if not course.from_edges:
        edges = scoring.candidates_of(matcher.ids(task.first_id, task.last_id, seeking=True))
    else:
        # Never the extras, so that a threshold gives the same entities whichever others were tried before.
        edges = Edges(*matcher.parts.stored_edges(task.first_id, task.last_id))
        if matcher.setup.action != "relink" and len(edges.left):
            edges = replace(edges, scores=scoring.pairs(edges.left, edges.right))
    division, strong = _division(matcher), edges[edges.scores >= matcher.threshold]
    division.add_edges(edges.left, edges.right, edges.scores)
    division.tie(strong.left, strong.right)
    division.tie(*matcher.parts.ties(task.first_id, task.last_id))


def _connect(matcher: Matcher) -> None:
    answers = pl.DataFrame(matcher.read.answers(None)._asdict()).filter("binding")
    matcher.parts.send(ANSWERS, answers, np.zeros(len(answers), np.int64))
    division = _division(matcher)
    division.tie(answers["lefts"].to_numpy(), answers["rights"].to_numpy())
    division.divide(_lowest_kept(matcher))


def _lowest_kept(matcher: Matcher) -> float:
    """A new threshold keeps every edge, for the thresholds that may follow."""
    return 0 if matcher.setup.action == "relink" else LOWEST_STORED


def _link(scoring: Scoring, task: Task) -> None:
    matcher, part = scoring.matcher, task.first_id
    division, lowest = _division(matcher), _lowest_kept(matcher)
    members = matcher.members(division.records(part, matcher.parts.all_ids(task.first_id, task.last_id)))
    edges = Edges(*(column.to_numpy() for column in division.edges(part)))
    answers = Answers._make(column.to_numpy() for column in matcher.parts.collect(ANSWERS, 0))
    decisions, inside = Decisions.among(answers, members.ids), is_among(edges.right, members.ids)
    own, outside = edges[inside], edges[~inside & (edges.scores >= lowest)]
    # New ids are drawn when the result is published, so that they do not depend on which part ends first.
    result = form_entities(scoring, members, own, decisions, np.negative, None if lowest else own)
    rows = result.edges.joined(EdgeRows.plain(outside.left, outside.right, outside.scores))
    matcher.parts.stage(rows, result.members, result.events)


def _publish(matcher: Matcher, course: Course) -> None:
    """What live changes have touched meanwhile is left out of the staged result, and is matched as they are."""
    overtaken = np.empty(0, np.int64)
    if course.beside_changes:
        fresh, touched = matcher.parts.catch_up()
        embedding.embed(matcher, np.sort(fresh))
        overtaken = matcher.parts.set_aside(_division(matcher).with_components(touched))
    matcher.parts.publish()
    if len(overtaken):
        matcher.stored_candidates = False
        matcher.write.drop_golden(changes.match_again(matcher, Absorbed(overtaken, overtaken[:0], overtaken[:0])))
    matcher.write.finish_run()

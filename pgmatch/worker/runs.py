"""The steps of a run that need Python: embedding, scanning the keys, training, scoring and linking."""

from dataclasses import dataclass

import numpy as np

from pgmatch.cluster.implied import with_implied
from pgmatch.compare.records import Floats, Ints, Labels, Pairs, Records
from pgmatch.learning import quick
from pgmatch.learning.contradictions import contradicted
from pgmatch.learning.sources import SameSourcePairs
from pgmatch.learning.training import train
from pgmatch.model.fitted import Model
from pgmatch.model.methods import AnyScorer, Method
from pgmatch.worker import changes, embedding
from pgmatch.worker.matcher import Edges, Matcher
from pgmatch.worker.neighbourhood import Neighbourhood, Scoring, distinct
from pgmatch.worker.queries.reading import StoredModel
from pgmatch.worker.queries.scheduling import Task
from pgmatch.worker.results import ROWS_PER_CALL, relink
from pgmatch.worker.scan import scan

TRAINING_RECORDS = 1_500_000
POPULATION_RECORDS = 200_000
CONTROL_RECORDS = 1_500  # of each source


@dataclass
class Memory:
    """What one step of a run leaves for the next, if the same process takes both."""

    run: str | None = None
    around: Neighbourhood | None = None
    scorer: AnyScorer | None = None


def perform(matcher: Matcher, task: Task, memory: Memory) -> None:
    if memory.run != matcher.setup.run:
        memory.run, memory.around, memory.scorer = matcher.setup.run, None, None
    scoring = Scoring(matcher, memory.around, memory.scorer)
    memory.around = memory.scorer = None
    match task.step:
        case "prepare":
            embedding.prepare(matcher)
        case "embed":
            embedding.embed(matcher, matcher.ids(task.first_id, task.last_id))
        case "scan":
            _scan(matcher)
        case "train":
            memory.around, memory.scorer = _train(matcher)
        case "catch_up":
            changes.catch_up(matcher)  # which gives the run a new id, if what is remembered no longer holds
            memory.around, memory.scorer = scoring.around, scoring.scorer
        case "score":
            _store_scored(matcher, scoring.candidates_of(matcher.ids(task.first_id, task.last_id, seeking=True)))
            memory.around, memory.scorer = scoring.around, scoring.scorer
        case "link":
            _link(matcher, scoring)


def _scan(matcher: Matcher) -> None:
    if ready := matcher.read.scan_plan():
        plan, parts = ready
        for found in scan(plan, matcher.read.origins(), map(matcher.read.probes, parts)):
            matcher.write.put_candidates(*found)
        matcher.write.finish_scan()


def _train(matcher: Matcher) -> tuple[Neighbourhood | None, AnyScorer | None]:
    matcher.write.begin_training()
    ids = matcher.ids()
    decisions = matcher.decisions(ids, whole_build=True)
    answered = decisions.all.pairs
    loose = answered[contradicted(len(ids), decisions.all, decisions.is_label)]
    matcher.write.unbind(ids[loose.left], ids[loose.right])

    silent = matcher.setup.silent
    seeking = ids if silent is None else matcher.ids(seeking=True)
    centre = distinct(_some(seeking, TRAINING_RECORDS), ids[answered.left], ids[answered.right])
    around = Neighbourhood.load(matcher, centre, rivals=len(matcher.setup.sources) > 1)
    records = around.records
    labels = Labels(
        Pairs(records.positions(ids[answered.left]), records.positions(ids[answered.right])), decisions.all.same
    )[decisions.teaches]
    labels = with_implied(labels, around.candidates, records.sources, matcher.rules.known_free)
    population = None if silent is None else matcher.sample(POPULATION_RECORDS)
    model: Model | Method
    if (method := matcher.options.get("method", "model")) == "model":
        control = _control(matcher, records) if matcher.rules.across_only else None
        model = train(records, matcher.fields, around.candidates, labels, matcher.rules, population, control)
    else:
        model = Method.fit(method, population or records, matcher.rules, matcher.setup.threshold)
    if silent is not None and silent not in model.duplicate_free | matcher.rules.known_free:
        matcher.write.end_silence()
        return None, None
    scorer = around.scorer(matcher, model)
    _store_model(matcher, model, _quick_weights(matcher, around, model, scorer))
    return around, scorer


def _some(ids: Ints, most: int) -> Ints:
    """A random choice, the same each time. The first rows of a table are often unlike the rest."""
    return ids if len(ids) <= most else np.random.default_rng(0).choice(ids, most, replace=False)


def _control(matcher: Matcher, records: Records) -> SameSourcePairs:
    rng, sources = np.random.default_rng(0), matcher.setup.sources
    asked = distinct(*(rng.permutation(records.ids[records.sources == at])[:CONTROL_RECORDS] for at in sources))
    lefts, rights, _ = matcher.read.own_candidates(asked)
    found = matcher.records(distinct(asked, rights))
    pairs = Pairs.between(found.positions(lefts), found.positions(rights))
    return SameSourcePairs(found, pairs.distinct(), np.isin(found.ids, asked))


def _quick_weights(matcher: Matcher, around: Neighbourhood, model: Model | Method, scorer: AnyScorer) -> Floats:
    pairs = quick.sample(around.candidates, len(matcher.fields))
    ids = around.records.ids
    levels, prior = matcher.read.agreements(ids[pairs.left], ids[pairs.right])
    # A method's scores are cosines, so only its verdicts can stand for probabilities.
    scores = scorer(pairs) if isinstance(model, Model) else (scorer(pairs) >= model.threshold).astype(np.float32)
    return quick.fit(levels, scores, prior)


def _store_model(matcher: Matcher, model: Model | Method, weights: Floats) -> None:
    matcher.write.put_model(model.threshold, weights, model.summary, StoredModel(*model.dump()))


def _store_scored(matcher: Matcher, edges: Edges) -> None:
    for start in range(0, max(len(edges.left), 1), ROWS_PER_CALL):
        part = slice(start, start + ROWS_PER_CALL)
        matcher.write.put_scored(edges.left[part], edges.right[part], edges.scores[part])


def _link(matcher: Matcher, scoring: Scoring) -> None:
    if matcher.setup.action == "relink":
        # Always from the same edges, so that a threshold gives the same entities whichever others were tried before.
        edges = Edges.join([matcher.edges(None, with_extras=False)])
        relink(matcher, scoring, edges, None, edges)
    else:
        relink(matcher, scoring, _scored(matcher), None)
    matcher.write.finish_run()


def _scored(matcher: Matcher) -> Edges:
    # Ranges finish in any order, and a pair that spans two is scored by both.
    parts = [Edges(*row) for row in matcher.read.scored()]
    return Edges.join(sorted(parts, key=lambda part: (len(part.left), int(np.sum(part.left)))))

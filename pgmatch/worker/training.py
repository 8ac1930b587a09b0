"""The step `train`: loading a small build whole, or a sample of a large one, and storing the model of it."""

from collections.abc import Callable

import numpy as np

from pgmatch.cluster.implied import with_implied
from pgmatch.compare.records import Floats, Ints, Pairs, Records, distinct, is_among
from pgmatch.learning import quick, sampling
from pgmatch.learning.contradictions import contradicted
from pgmatch.learning.sources import SameSourcePairs
from pgmatch.learning.training import train
from pgmatch.model.fitted import Model
from pgmatch.model.methods import AnyScorer, Method
from pgmatch.worker import scan
from pgmatch.worker.matcher import Decisions, Matcher
from pgmatch.worker.neighbourhood import Neighbourhood, is_contested
from pgmatch.worker.queries.parts import Course
from pgmatch.worker.queries.reading import Answers, StoredModel

CONTROL_RECORDS = 1_500  # of each source
DRAWN_AT_ONCE = 2_000  # records, until their candidates are enough
MOST_MISSED = 0.001  # of a new model's matches, that may lie outside the stored edges if it is to score only those


def train_model(matcher: Matcher, course: Course) -> tuple[Neighbourhood, AnyScorer] | None:
    """Gives what it loaded and a scorer for that, if it was the whole build."""
    matcher.write.begin_training()
    answers, silent, excerpt = matcher.read.answers(None), matcher.setup.silent, None
    answered = distinct(answers.lefts, answers.rights)
    _unbind_contradictions(matcher, answers, answered)
    if course.sampled:
        around, excerpt = _draw(matcher, answered, course)
    else:
        centre = distinct(matcher.ids(seeking=True), answered)
        around = Neighbourhood.load(matcher, centre, rivals=len(matcher.setup.sources) > 1)
    records, rules = around.records, matcher.rules
    decisions = Decisions.among(answers, records.ids)
    labels = with_implied(decisions.all[decisions.teaches], around.candidates, records.sources, rules.known_free)
    population = matcher.sample(sampling.MOST_RECORDS) if excerpt or silent is not None else None
    model: Model | Method
    if (method := matcher.options.get("method", "model")) == "model":
        control = _control(matcher, population if excerpt and population else records) if rules.across_only else None
        model = train(records, matcher.fields, around.candidates, labels, rules, population, control, excerpt)
    else:
        model = Method.fit(method, population or records, rules, matcher.setup.threshold)
    if silent is not None and silent not in model.duplicate_free | rules.known_free:
        matcher.parts.seek_candidates(silent=None)
        return None
    scorer = around.scorer(matcher, model)
    weights = _quick_weights(matcher, around, model, scorer)
    matcher.write.put_model(model.threshold, weights, model.summary, StoredModel(*model.dump()))
    if course.from_edges and not _edges_suffice(matcher, around, model, scorer):
        matcher.parts.seek_candidates(silent)
    return None if excerpt else (around, scorer)


def _unbind_contradictions(matcher: Matcher, answers: Answers, ids: Ints) -> None:
    decisions = Decisions.among(answers, ids)
    loose = decisions.all.pairs[contradicted(len(ids), decisions.all, decisions.is_label)]
    matcher.write.unbind(ids[loose.left], ids[loose.right])


def _draw(matcher: Matcher, answered: Ints, course: Course) -> tuple[Neighbourhood, sampling.Excerpt]:
    """Random records with their candidates, which are sought here, so that training need not wait for all others'."""
    sample, seek, is_link = matcher.parts.training_sample(), _seeker(matcher, course), len(matcher.setup.sources) > 1
    wanted, count = sampling.MOST_LINK_PAIRS if is_link else sampling.MOST_PAIRS, 0
    found: list[scan.Found] = []
    while count < len(sample) and sum(len(own.records) for own in found) < wanted:
        found.append(seek(np.sort(sample[count : count + DRAWN_AT_ONCE])))
        count += DRAWN_AT_ONCE
    drawn = np.sort(sample[:count])
    if is_link and len(answered):  # a labelled pair is weighed against its rivals
        found.append(seek(answered))
    lefts, rights = map(np.concatenate, zip(*found, strict=True))
    centre = distinct(drawn, answered)
    around = Neighbourhood.of(matcher, centre, centre, lefts, rights)

    sizes, silent = matcher.parts.source_sizes().astype(np.float64), matcher.setup.silent
    share = len(drawn) / (sizes.sum() - (sizes[silent] if silent else 0))
    chance = share if silent else 1 - (1 - share) ** 2  # that a pair is drawn, through either record that seeks
    return around, sampling.Excerpt(is_among(around.records.ids, drawn), 1 / chance, sizes)


def _seeker(matcher: Matcher, course: Course) -> Callable[[Ints], scan.Found]:
    if not course.scans_sample:
        return lambda ids: scan.Found(*matcher.read.candidates(ids)[:2])
    k, hits = matcher.parts.scan_plan().k, matcher.parts.collect(scan.SAMPLE_HITS, 0)
    return lambda ids: scan.ranked(k, hits.filter(is_among(hits["record"].to_numpy(), ids)))


def _edges_suffice(matcher: Matcher, around: Neighbourhood, model: Model | Method, scorer: AnyScorer) -> bool:
    """Whether the sample shows that next to none of the candidates that were too weak to be stored match now."""
    if is_contested(model):  # even a hopeless rival bears on a score
        return False
    ids = around.records.ids
    strong = around.candidates[scorer(around.candidates) >= (matcher.setup.threshold or model.threshold)]
    entities = matcher.members(ids).entities
    missed = ~strong.among(matcher.edges(ids, with_extras=False).among(ids))
    missed &= entities[strong.left] != entities[strong.right]
    return bool(missed.sum() <= MOST_MISSED * len(strong))


def _control(matcher: Matcher, records: Records) -> SameSourcePairs:
    rng, sources = np.random.default_rng(0), matcher.setup.sources
    asked = distinct(*(rng.permutation(records.ids[records.sources == at])[:CONTROL_RECORDS] for at in sources))
    lefts, rights, _ = matcher.read.own_candidates(asked)
    found = matcher.records(distinct(asked, rights))
    pairs = Pairs.between(found.positions(lefts), found.positions(rights))
    return SameSourcePairs(found, pairs.distinct(), is_among(found.ids, asked))


def _quick_weights(matcher: Matcher, around: Neighbourhood, model: Model | Method, scorer: AnyScorer) -> Floats:
    """A temporary matcher has no trigger and no searches, so it keeps the weights that a fit starts from."""
    pairs = quick.sample(around.candidates[: 0 if matcher.options.get("temporary") else None], len(matcher.fields))
    ids = around.records.ids
    levels, prior = matcher.read.agreements(ids[pairs.left], ids[pairs.right])
    # A method's scores are cosines, so only its verdicts can stand for probabilities.
    scores = scorer(pairs) if isinstance(model, Model) else (scorer(pairs) >= model.threshold).astype(np.float32)
    return quick.fit(levels, scores, prior)

"""Audits: drawing a random sample of pairs, and measuring the delivered entities by the answers to it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import NamedTuple

import numpy as np
from psycopg.types.json import Jsonb

from pgmatch.database.calls import value
from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from pgmatch.jobs import pairs
from pgmatch.jobs.inputs import Given
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair
from pgmatch.learning.audit_estimate import Estimates, Interval, estimate
from pgmatch.learning.audit_sample import Design, Frame
from pgmatch.worker import asking, auditing

USUAL_COUNT, LARGEST_COUNT = 200, 10_000
TOLERATED_CHANGE = 0.02  # of the pairs inside entities, before an audit no longer speaks for the result


class Question(NamedTuple):
    """`pair` and `together`, which says whether its rows share an entity now, are None once a row has been deleted."""

    place: int
    pair: Pair | None
    stratum: int
    together: bool | None
    same: bool | None
    answered_by: str | None
    answered_at: datetime | None


@dataclass(frozen=True)
class Audit(Estimates):
    """The entities as they were at `drawn_at`. They are `outdated` if they have changed much since."""

    drawn_at: datetime
    questions: int
    outdated: bool

    @property
    def blind_spot(self) -> str:
        """What the recall cannot see, in words."""
        words = (
            f"Recall counts the misses among the {self.near_pairs:,} nearest pairs that were left apart. It cannot see"
            " matches that look less alike, or were never compared."
        )
        if self.unseen_misses:
            words += f" The low end of its interval allows for {self.unseen_misses:,} of those."
        if self.misses_beyond:
            words += " Even the least alike pairs in this audit held matches, so the true recall may be lower still."
        return words


def in_words(interval: Interval) -> str:
    if interval.estimate is None:
        return "not measured"
    return f"{interval.estimate:.1%} ({interval.low:.1%} to {interval.high:.1%})"


def draw(
    database: Database, name: str, count: int = USUAL_COUNT, seed: int | None = None, for_page: bool = False
) -> int:
    """Store a new audit, and return its number."""
    if count > LARGEST_COUNT:
        raise PgmatchError(f"An audit has at most {LARGEST_COUNT:,} pairs. {USUAL_COUNT} are enough for most uses.")
    with asking.opened(database, name) as matcher:
        value(matcher.connection, "_begin_review", name)  # refuses a reader before the work, and not after
        members = matcher.members(None)
        sample = Frame(auditing.population(matcher, members)).draw(count, np.random.default_rng(seed))
        ends = members.ids[sample.pairs.left], members.ids[sample.pairs.right]
        design = Jsonb(asdict(sample.design))
        return int(value(matcher.connection, "_put_audit", name, design, for_page, *ends, sample.strata))


def latest(matcher: MatcherViews, answered: bool = False) -> int | None:
    """Of the audits that were drawn on the review page."""
    number: int | None = value(matcher.connection, "_latest_audit", matcher.name, answered)
    return number


def questions(matcher: MatcherViews, number: int) -> list[Question]:
    rows = matcher.connection.execute("SELECT * FROM pgmatch._audited_pairs(%s, %s)", [matcher.name, number])
    return [Question(row[0], None if row[1] is None else Pair(*row[1:5]), *row[5:]) for row in rows]


def by_stored_answers(matcher: MatcherViews, number: int) -> Audit:
    """From the answers that were given on the review page."""
    asked = questions(matcher, number)
    return _measure(matcher, number, asked, {q.place: q.same for q in asked if q.same is not None})


def by_given_answers(matcher: MatcherViews, given: Given) -> Audit:
    """From a list of labels, which is recognised as an audit by its pairs."""
    labels = pairs.labels_to_measure_by(matcher, given)
    query = "SELECT pgmatch._audit_with(%s, %s::text[], %s::text[])"
    [(number,)] = matcher.connection.execute(query, [matcher.name, *(labels[id].to_list() for id in pairs.IDS)])
    asked = questions(matcher, number)
    places = {pair: q.place for q in asked if q.pair for pair in (q.pair, q.pair.reversed())}
    answers: dict[int, bool] = {}
    strangers = []
    for *ends, same in labels.select(*Pair._fields, "same").iter_rows():
        if (pair := Pair(*ends)) not in places:
            strangers.append(pair)
        elif answers.setdefault(places[pair], same) != same:
            raise PgmatchError(f"Pair {pair.left_id}, {pair.right_id} is labelled both 1 and 0. Keep one of them.")
    if len(strangers) > sum(question.pair is None for question in asked):
        raise PgmatchError(
            f"These labels are not one audit of {matcher.name}: pair {strangers[0].left_id}, {strangers[0].right_id}"
            f" was not drawn for it. Label the pairs from `pgmatch questions {matcher.name} --audit`,"
            " or measure by other labels with --labels."
        )
    return _measure(matcher, number, asked, answers)


def _measure(matcher: MatcherViews, number: int, asked: list[Question], answers: Mapping[int, bool]) -> Audit:
    query = "SELECT * FROM pgmatch._audit(%s, %s)"
    [(stored, drawn_at, growth)] = matcher.connection.execute(query, [matcher.name, number])
    design, answered = Design(**stored), [question for question in asked if question.place in answers]
    strata = np.array([question.stratum for question in answered], np.int64)
    estimates = estimate(design, strata, np.array([answers[question.place] for question in answered], np.bool_))
    outdated = max(abs(growth), _regrouped_share(design, asked)) > TOLERATED_CHANGE
    return Audit(**vars(estimates), drawn_at=drawn_at, questions=len(asked), outdated=outdated)


def _regrouped_share(design: Design, asked: list[Question]) -> float:
    """The share of the audit's pairs that have since been joined or parted."""
    were_inside = ((q.together, q.stratum < len(design.inside)) for q in asked if q.together is not None)
    return sum(together != was for together, was in were_inside) / max(len(asked), 1)

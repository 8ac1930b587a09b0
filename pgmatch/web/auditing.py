"""The audit on the review page. Its answers are kept apart from the decisions, and only measure."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

import polars as pl

from pgmatch.database.calls import value
from pgmatch.errors import PgmatchError
from pgmatch.jobs import auditing, pairs
from pgmatch.jobs.auditing import Question
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair
from pgmatch.web import cards, decisions, decks
from pgmatch.web.rendering import render
from pgmatch.web.versions import Overtaken


class AuditPairs:
    """The deck of the latest audit."""

    explained = False

    def open_pairs(self, matcher: MatcherViews, held: Collection[Pair], passed: Collection[Pair]) -> list[Pair]:
        unanswered = [q.pair for q in _latest(matcher)[1] if q.pair and q.same is None and q.pair not in passed]
        ordered = dict.fromkeys([*(pair for pair in held if pair in unanswered), *unanswered[: decks.POOL]])
        return [card.pair for card in cards.load(matcher, ordered)]

    def answer(self, matcher: MatcherViews, card: cards.Card, seen: str, same: bool | None) -> dict[str, Any]:
        number, asked = _latest(matcher)
        question = next((question for question in asked if question.pair == card.pair), None)
        if question is None:
            return {"note": "Not counted: somebody has drawn a new audit, which does not have that pair."}
        if question.same is not None:
            said = "same" if question.same else "different"
            return {"note": f"Not counted: {question.answered_by} got there first, and answered “{said}”."}
        at = value(matcher.connection, "_answer_audit", matcher.name, number, question.place, same)
        return {"undo": {"audit": number, "place": question.place, "at": at.isoformat()}}


def undo(matcher: MatcherViews, number: int, place: int, at: datetime) -> None:
    with decisions.revising(matcher):
        answered = [q for q in auditing.questions(matcher, number) if q.place == place and q.same is not None]
        for question in answered:
            if question.answered_at != at:
                raise Overtaken(f"{question.answered_by} has answered that pair since.")
            value(matcher.connection, "_answer_audit", matcher.name, number, place, None)


def progress(matcher: MatcherViews) -> str:
    number = auditing.latest(matcher)
    audit = None if number is None else auditing.by_stored_answers(matcher, number)
    return render("audit.html", audit=audit, count=auditing.USUAL_COUNT)


def train(matcher: MatcherViews) -> None:
    """Give the answers to the matcher as labels, which has it retrain."""
    answered = [(*q.pair, q.same) for q in _latest(matcher)[1] if q.pair and q.same is not None]
    if not answered:
        raise PgmatchError("The audit has no answers to train on.")
    with matcher.connection.transaction():
        pairs.add_labels(matcher, pl.DataFrame(answered, [*Pair._fields, "same"], orient="row"))


def _latest(matcher: MatcherViews) -> tuple[int | None, list[Question]]:
    number = auditing.latest(matcher)
    return number, [] if number is None else auditing.questions(matcher, number)

"""The two decks of questions, unsure pairs and an audit's, and dealing from them to each open page."""

import threading
from collections.abc import Collection
from typing import Any, Protocol
from uuid import UUID

from pgmatch.database.connection import Database
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair
from pgmatch.web import cards, decisions
from pgmatch.web.versions import version_of
from pgmatch.worker import asking

HAND = 8  # cards that a page holds, so that the next one shows at once
POOL = 60  # pairs considered at a time; choosing the unsure ones reads every edge


class Deck(Protocol):
    explained: bool  # whether its cards say what the model thinks

    def open_pairs(self, matcher: MatcherViews, held: Collection[Pair], passed: Collection[Pair]) -> list[Pair]:
        """The next pairs to answer: first those that the page holds, and none that it has passed."""

    def answer(self, matcher: MatcherViews, card: cards.Card, seen: str, same: bool | None) -> dict[str, Any]:
        """Store an answer to the card that was `seen` in that version, and return what takes it back."""


class UnsurePairs:
    explained = True

    def __init__(self, database: Database) -> None:
        self._database, self._choosing = database, threading.Lock()
        self._pool: list[Pair] = []
        self._model: int | None = None

    def open_pairs(self, matcher: MatcherViews, held: Collection[Pair], passed: Collection[Pair]) -> list[Pair]:
        with self._choosing:
            model = matcher.status("model")["model"]
            if model == self._model and len(pairs := self._undecided(matcher, held, passed)) >= POOL // 2:
                return pairs
            asked = asking.questions(self._database, matcher.name, len(passed) + POOL)
            self._pool, self._model = [Pair(*row) for row in asked.select(Pair._fields).rows()], model
            return self._undecided(matcher, held, passed)

    def _undecided(self, matcher: MatcherViews, held: Collection[Pair], passed: Collection[Pair]) -> list[Pair]:
        loaded = cards.load(matcher, [pair for pair in dict.fromkeys([*held, *self._pool]) if pair not in passed])
        return [card.pair for card in loaded if not card.decisions]

    def answer(self, matcher: MatcherViews, card: cards.Card, seen: str, same: bool | None) -> dict[str, Any]:
        if seen != card.version and [decision.same for decision in card.decisions] == [same]:
            return {"note": f"Somebody else got there first, and agrees. {card.decisions[0]}."}
        card.require_decisions(seen)
        return decisions.revise(matcher, {card.pair: same})


def deal(
    database: Database, matcher: MatcherViews, deck: Deck, page: UUID, held: dict[Pair, str], passed: Collection[Pair]
) -> dict[str, Any]:
    """A page's hand: what is still open of the cards that it holds, and then new ones that no other page has.

    A card that the page holds in its present version comes without its HTML.
    """
    by_code = {UUID(version_of(pair)): pair for pair in deck.open_pairs(matcher, held, passed)}
    hand = cards.load(matcher, [by_code[code] for code in claim(matcher, page, by_code)])
    fresh = [card for card in hand if held.get(card.pair) != card.version]
    drawn = {card["pair"]: card for card in cards.drawn(matcher, fresh, database if deck.explained else None)}
    dealt = [drawn.get(card.pair, {"pair": card.pair, "version": card.version}) for card in hand]
    return {"cards": dealt, "with_others": bool(by_code) and not hand}


def claim(matcher: MatcherViews, page: UUID, codes: Collection[UUID]) -> list[UUID]:
    """With no codes, the page gives up what it has."""
    query = "SELECT pgmatch._claim(%s, %s, %s::uuid[], %s)"
    [(given,)] = matcher.connection.execute(query, [matcher.name, page, list(codes), HAND])
    return list(given)

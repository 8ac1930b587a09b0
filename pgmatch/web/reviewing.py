"""What the review page can ask for and do. All that must outlast a request is in the database."""

from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime
from typing import Any
from uuid import UUID

from psycopg import sql

from pgmatch.database.connection import Database
from pgmatch.jobs import auditing as audits
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.jobs.pairs import Pair
from pgmatch.web import auditing, cards, decisions, decks, entities, regrouping
from pgmatch.web.background import Background
from pgmatch.web.rendering import render
from pgmatch.web.versions import Overtaken

ENTITIES, ROWS = 12, 100


class Review:
    def __init__(self, database: Database, name: str) -> None:
        self.database, self.name = database, name
        with self._reading() as matcher:
            matcher.require_result()
            [(may_work,)] = matcher.connection.execute("SELECT pgmatch._begin_review(%s)", [name])
        self.background = Background(database, name) if may_work else None
        self.decks: dict[str, decks.Deck] = {"unsure": decks.UnsurePairs(database), "audit": auditing.AuditPairs()}
        self._wake()

    def questions(self, deck: str, page: UUID, held: dict[Pair, str], passed: Collection[Pair]) -> dict[str, Any]:
        with self._reading() as matcher:
            return decks.deal(self.database, matcher, self.decks[deck], page, held, passed)

    def leave(self, page: UUID) -> None:
        with self._reading() as matcher:
            decks.claim(matcher, page, [])

    def answer(self, deck: str, pair: Pair, seen: str, same: bool | None) -> dict[str, Any]:
        """A refusal comes with the card as it is now, unless one of its rows has gone."""
        with self._writing() as matcher:
            try:
                with decisions.revising(matcher):
                    card = cards.load_one(matcher, pair)
                    card.require_rows(seen)
                    return self.decks[deck].answer(matcher, card, seen, same)
            except Overtaken as refusal:
                explained_by = self.database if self.decks[deck].explained else None
                return {
                    "refused": str(refusal),
                    "cards": cards.drawn(matcher, cards.load(matcher, [pair]), explained_by),
                }

    def take_out(self, ticks: regrouping.Ticks) -> dict[str, Any]:
        with self._writing() as matcher:
            return regrouping.take_out(matcher, ticks)

    def join(self, ticks: regrouping.Ticks) -> dict[str, Any]:
        with self._writing() as matcher:
            return regrouping.join(matcher, ticks)

    def undo(self, step: int) -> None:
        with self._writing() as matcher:
            decisions.undo(matcher, step)

    def retrain(self) -> None:
        with self._writing() as matcher:
            matcher.connection.execute("SELECT pgmatch.retrain(%s)", [self.name])

    def search(self, words: str) -> str:
        with self._reading() as matcher:
            with matcher.snapshot():
                found = (
                    entities.find(matcher, words, ENTITIES, ROWS)
                    if words
                    else entities.weakest(matcher, ENTITIES, ROWS)
                )
                facts = {(r.source, r.id): (r.values, e.id, e.size) for e in found for r in e.rows}
                versions = regrouping.versions(matcher, facts)
            layout = entities.layout(matcher)
        return render("found.html", entities=found, versions=versions, words=words, limit=ENTITIES, **layout)

    def decisions(self, words: str, count: int) -> str:
        with self._reading() as matcher:
            pairs = decisions.latest(matcher, words, count + 1)
            found = [card for card in cards.load(matcher, pairs[:count]) if card.decisions]
            shown = list(zip(found, cards.comparisons(matcher, found), strict=True))
            return render("decisions.html", shown=shown, more=len(pairs) > count, words=words, sources=matcher.sources)

    def audit_progress(self) -> str:
        with self._reading() as matcher:
            return auditing.progress(matcher)

    def draw_audit(self) -> None:
        audits.draw(self.database, self.name, for_page=True)

    def undo_audit_answer(self, number: int, place: int, at: datetime) -> None:
        with self._reading() as matcher:
            auditing.undo(matcher, number, place, at)

    def train_on_audit(self) -> None:
        with self._writing() as matcher:
            auditing.train(matcher)

    def status(self) -> dict[str, Any]:
        query = sql.SQL("""
            SELECT count(*) FILTER (WHERE same), count(*) FILTER (WHERE NOT same),
                   count(*) FILTER (WHERE decided_at > trained_at)
            FROM {}, pgmatch.models WHERE matcher = %s AND active AND origin <> 'merge'
        """)
        with self._reading() as matcher:
            status = matcher.status("state", "step", "pending", "model", "problem", "worker_running")
            counts = matcher.connection.execute(query.format(matcher.view("decisions")), [self.name]).fetchall()[0]
        status |= dict(zip(("same", "different", "unlearnt"), counts, strict=True))
        if self.background and status["pending"] and status["state"] not in ("paused", "failed"):
            status |= {"worker_running": True, "problem": self.background.problem}
            self._wake()
        return status

    def _reading(self) -> AbstractContextManager[MatcherViews]:
        return opened(self.database, self.name)

    @contextmanager
    def _writing(self) -> Iterator[MatcherViews]:
        """What the block stores is applied in the background."""
        with self._reading() as matcher:
            yield matcher
        self._wake()

    def _wake(self) -> None:
        if self.background:
            self.background.wake()

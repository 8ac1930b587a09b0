"""One sitting of review: the questions to ask, the answers given, and how to take them back."""

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from psycopg import sql

from pgmatch.database.connection import Database
from pgmatch.errors import PgmatchError
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.web import entities
from pgmatch.web.background import Background
from pgmatch.web.rendering import render
from pgmatch.worker import asking

BATCH = 20  # questions sent to the page at a time
POOL = 60  # questions chosen at a time, since choosing reads every edge
ENTITIES, ROWS = 12, 100


class Pair(NamedTuple):
    left_source: str
    left_id: str
    right_source: str
    right_id: str


Answers = dict[Pair, bool | None]


class Review:
    def __init__(self, database: Database, name: str) -> None:
        self.database, self.name = database, name
        with opened(database, name) as matcher:
            matcher.require_result()
            [(may_work,)] = matcher.connection.execute("SELECT pgmatch._begin_review(%s)", [name])
        self.background = Background(database, name) if may_work else None
        self._replaced: dict[int, Answers] = {}  # by each step, for undo
        self._scores: dict[Pair, float] = {}
        self._pool: list[Pair] = []
        self._pool_model: int | None = None
        self._choosing, self._deciding = threading.Lock(), threading.Lock()
        self._wake()

    def questions(self, held: set[Pair]) -> list[dict[str, Any]]:
        """The most useful pairs, other than those that the page holds, has skipped or is saving."""
        with self._choosing, opened(self.database, self.name) as matcher:
            model, decided = matcher.status("model")["model"], _decisions(matcher)
            if model != self._pool_model or len(set(self._pool) - held - decided.keys()) < BATCH:
                asked = asking.questions(self.database, self.name, len(held) + POOL)
                chosen = {Pair(*pair): score for *pair, score in asked.select(*Pair._fields, "score").rows()}
                self._scores |= chosen
                self._pool, self._pool_model = list(chosen), model
            return self._cards(matcher, [pair for pair in self._pool if pair not in held and pair not in decided])[
                :BATCH
            ]

    def answer(self, pair: Pair, same: bool) -> int:
        """Returns the number by which `undo` knows this step."""
        with opened(self.database, self.name) as matcher:
            return self._decide(matcher, {pair: same})

    def take_out(self, rows: Sequence[tuple[str, str]]) -> int:
        """Make these rows an entity of their own: tied to the first, which differs from each row that stays."""
        query = sql.SQL("""
            SELECT source, id FROM {0} WHERE entity_id = (SELECT entity_id FROM {0} WHERE source = %s AND id = %s)
        """)
        with opened(self.database, self.name) as matcher:
            members = set(matcher.connection.execute(query.format(matcher.view("members")), rows[0]))
            if not set(rows) < members:
                raise PgmatchError("Choose some rows of one entity, but not all. It may have changed: search again.")
            answers: Answers = {Pair(*rows[0], *row): row in rows for row in members - {rows[0]}}
            for pair, same in _decisions(matcher).items():
                if same and pair[:2] in rows[1:] and pair[2:] not in rows and pair[2:] in members:
                    answers[pair] = None
            return self._decide(matcher, answers)

    def undo(self, step: int) -> None:
        with self._deciding, opened(self.database, self.name) as matcher:
            if step not in self._replaced:
                raise PgmatchError("There is nothing to undo.")
            _store(matcher, self._replaced[step], _decisions(matcher))
        self._wake()

    def retrain(self) -> None:
        with self.database.connect() as connection:
            connection.execute("SELECT pgmatch.retrain(%s)", [self.name])
        self._wake()

    def search(self, words: str) -> str:
        with opened(self.database, self.name) as matcher:
            found = (
                entities.find(matcher, words, ENTITIES, ROWS) if words else entities.weakest(matcher, ENTITIES, ROWS)
            )
            return render("found.html", entities=found, words=words, limit=ENTITIES, **entities.layout(matcher))

    def status(self) -> dict[str, Any]:
        query = sql.SQL("""
            SELECT count(*) FILTER (WHERE same), count(*) FILTER (WHERE NOT same),
                   count(*) FILTER (WHERE decided_at > trained_at)
            FROM {}, pgmatch.models WHERE matcher = %s AND active
        """)
        with opened(self.database, self.name) as matcher:
            status = matcher.status("state", "step", "pending", "model", "problem", "worker_running")
            counts = matcher.connection.execute(query.format(matcher.view("decisions")), [self.name]).fetchall()[0]
        status |= dict(zip(("same", "different", "unlearnt"), counts, strict=True))
        if self.background and status["pending"] and status["state"] not in ("paused", "failed"):
            status |= {"worker_running": True, "problem": self.background.problem}
            self._wake()
        return status

    def _wake(self) -> None:
        if self.background:
            self.background.wake()

    def _cards(self, matcher: MatcherViews, pairs: Sequence[Pair]) -> list[dict[str, Any]]:
        """A pair whose row has been deleted is left out."""
        values = matcher.records([end for pair in pairs for end in (pair[:2], pair[2:])])
        layout, cards = entities.layout(matcher), []
        for pair in pairs:
            left, right = values.get(pair[:2]), values.get(pair[2:])
            if left and right:
                html = render("pair.html", pair=pair, left=left, right=right, score=self._scores.get(pair), **layout)
                cards.append({"pair": pair, "html": html})
        return cards

    def _decide(self, matcher: MatcherViews, answers: Answers) -> int:
        with self._deciding:
            earlier = _decisions(matcher)
            _store(matcher, answers, earlier)
            step = len(self._replaced) + 1
            self._replaced[step] = {pair: earlier.get(pair) for pair in answers}
        self._wake()
        return step


def _decisions(matcher: MatcherViews) -> Answers:
    """Under both orders of each pair. A label that does not bind gives None."""
    query = sql.SQL("""
        SELECT left_source, left_id, right_source, right_id, CASE WHEN binding THEN same END FROM {} ORDER BY binding
    """)
    rows = matcher.connection.execute(query.format(matcher.view("decisions")))
    return {Pair(*ends): row[4] for row in rows for ends in (row[:4], row[2:4] + row[:2])}


def _store(matcher: MatcherViews, answers: Answers, stored: Answers) -> None:
    """All or none. What they replace is withdrawn first, since it could contradict one of them on the way."""
    query = "SELECT pgmatch.decide(%s, %s, %s, %s, %s, %s)"
    calls: Iterable[tuple[Pair, bool | None]] = [
        *((pair, None) for pair in answers if pair in stored),
        *((pair, same) for pair, same in answers.items() if same is not None),
    ]
    with matcher.connection.transaction(), matcher.connection.cursor() as cursor:
        cursor.executemany(
            query, [(matcher.name, p.left_id, p.right_id, same, p.left_source, p.right_source) for p, same in calls]
        )

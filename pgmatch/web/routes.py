"""The review page's requests: what each must hold, and what it calls.

An action that was stored answers with `undo`, to be sent back to take it back. One that was overtaken by somebody
else's answers with `refused`.
"""

from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar
from uuid import UUID

from flask import Blueprint, abort, request

from pgmatch.jobs.pairs import Pair
from pgmatch.web.regrouping import Ticks
from pgmatch.web.reviewing import Review

Reply = dict[str, Any]
Parsed = TypeVar("Parsed")


def routes(review: Review) -> Blueprint:
    app = Blueprint("actions", __name__)

    def deck() -> str:
        name: str = _given("deck", str)
        return name if name in review.decks else abort(400, "There is no such deck.")

    @app.get("/status")
    def status() -> Reply:
        return review.status()

    @app.post("/questions")
    def questions() -> Reply:
        held = {Pair(*ends): version for *ends, version in _lists("held", 5)}
        return review.questions(deck(), _parsed("page", UUID), held, {Pair(*ends) for ends in _lists("passed", 4)})

    @app.post("/leave")
    def leave() -> Reply:
        review.leave(_parsed("page", UUID))
        return {}

    @app.post("/answer")
    def answer() -> Reply:
        pair = Pair(*_texts(_given("pair", list), 4))
        return review.answer(deck(), pair, _given("version", str), _given("same", bool))

    @app.post("/withdraw")
    def withdraw() -> Reply:
        return review.answer("unsure", Pair(*_texts(_given("pair", list), 4)), _given("version", str), None)

    @app.post("/take-out")
    def take_out() -> Reply:
        return review.take_out(_ticks())

    @app.post("/join")
    def join() -> Reply:
        return review.join(_ticks())

    @app.post("/undo")
    def undo() -> Reply:
        if isinstance(request.json, dict) and "audit" in request.json:
            review.undo_audit_answer(_given("audit", int), _given("place", int), _parsed("at", datetime.fromisoformat))
        else:
            review.undo(_given("step", int))
        return {}

    @app.post("/retrain")
    def retrain() -> Reply:
        review.retrain()
        return {}

    @app.post("/entities")
    def entities() -> Reply:
        return {"html": review.search(_given("words", str).strip())}

    @app.post("/decisions")
    def decisions() -> Reply:
        return {"html": review.decisions(_given("words", str).strip(), _given("count", int))}

    @app.get("/audit")
    def audit() -> Reply:
        return {"html": review.audit_progress()}

    @app.post("/draw-audit")
    def draw_audit() -> Reply:
        review.draw_audit()
        return {}

    @app.post("/train-on-audit")
    def train_on_audit() -> Reply:
        review.train_on_audit()
        return {}

    return app


def _given(name: str, kind: type) -> Any:
    value = request.json.get(name) if isinstance(request.json, dict) else None
    return value if isinstance(value, kind) else abort(400, f"The request lacks {name}.")


def _parsed(name: str, parse: Callable[[str], Parsed]) -> Parsed:
    try:
        return parse(_given(name, str))
    except ValueError:
        abort(400, f"The request's {name} is malformed.")


def _texts(value: object, count: int) -> list[str]:
    if isinstance(value, list) and [type(text) for text in value] == [str] * count:
        return value
    abort(400, f"Expected a list of {count} texts.")


def _lists(name: str, length: int) -> list[list[str]]:
    return [_texts(texts, length) for texts in _given(name, list)]


def _ticks() -> Ticks:
    return {(source, id): version for source, id, version in _lists("rows", 3)} or abort(400, "Tick a row.")

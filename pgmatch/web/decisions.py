"""Reading decisions, and changing them in steps that can be undone."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from pgmatch.database.calls import value
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair
from pgmatch.web.versions import Overtaken

CONTRADICTION = "23M02"

RowId = tuple[str, str]  # a source and an id
Answers = dict[Pair, bool | None]  # None withdraws


class Decision(NamedTuple):
    pair: Pair
    same: bool
    origin: str
    binding: bool
    by: str
    at: datetime

    def __str__(self) -> str:
        said = f"“{'same' if self.same else 'different'}” by {self.by}, {self.at:%Y-%m-%d %H:%M} UTC"
        return {"label": "Labelled", "merge": "Merged as"}.get(self.origin, "Decided") + f" {said}"


def _read(matcher: MatcherViews, rest: str, *parameters: object) -> list[Decision]:
    query = sql.SQL(
        "SELECT left_source, left_id, right_source, right_id, same, origin, binding, decided_by, decided_at FROM {} {}"
    )
    rows = matcher.connection.execute(query.format(matcher.view("decisions"), sql.SQL(rest)), parameters)
    return [
        Decision(Pair(*ends), same, origin, binding, by, at.astimezone(UTC))
        for *ends, same, origin, binding, by, at in rows
    ]


def about(matcher: MatcherViews, rows: Collection[RowId]) -> list[Decision]:
    """The decisions and labels in which one of these rows stands, oldest first."""
    ids, wanted = [id for _, id in rows], set(rows)
    rest = "WHERE left_id = ANY (%s::text[]) OR right_id = ANY (%s::text[]) ORDER BY decided_at, 1, 2, 3, 4, 5"
    return [decision for decision in _read(matcher, rest, ids, ids) if wanted.intersection(decision.pair.rows())]


def of_pairs(matcher: MatcherViews, pairs: Collection[Pair]) -> dict[Pair, list[Decision]]:
    """A pair has more than one only if its labels contradict each other."""
    found: dict[Pair, list[Decision]] = {pair: [] for pair in pairs}
    for decision in about(matcher, [pair.rows()[0] for pair in pairs]):
        for pair in {decision.pair, decision.pair.reversed()} & found.keys():
            found[pair].append(decision)
    return found


def latest(matcher: MatcherViews, words: str, count: int) -> list[Pair]:
    """The pairs last decided. `words` keeps those in which one of them, or all of it, is an id or the author."""
    rest = """WHERE %s = '' OR ARRAY[left_id, right_id, decided_by] && %s::text[]
              ORDER BY decided_at DESC, 1, 2, 3, 4 LIMIT %s"""
    found = _read(matcher, rest, words, [words, *words.replace(",", " ").split()], count)
    return list(dict.fromkeys(decision.pair for decision in found))


@contextmanager
def revising(matcher: MatcherViews) -> Iterator[None]:
    """Nobody else decides during the block, and its changes are stored all or none."""
    try:
        with matcher.connection.transaction():
            matcher.connection.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
            value(matcher.connection, "_begin_revision", matcher.name)
            yield
    except psycopg.Error as error:
        if error.sqlstate != CONTRADICTION:
            raise
        message = error.diag.message_primary or ""
        raise Overtaken(f"{message[:1].upper()}{message[1:]}. Change or withdraw one under Decisions.") from error


def revise(matcher: MatcherViews, answers: Answers) -> dict[str, Any]:
    """Store the answers as one step. Returns what `undo` needs, and how many earlier answers they overturned."""
    earlier = of_pairs(matcher, answers)
    overturned = sum(decision.same != answers[pair] for pair in answers for decision in earlier[pair])
    step = value(matcher.connection, "_revise", matcher.name, Jsonb([[*pair, same] for pair, same in answers.items()]))
    return {"undo": {"step": step}, "overturned": overturned}


def undo(matcher: MatcherViews, step: int) -> None:
    with revising(matcher):
        if obstacle := value(matcher.connection, "_undo_revision", matcher.name, step):
            raise Overtaken(f"{obstacle}.")

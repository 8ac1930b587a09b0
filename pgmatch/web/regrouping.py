"""Taking rows out of an entity, and joining entities, from the rows that a person has ticked."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from psycopg import sql

from pgmatch.errors import PgmatchError
from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair
from pgmatch.web import decisions
from pgmatch.web.decisions import Answers, RowId
from pgmatch.web.versions import Overtaken, version_of

Ticks = Mapping[RowId, str]  # each ticked row, with the version in which it was seen


def versions(matcher: MatcherViews, rows: Mapping[RowId, object]) -> dict[RowId, str]:
    """`rows` has each row's values, its entity's id and that entity's size. Its decisions count too."""
    decided = defaultdict(list)
    for decision in decisions.about(matcher, rows):
        for row in decision.pair.rows():
            decided[row].append(decision)
    return {row: version_of(facts, decided[row]) for row, facts in rows.items()}


def take_out(matcher: MatcherViews, ticks: Ticks) -> dict[str, Any]:
    """Make these rows an entity of their own: tied to the first, which differs from each row that stays."""
    with decisions.revising(matcher):
        members, *others = _entities_of(matcher, ticks)
        if others or members == ticks.keys():
            raise PgmatchError("Tick some rows of one entity, but not all.")
        first = next(iter(ticks))
        answers: Answers = {Pair(*first, *row): row in ticks for row in sorted(members - {first})}
        for decision in decisions.about(matcher, ticks):
            ends = set(decision.pair.rows())
            if decision.same and first not in ends and ends <= members and not ends <= ticks.keys():
                answers[decision.pair] = None
        return decisions.revise(matcher, answers)


def join(matcher: MatcherViews, ticks: Ticks) -> dict[str, Any]:
    """Make the entities of these rows one: the rows are tied to the first, and what kept them apart is withdrawn.

    Across sources all their rows are tied, since a rule such as one-to-one would otherwise cast out the unticked ones.
    """
    with decisions.revising(matcher):
        entities = _entities_of(matcher, ticks)
        if len(entities) < 2:
            raise PgmatchError("Tick a row in each of two or more entities.")
        first, members = next(iter(ticks)), set().union(*entities)
        tied = members if len(matcher.sources) > 1 else set(ticks)
        answers: Answers = {Pair(*first, *row): True for row in sorted(tied - {first})}
        for decision in decisions.about(matcher, members):
            pair = decision.pair
            if not decision.same and set(pair.rows()) <= members and not {pair, pair.reversed()} & answers.keys():
                answers[pair] = None
        return decisions.revise(matcher, answers)


def _entities_of(matcher: MatcherViews, ticks: Ticks) -> list[set[RowId]]:
    """All the rows of each entity with a ticked row, provided that every such row is still as it was seen."""
    entities, records = _members(matcher, ticks), matcher.records(list(ticks))
    facts = {
        row: (records[row], entity, len(members))
        for entity, members in entities.items()
        for row in members & records.keys()
    }
    now = versions(matcher, facts)
    if changed := [id for (source, id), seen in ticks.items() if now.get((source, id)) != seen]:
        raise Overtaken(f"Row {changed[0]}, its entity or a decision about it has changed. Look at it again.")
    return list(entities.values())


def _members(matcher: MatcherViews, rows: Collection[RowId]) -> dict[int, set[RowId]]:
    query = sql.SQL("""
        SELECT entity_id, source, id FROM {0}
        WHERE entity_id = ANY (ARRAY(SELECT entity_id FROM {0} WHERE id = ANY (%s)))
    """).format(matcher.view("members"))
    entities = defaultdict(set)
    for entity, source, id in matcher.connection.execute(query, [[id for _, id in rows]]):
        entities[entity].add((source, id))
    return {entity: members for entity, members in entities.items() if not members.isdisjoint(rows)}

"""Entities with their rows, as the review page and the report show them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from pgmatch.jobs.matcher import MatcherViews
from pgmatch.jobs.pairs import Pair


class Join(NamedTuple):
    """An accepted edge."""

    pair: Pair
    score: float


@dataclass(frozen=True)
class Row:
    source: str
    id: str
    score: float | None
    values: dict[str, str | None]


@dataclass(frozen=True)
class Entity:
    """`rows` may be fewer than `size`. `weakest` is the weakest edge that holds it together."""

    id: int
    size: int
    rows: list[Row]
    weakest: Join | None

    def usual(self, field: str) -> str | None:
        """The commonest value, against which the others are highlighted."""
        values = Counter(value for row in self.rows if (value := row.values.get(field)))
        return values.most_common(1)[0][0] if values else None


def layout(matcher: MatcherViews) -> dict[str, object]:
    """What templates need to lay out rows."""
    return {"fields": list(matcher.kinds()), "several_sources": len(matcher.sources) > 1}


def weakest(matcher: MatcherViews, count: int, rows: int) -> list[Entity]:
    """Both ends of each entity's weakest join are among its rows."""
    query = "SELECT * FROM pgmatch._weakest_joins(%s, %s)"
    found = matcher.connection.execute(query, [matcher.name, count]).fetchall()
    joins: dict[int, Join | None] = {entity: Join(Pair(*ends), score) for entity, score, _, *ends in found}
    return load(matcher, joins, rows, [record for _, _, records, *_ in found for record in records])


def find(matcher: MatcherViews, words: str, count: int, rows: int) -> list[Entity]:
    query = "SELECT * FROM pgmatch._find_entities(%s, %s, %s)"
    hits: dict[int, list[int]] = dict(matcher.connection.execute(query, [matcher.name, words, count]).fetchall())
    return load(matcher, dict.fromkeys(hits), rows, [record for records in hits.values() for record in records])


def load(matcher: MatcherViews, joins: dict[int, Join | None], rows: int, first: Sequence[int] = ()) -> list[Entity]:
    """The entities that `joins` names, in order, with up to `rows` rows each, among them the records in `first`."""
    query = "SELECT * FROM pgmatch._entity_rows(%s, %s::bigint[], %s::bigint[], %s)"
    members = matcher.connection.execute(query, [matcher.name, list(joins), list(first), rows]).fetchall()
    values = matcher.records([(source, id) for _, _, source, id, _ in members])
    entities = []
    for (entity, size), group in groupby(members, key=lambda member: member[:2]):
        present = [
            Row(source, id, score, values[source, id]) for *_, source, id, score in group if (source, id) in values
        ]
        entities.append(Entity(entity, size, present, joins[entity]))
    return entities

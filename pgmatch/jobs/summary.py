"""What a finished job tells its user."""

from dataclasses import dataclass
from typing import Any

from psycopg import sql

from pgmatch.jobs.matcher import MatcherViews

EXAMPLES = 3
LARGEST_EXAMPLE = 4


@dataclass(frozen=True)
class Summary:
    name: str
    records: int
    entities: int
    unsure_pairs: int
    model_unsure: bool
    may_have_wrong_merges: bool
    may_have_missed_matches: bool
    entity_type: str | None  # what the model took an entity to be, such as "person"; None for a method without one
    named_by: list[str]  # the fields that name an entity
    ignored: list[str]  # the fields in which one entity's rows agree only by chance
    kinds: dict[str, str]  # of each field
    styles: dict[str, str]  # how a column's dates or numbers were read
    channels: list[str]
    variants_differ_in: list[str]  # the fields that keep rows of one name apart
    examples: list[list[tuple[str, str, dict[str, str | None]]]]  # a few entities, as (source, id, values)
    contradictions: list[tuple[str, str]]  # labelled pairs that only train, because other labels deny them


def summarise(matcher: MatcherViews) -> Summary:
    status = matcher.status("records", "entities", "unsure_pairs", "model_unsure", "plan")
    fields = matcher.fields()
    query = "SELECT summary FROM pgmatch.models WHERE matcher = %s AND active"
    [(model,)] = matcher.connection.execute(query, [matcher.name]).fetchall() or [({},)]
    return Summary(
        name=matcher.name,
        records=status["records"],
        entities=status["entities"],
        unsure_pairs=status["unsure_pairs"] or 0,
        model_unsure=bool(status["model_unsure"]),
        may_have_wrong_merges=model.get("may_have_wrong_merges", False),
        may_have_missed_matches=model.get("may_have_missed_matches", False),
        entity_type=model.get("entity_type"),
        named_by=model.get("named_by", []),
        ignored=model.get("ignored", []),
        kinds={field["field"]: field["kind"] for field in fields},
        styles={field["field"]: field["style"] for field in reversed(fields) if field["style"]},
        channels=(status["plan"] or {}).get("channels", []),
        variants_differ_in=model.get("variants_differ_in", []),
        examples=_examples(matcher),
        contradictions=sorted(matcher.decided(contradicted_only=True)),
    )


def _examples(matcher: MatcherViews) -> list[list[tuple[str, str, Any]]]:
    """Small entities whose rows differ come first, since they show what matching did."""
    query = sql.SQL("""
        SELECT array_agg(m.source ORDER BY m.source, m.id), array_agg(m.id ORDER BY m.source, m.id)
        FROM {0} m WHERE entity_id IN (SELECT entity_id FROM {0} WHERE entity_size BETWEEN 2 AND {1} LIMIT {2})
        GROUP BY entity_id ORDER BY entity_id
    """).format(matcher.view("members"), LARGEST_EXAMPLE, 6 * EXAMPLES)
    groups = [list(zip(*group, strict=True)) for group in matcher.connection.execute(query)]
    values = matcher.records([key for group in groups for key in group])
    examples = [[(source, id, values.get((source, id), {})) for source, id in group] for group in groups]
    return sorted(examples, key=lambda group: all(member[2] == group[0][2] for member in group))[:EXAMPLES]

"""Merging the rows of many entities, each in a transaction of its own, and undoing merges."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import psycopg
from psycopg import sql
from psycopg.types.json import Jsonb

from pgmatch.database.connection import Database, Target
from pgmatch.database.session import own_transaction
from pgmatch.errors import PgmatchError
from pgmatch.jobs import session
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.worker import Progress

ALREADY_MERGED = "55M01"
# Faults of the connection, of rights and of options, which the next entity would meet too.
STOPS_ALL = ("08", "0A", "22007", "22023", "22P02", "25", "3F", "42", "53", "57")
# Shorter than PostgreSQL's deadlock_timeout, so that it is the merge that gives way, and not an application's write.
LOCK_TIMEOUT = "500ms"

Outcome = Literal["merged", "doubtful", "refused", "already merged"]


class Entity(NamedTuple):
    """What became of one entity. In a dry run `merged` means that it would be, and there is no `merge_id`."""

    entity_id: int
    ids: list[str]
    outcome: Outcome
    survivor_id: str | None = None
    merge_id: int | None = None
    reason: str | None = None


@dataclass
class Merges:
    dry_run: bool
    entities: list[Entity] = field(default_factory=list)
    changes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by table and action

    def having(self, outcome: Outcome) -> list[Entity]:
        return [entity for entity in self.entities if entity.outcome == outcome]


def merge(
    name: str,
    *,
    dry_run: bool = True,
    entities: Collection[int] | None = None,
    include_doubtful: bool = False,
    source: str | None = None,
    delete: bool = False,
    soft_delete: Mapping[str, Any] | None = None,
    copy_golden: bool = False,
    leave: Sequence[str] | None = None,
    references: Mapping[str, str | Sequence[str]] | None = None,
    database: Target = None,
    progress: Progress | None = None,
) -> Merges:
    """Call pgmatch.merge for every entity with duplicates, or for these. A dry run rolls each merge back."""
    options: dict[str, object] = {"source": source, "delete": delete, "soft_delete": soft_delete}
    options |= {"copy_golden": copy_golden, "leave": leave, "references": references}
    database = Database(database)
    merges = Merges(dry_run)
    with opened(database, name) as matcher:
        session.finish(database, name, progress)
        matcher.require_result()
        candidates = _candidates(matcher, source, entities)
        for done, (entity_id, ids, doubt) in enumerate(candidates):
            if progress:
                progress(name, "trying merges" if dry_run else "merging", done, len(candidates))
            if doubt and not include_doubtful:
                merges.entities.append(Entity(entity_id, ids, "doubtful", reason=doubt))
            else:
                merges.entities.append(_try_to_merge(matcher, entity_id, ids, options, merges))
        if not dry_run:
            session.finish(database, name, progress)
    return merges


def unmerge(
    name: str, merge_ids: Collection[int], *, database: Target = None, progress: Progress | None = None
) -> dict[int, dict[str, Any]]:
    """Undo these merges, the latest first, in one transaction. Gives pgmatch.unmerge's result for each."""
    database = Database(database)
    with opened(database, name) as matcher:
        with own_transaction(matcher.connection):
            results = {
                merge_id: matcher.connection.execute("SELECT pgmatch.unmerge(%s, %s)", [name, merge_id]).fetchall()[0][
                    0
                ]
                for merge_id in sorted(set(merge_ids), reverse=True)
            }
        session.finish(database, name, progress)
    return results


def _candidates(
    matcher: MatcherViews, source: str | None, entities: Collection[int] | None
) -> list[tuple[int, list[str], str | None]]:
    with own_transaction(matcher.connection):
        query = "SELECT entity_id, ids, doubt FROM pgmatch.merge_candidates(%s, %s)"
        candidates = matcher.connection.execute(query, [matcher.name, source]).fetchall()
    if entities is None:
        return candidates
    wanted = set(entities)
    if unknown := wanted - {entity_id for entity_id, _, _ in candidates}:
        raise PgmatchError(
            f"Matcher {matcher.name} has no entity {min(unknown)} with duplicates. It may have changed: look its id up"
            f" again in pgmatch.{matcher.name}_members. Nothing was merged."
        )
    return [candidate for candidate in candidates if candidate[0] in wanted]


def _try_to_merge(
    matcher: MatcherViews, entity_id: int, ids: list[str], options: Mapping[str, object], merges: Merges
) -> Entity:
    connection = matcher.connection
    try:
        with connection.transaction(force_rollback=merges.dry_run):
            connection.execute(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'")
            call = "SELECT pgmatch.merge(%s, %s, options => %s)"
            [(merge_id,)] = connection.execute(call, [matcher.name, entity_id, Jsonb(options)])
            connection.execute("SET CONSTRAINTS ALL IMMEDIATE")  # so that a dry run meets the deferred ones too
            listed = sql.SQL("SELECT min(survivor_id) FROM {} WHERE merge_id = %s").format(matcher.view("merges"))
            [(survivor_id,)] = connection.execute(listed, [merge_id])
            _refuse_newcomers(matcher, entity_id, ids, options["source"])
            logged = "SELECT relation, action, count(*) FROM pgmatch.merge_log(%s, %s) GROUP BY 1, 2"
            changes = connection.execute(logged, [matcher.name, merge_id]).fetchall()
    except PgmatchError as error:
        return Entity(entity_id, ids, "refused", reason=str(error))
    except psycopg.Error as error:
        if error.sqlstate == ALREADY_MERGED:
            return Entity(entity_id, ids, "already merged")
        if error.sqlstate is None or error.sqlstate.startswith(STOPS_ALL):
            raise
        return Entity(entity_id, ids, "refused", reason=error.diag.message_primary)
    merges.changes.update({(relation, action): count for relation, action, count in changes})
    return Entity(entity_id, ids, "merged", survivor_id, None if merges.dry_run else merge_id)


def _refuse_newcomers(matcher: MatcherViews, entity_id: int, ids: list[str], source: object) -> None:
    """A row that has joined the entity since it was listed may be a doubtful one."""
    query = sql.SQL("SELECT count(*) FROM {} WHERE entity_id = %s AND source = %s AND id <> ALL (%s)")
    arguments = [entity_id, source or matcher.sources[0].name, ids]
    if matcher.connection.execute(query.format(matcher.view("members")), arguments).fetchone() != (0,):
        raise PgmatchError(f"entity {entity_id} has gained a row since it was listed")

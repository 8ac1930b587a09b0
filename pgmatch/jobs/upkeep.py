"""Looking after an installation and its matchers."""

from typing import Any

from psycopg.rows import dict_row
from psycopg.types.json import Jsonb

from pgmatch.database import install as installing
from pgmatch.database.connection import Database, Target
from pgmatch.errors import PgmatchError
from pgmatch.jobs import session
from pgmatch.jobs.matcher import MatcherViews, opened
from pgmatch.jobs.summary import Summary, summarise
from pgmatch.worker import Progress


def install(database: Target = None, *, allow_publication: bool = False) -> None:
    """Install pgmatch's schema, or upgrade or repair it. `allow_publication` goes on under FOR ALL TABLES."""
    installing.install(Database(database), allow_publication)


def uninstall(database: Target = None) -> bool:
    """Remove every matcher and pgmatch itself. False if it was not installed."""
    return installing.uninstall(Database(database))


def status(name: str | None = None, *, database: Target = None) -> list[dict[str, Any]]:
    """The rows of pgmatch.status. One that is asked for by name also has its `sources` and `fields`."""
    with session.connect(Database(database)) as connection:
        if name is None:
            cursor = connection.cursor(row_factory=dict_row)
            return cursor.execute("SELECT * FROM pgmatch.status ORDER BY name").fetchall()
        matcher = MatcherViews(connection, name)
        return [
            matcher.status() | {"sources": {s.name: s.relation for s in matcher.sources}, "fields": matcher.fields()}
        ]


def drop(name: str, *, database: Target = None) -> None:
    """Remove the matcher, and its copy of any file."""
    with opened(Database(database), name) as matcher:
        matcher.connection.execute("SELECT pgmatch.drop_matcher(%s)", [name])


def reconcile(name: str, *, database: Target = None, progress: Progress | None = None) -> Summary:
    """Catch up with changes that fired no trigger."""
    return _ask(Database(database), name, progress, "SELECT pgmatch.reconcile(%s)")


def set_threshold(name: str, threshold: float, *, database: Target = None, progress: Progress | None = None) -> Summary:
    """Form the entities again from the stored scores."""
    options = Jsonb({"threshold": threshold})
    return _ask(Database(database), name, progress, "SELECT pgmatch.set_options(%s, %s)", options)


def models(name: str, *, database: Target = None) -> list[dict[str, Any]]:
    """The matcher's rows of pgmatch.models, oldest first."""
    with opened(Database(database), name) as matcher:
        cursor = matcher.connection.cursor(row_factory=dict_row)
        return cursor.execute("SELECT * FROM pgmatch.models WHERE matcher = %s ORDER BY version", [name]).fetchall()


def rollback(
    name: str, version: int | None = None, *, database: Target = None, progress: Progress | None = None
) -> Summary:
    """Score everything with an earlier model: by default the one before the active one."""
    database = Database(database)
    if version is None:
        listed = models(name, database=database)
        active = next((model["version"] for model in listed if model["active"]), 0)
        if (version := max((m["version"] for m in listed if m["version"] < active), default=None)) is None:
            raise PgmatchError(f"Matcher {name} has no earlier model. `pgmatch models {name}` lists them.")
    return _ask(database, name, progress, "SELECT pgmatch.use_model(%s, %s::integer)", version)


def _ask(database: Database, name: str, progress: Progress | None, call: str, *arguments: object) -> Summary:
    with opened(database, name) as matcher:
        matcher.connection.execute(call, [name, *arguments])
        session.finish(database, name, progress)
        return summarise(MatcherViews(matcher.connection, name))

"""Taking an upgrade's locks before it changes anything, so that it deadlocks with nobody."""

import time

import psycopg

from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError

# Seconds to get them all. The first tries give up before PostgreSQL looks for a deadlock, which it does after one
# second, and might end somebody else's transaction. The last ones are for a database of long transactions.
TRIES = [0.7] * 10 + [5, 20]
PAUSE = 0.5

# LOCK TABLE on a view would lock its tables too, and with them the queue that users' writes add to.
LOCK_ALL = r"""
    DO $$
    DECLARE
        statement text;
    BEGIN
        FOR statement IN
            SELECT CASE relkind WHEN 'v' THEN format('ALTER VIEW %s OWNER TO %s', oid::regclass, relowner::regrole)
                                ELSE format('LOCK TABLE %s', oid::regclass) END
            FROM pg_class
            WHERE relnamespace::regnamespace::text ~ '^pgmatch(_m\d+(_b\d+)?)?$' AND pg_has_role(relowner, 'USAGE')
              AND (relkind = 'v' OR relkind = 'r' AND {tables} AND relname::text <> ALL ('{spared}'))
            ORDER BY relkind DESC, oid
        LOOP
            EXECUTE statement;
        END LOOP;
    END $$
"""


def lock_for_upgrade(connection: Connection, revision: str, with_tables: bool) -> None:
    """Lock pgmatch's views, and its tables if revisions are to come. A failed try holds nothing while it pauses."""
    # A write that cannot be queued is noted in these two. Revision 0004 changes one, and a rebuild follows it.
    spared = "{alembic_version, _request, _fallback}" if revision >= "0004" else "{alembic_version}"
    for seconds in TRIES:
        try:
            with connection.transaction():
                connection.execute(f"SET LOCAL statement_timeout = '{seconds}s'")
                connection.execute(LOCK_ALL.format(tables=with_tables, spared=spared))
                connection.execute("SET LOCAL statement_timeout = 0")
            return
        except (psycopg.errors.QueryCanceled, psycopg.errors.DeadlockDetected, psycopg.errors.LockNotAvailable):
            time.sleep(PAUSE)
    raise PgmatchError(
        "Nothing was changed, because a long transaction is using pgmatch's views or tables: perhaps a report, a"
        " bulk load or pg_dump. Install again when it has ended."
    )

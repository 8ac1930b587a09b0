"""Indexes by which the entities view finds a row that is only in the queue."""

from alembic import op

from pgmatch.database import templates

revision = "0015"
down_revision = "0014"

# Every queue has both, since adding one later would stall the writers. No key may make an expression raise an error.
# pgmatch._typed_queue_key has the same expressions.
MATCHER_TABLES = """
CREATE INDEX ON @queue ((CASE WHEN key !~ '^-?[0-9]+$' THEN NULL
    WHEN length(key) < 19 OR key::numeric BETWEEN -9223372036854775808 AND 9223372036854775807 THEN key::bigint END))
WHERE octet_length(key) <= 20;

CREATE INDEX ON @queue ((CASE WHEN key ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' THEN key::uuid END))
WHERE octet_length(key) = 36;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "matcher", MATCHER_TABLES)

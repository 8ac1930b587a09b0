"""The queue's index of row keys becomes partial, so that a plan made on an empty queue is still a good one."""

from alembic import op

from pgmatch.database import templates

revision = "0022"
down_revision = "0021"

# Only a query that tests the key can now use the index, and pgmatch._through_index can hold a view to it.
# No key is ever null, but the planner would drop the test if a constraint told it so.
MATCHER_TABLES = """
ALTER TABLE @queue ALTER key DROP NOT NULL;
DROP INDEX @queue_key_source_id_idx;
CREATE INDEX ON @queue (key, source, id) WHERE key IS NOT NULL;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "matcher", MATCHER_TABLES)

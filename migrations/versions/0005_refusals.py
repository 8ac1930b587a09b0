"""Why linkage refused a pair."""

from alembic import op

from pgmatch.database import templates

revision = "0005"
down_revision = "0004"

EDGES = """
ALTER TABLE @edges
    ADD refusal text,   -- why a pair that reaches the threshold is not in one entity
    ADD rival bigint;   -- for a tie, the record that fits equally well
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "matcher", EDGES)

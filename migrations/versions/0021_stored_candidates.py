"""A run keeps its candidates among its parcels."""

from alembic import op

from pgmatch.database import templates

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "build", "DROP TABLE @pairs;")

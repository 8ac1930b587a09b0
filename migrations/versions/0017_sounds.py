"""The fields whose words also make keys by their sound."""

from alembic import op

from pgmatch.database import templates

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "build", "ALTER TABLE @plan ADD sound_fields integer[] NOT NULL DEFAULT '{}'")

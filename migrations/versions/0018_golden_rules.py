"""The rules that a build's golden records follow, so that a retraining need only write those of changed entities."""

from alembic import op

from pgmatch.database import script

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    script.run(connection, "ALTER TABLE pgmatch._build ADD golden_rules jsonb")

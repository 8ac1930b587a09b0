"""Which rows came after their build began, and which edges linkage added."""

from alembic import op

from pgmatch.database import templates

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    # The rows that were new or changed between the model's training and the start of this build.
    op.execute("ALTER TABLE pgmatch._build ADD inherited bigint NOT NULL DEFAULT 0")
    templates.migrate(connection, "build", "ALTER TABLE @rows ADD is_new boolean NOT NULL DEFAULT false")
    # True for a pair that was no candidate, and was scored only because linkage asked.
    templates.migrate(connection, "matcher", "ALTER TABLE @edges ADD extra boolean NOT NULL DEFAULT false")

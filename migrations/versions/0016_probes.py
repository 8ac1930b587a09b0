"""The probes of a first load, kept from the making of its keys until they have been scanned."""

from alembic import op

from pgmatch.database import templates

revision = "0016"
down_revision = "0015"

PROBES = """
CREATE TABLE @probes (packed bytea NOT NULL);   -- all the probes of some records
ALTER TABLE @probes ALTER packed SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "build", PROBES)

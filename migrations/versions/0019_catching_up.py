"""What lets live changes go on during a rebuild."""

from alembic import op

from pgmatch.database import script, templates

revision = "0019"
down_revision = "0018"

CATALOG = """
ALTER TABLE pgmatch._build
    ADD settings_checksum text,   -- of the matcher's settings at the build's last run
    ADD live_after bigint;        -- until this build catches up, the one in use takes the entries after this
"""

BUILD_TABLES = """
-- The rows that the build in use has changed since this one read them.
CREATE TABLE @absorbed (source smallint, key text, PRIMARY KEY (source, key));
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    script.run(connection, CATALOG)
    templates.migrate(connection, "build", BUILD_TABLES)

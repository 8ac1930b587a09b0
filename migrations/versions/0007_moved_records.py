"""Which records each merge and split moved, so that a split can give an id back."""

from alembic import op

from pgmatch.database import templates

revision = "0007"
down_revision = "0006"

HISTORY = """
ALTER TABLE @history
    ADD records bigint[],                        -- those that moved; NULL in an event from before this revision
    ADD undone boolean NOT NULL DEFAULT false;   -- a merge whose id a later split gave back
CREATE INDEX ON @history (new_entity);
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "matcher", HISTORY)

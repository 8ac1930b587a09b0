"""The rows of a reference that are aliases of one listing, and plans that keep every copy of a record."""

from alembic import op

from pgmatch.database import templates

revision = "0012"
down_revision = "0011"

ALIASES = """
CREATE TABLE @aliases (
    record bigint PRIMARY KEY,
    listing text NOT NULL,   -- its value in the column `alias_of`
    main bigint NOT NULL     -- the listing's first record, which is matched with the values of them all
);
CREATE INDEX ON @aliases USING hash (listing);
CREATE INDEX ON @aliases (main);
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "matcher", ALIASES)
    # Whether identical records are each a candidate. If not, only the first and the last of them are.
    templates.migrate(connection, "build", "ALTER TABLE @plan ADD every_copy boolean NOT NULL DEFAULT false")

"""Related tables: their catalog, the copy of their rows, and what the guard needs at commit."""

from alembic import op

from pgmatch.database import script, templates

revision = "0014"
down_revision = "0013"

CATALOG = """
ALTER TABLE pgmatch._source
    ADD links jsonb NOT NULL DEFAULT '{}',   -- {number of a related table: the columns here that its key_columns equal}
    ADD serves smallint,                     -- of a related table: the source that it adds values to
    ADD several boolean;                     -- of a related table: a row of that source can have several rows here

-- A related table is watched, read and followed as a source is, so it has the same columns. Their parent holds no rows,
-- and lets one statement change either.
CREATE TABLE pgmatch._related (LIKE pgmatch._source INCLUDING ALL);
ALTER TABLE pgmatch._related ADD FOREIGN KEY (matcher) REFERENCES pgmatch._matcher ON DELETE CASCADE;
CREATE TABLE pgmatch._table (LIKE pgmatch._source, PRIMARY KEY (matcher, number));
ALTER TABLE pgmatch._source INHERIT pgmatch._table;
ALTER TABLE pgmatch._related INHERIT pgmatch._table;

-- What one statement wrote, for the guard to judge at commit. No row outlives its transaction.
CREATE UNLOGGED TABLE pgmatch._written (
    matcher integer NOT NULL,
    number smallint NOT NULL,   -- of the source or related table
    previous tid,               -- the transaction's note before this one
    mode text NOT NULL,
    keys text[] NOT NULL,
    places tid[] NOT NULL       -- of its rows in the queue or in part_changes, if the transaction is SERIALIZABLE
);
ALTER TABLE pgmatch._written REPLICA IDENTITY FULL;
"""

MATCHER_TABLES = """
-- The rows of related tables, by the value that links them. Equal rows are one part, which is there `times` times.
CREATE TABLE @parts (
    related smallint NOT NULL,
    times integer NOT NULL,
    key text COLLATE "C" NOT NULL,
    raw text[] COLLATE "C" NOT NULL
);
CREATE INDEX ON @parts (related, key);
ALTER TABLE @parts REPLICA IDENTITY FULL;

-- What writers have added to those counts, or taken from them, since the worker last looked.
CREATE TABLE @part_changes (LIKE @parts INCLUDING ALL, queued_at timestamptz NOT NULL DEFAULT now());
ALTER TABLE @part_changes REPLICA IDENTITY FULL;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    script.run(connection, CATALOG)
    templates.migrate(connection, "matcher", MATCHER_TABLES)

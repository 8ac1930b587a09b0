"""Runs in parts: what their tasks send each other, and a result that waits to be published."""

from alembic import op

from pgmatch.database import script, templates

revision = "0020"
down_revision = "0019"

CATALOG = """
ALTER TABLE pgmatch._run
    ADD sample bigint[],   -- the records that training draws on, in random order; NULL if it reads the whole build
    ADD from_edges boolean NOT NULL DEFAULT false;   -- it takes the stored edges in place of candidates
"""

BUILD_TABLES = """
DROP TABLE @scored;

ALTER TABLE @probes ADD part integer NOT NULL DEFAULT 0, ADD source smallint;
CREATE INDEX ON @probes (part);

-- Rows that one task leaves for the task of a later step whose range starts at `part`. Only the worker reads them.
CREATE TABLE @parcels (topic text NOT NULL, part bigint NOT NULL, packed bytea NOT NULL);
CREATE INDEX ON @parcels (topic, part);
ALTER TABLE @parcels ALTER packed SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;

-- How a run's result differs from the stored one. An entity that needs a new id has minus that of its first record.
CREATE TABLE @new_members (
    record bigint NOT NULL,
    entity bigint NOT NULL,
    former bigint,   -- its stored entity; NULL if it is no member yet
    size integer NOT NULL,
    score real,
    source smallint NOT NULL,
    root boolean NOT NULL,
    regrouped boolean NOT NULL,   -- the golden records of both entities are out of date
    key text NOT NULL
);
CREATE TABLE @new_edges (
    left_record bigint NOT NULL,
    right_record bigint NOT NULL,
    rival bigint,
    score real,   -- NULL for an edge that goes
    accepted boolean,
    extra boolean,
    refusal text
);
CREATE TABLE @new_history (merged boolean NOT NULL, entity bigint NOT NULL, new_entity bigint NOT NULL,
                           records bigint[] NOT NULL);

-- The records that the build in use has linked again since this one read the rows.
CREATE TABLE @relinked (record bigint PRIMARY KEY);

ALTER TABLE @new_members REPLICA IDENTITY FULL;
ALTER TABLE @new_edges REPLICA IDENTITY FULL;
ALTER TABLE @new_history REPLICA IDENTITY FULL;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    script.run(connection, CATALOG)
    templates.migrate(connection, "build", BUILD_TABLES)

"""A copy of the rows, fed by the queue; what is kept of rows that have left; formats; and replica identities."""

from alembic import op

from pgmatch.database import script, templates

revision = "0004"
down_revision = "0003"

CATALOG = """
-- Goes up whenever the columns behind a row's raw values change, so that values in the old order are not misread.
ALTER TABLE pgmatch._matcher ADD layout integer NOT NULL DEFAULT 1;

-- True until the first rebuild of a source that was added before there were readers.
ALTER TABLE pgmatch._source ADD predates_readers boolean NOT NULL DEFAULT true;
ALTER TABLE pgmatch._source ALTER predates_readers SET DEFAULT false;

ALTER TABLE pgmatch._build
    ADD format text NOT NULL DEFAULT '1',
    ADD layout integer,
    ADD watched text[],   -- the fields, then the columns that only golden records use
    ADD files oid[];      -- those of the sources' tables when they were last read
ALTER TABLE pgmatch._build ALTER format DROP DEFAULT;
UPDATE pgmatch._build b SET layout = 1, watched = b.fields FROM pgmatch._matcher m
WHERE m.id = b.matcher AND m.fields = b.fields;

ALTER TABLE pgmatch._model ADD format integer NOT NULL DEFAULT 1;
ALTER TABLE pgmatch._model ALTER format DROP DEFAULT;

ALTER TABLE pgmatch._task
    ALTER step TYPE text USING ('{read, normalise, plan, count, freeze, keys, index, prepare, embed, graph, candidates,
                                  train, score, link}'::text[])[step],
    ADD attempted_at timestamptz;   -- NULL unless an attempt is under way, or was cut short

ALTER TABLE pgmatch._request ADD asked_at timestamptz NOT NULL DEFAULT now(), REPLICA IDENTITY FULL;

-- Writes at which the trigger met a fault of its own. Append-only, like the requests.
CREATE TABLE pgmatch._fallback (
    matcher integer NOT NULL,
    sqlstate text NOT NULL,
    happened_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
ALTER TABLE pgmatch._fallback REPLICA IDENTITY FULL;

-- One row. A crash empties it, as it does a user's unlogged table.
CREATE UNLOGGED TABLE pgmatch._uptime (since timestamptz PRIMARY KEY DEFAULT clock_timestamp());

-- The extensions that install made, and uninstall therefore drops.
CREATE TABLE pgmatch._extension (name text PRIMARY KEY);
INSERT INTO pgmatch._extension
SELECT extname FROM pg_extension WHERE extnamespace = to_regnamespace('pgmatch_extensions');
"""

MATCHER_TABLES = """
ALTER TABLE @queue
    ADD layout integer,
    ADD raw text[],       -- the row after the write; NULL if it is gone, or only a decision about it changed
    ADD replaces bigint,  -- the digest of the row before the write
    ADD superseded boolean NOT NULL DEFAULT false,   -- a reconciliation found the row to be otherwise
    ADD attempted_at timestamptz;
CREATE INDEX ON @queue (key, source, id);

-- A row that was deleted or left the filter, with nothing in clear: enough to know it again if it comes back.
CREATE TABLE @departed (
    record bigint PRIMARY KEY,
    entity bigint NOT NULL,
    code uuid NOT NULL,   -- a hash of its source and key
    checksum smallint,    -- a few bits of its digest
    marks jsonb           -- {field: a few bits of its value's hash}
);
CREATE INDEX ON @departed (code);

-- A decision that waits for a row to come back. A side that is away has its record in place of its key.
CREATE TABLE @shelved (
    left_source smallint NOT NULL,
    left_key text,
    right_source smallint NOT NULL,
    right_key text,
    same boolean NOT NULL,
    origin text NOT NULL,
    binding boolean NOT NULL,
    decided_by text NOT NULL,
    decided_at timestamptz NOT NULL,
    left_record bigint,
    right_record bigint
);

ALTER TABLE @members REPLICA IDENTITY FULL;
ALTER TABLE @edges REPLICA IDENTITY FULL;
ALTER TABLE @flags REPLICA IDENTITY FULL;
ALTER TABLE @history REPLICA IDENTITY FULL;
ALTER TABLE @shelved REPLICA IDENTITY FULL;
"""

BUILD_TABLES = """
-- The rows as they were read now stay for the life of the build.
ALTER TABLE @staged RENAME TO @@rows;

ALTER TABLE @rows REPLICA IDENTITY FULL;
ALTER TABLE @covered REPLICA IDENTITY FULL;
ALTER TABLE @scored REPLICA IDENTITY FULL;
ALTER TABLE @plan REPLICA IDENTITY FULL;
ALTER TABLE @tokens REPLICA IDENTITY FULL;
ALTER TABLE @keys REPLICA IDENTITY FULL;
ALTER TABLE @names REPLICA IDENTITY FULL;
ALTER TABLE @gram_weights REPLICA IDENTITY FULL;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.empty_view(connection, "status")  # it stands on the steps' numbers
    script.run(connection, CATALOG)
    templates.migrate(connection, "matcher", MATCHER_TABLES)
    templates.migrate(connection, "build", BUILD_TABLES)

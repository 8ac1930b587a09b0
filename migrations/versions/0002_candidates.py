"""The templates of the tables from which a build finds candidates."""

from alembic import op

from pgmatch.database import script

revision = "0002"
down_revision = "0001"

TEMPLATES = """
-- One row. It is fixed for the life of a build, so that a record's keys can always be worked out again.
CREATE TABLE pgmatch._plan (
    kinds text[] NOT NULL,
    records bigint NOT NULL,
    channels text[] NOT NULL,
    chosen boolean NOT NULL,    -- the user named the channels
    uniform boolean NOT NULL,   -- the first load has one source and one block
    k integer NOT NULL,
    reach integer NOT NULL,     -- entries read on each side of a record's place in a block
    depth integer NOT NULL,     -- contenders whose text is compared; 0 ranks by keys and sketch alone
    width integer NOT NULL,     -- token keys for each record
    pieces text NOT NULL CHECK (pieces IN ('none', 'pairs', 'codes', 'all')),
    stride integer NOT NULL,    -- tokens are counted in one record of this many
    recipes jsonb NOT NULL,     -- of field keys
    slots jsonb NOT NULL,       -- of the sketch
    text_fields integer[] NOT NULL,
    trial jsonb                 -- what vectors added on a sample
);

-- These three get their indexes once they are full.
CREATE TABLE pgmatch._tokens (token bigint NOT NULL, records integer NOT NULL);
CREATE TABLE pgmatch._keys (key bigint NOT NULL, sketch bigint NOT NULL, record bigint NOT NULL);
CREATE TABLE pgmatch._names (record bigint NOT NULL, block bigint NOT NULL, source smallint NOT NULL,
                             name text COLLATE "C" NOT NULL);

CREATE TABLE pgmatch._vectors (
    record bigint PRIMARY KEY,
    block bigint NOT NULL,
    source smallint NOT NULL,
    embedding @extschema:vector@.halfvec NOT NULL
);
ALTER TABLE pgmatch._vectors ALTER embedding SET STORAGE MAIN;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    script.run(connection, TEMPLATES)

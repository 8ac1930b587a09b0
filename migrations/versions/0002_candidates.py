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
    sole_source smallint,       -- set if the first load has one source and one block
    k integer NOT NULL,
    reach integer NOT NULL,     -- entries read on each side of a record's place in a block
    depth integer NOT NULL,     -- contenders whose text is compared; 0 ranks by keys and sketch alone
    width integer NOT NULL,     -- token keys for each record
    pieces text NOT NULL CHECK (pieces IN ('none', 'pairs', 'codes', 'all', 'trigrams')),
    margin integer NOT NULL,    -- how well the sketch of a neighbour by a field key must agree
    stride integer NOT NULL,    -- tokens are counted in one record of this many
    recipes jsonb NOT NULL,     -- of field keys
    slots jsonb NOT NULL,       -- of the sketch
    crossed bigint NOT NULL,    -- the slots of a family name that those of a given name follow
    text_fields integer[] NOT NULL,
    token_fields integer[] NOT NULL,
    vector_gain real            -- the share of a sample's close vector neighbours that keys missed
);

-- These three get their indexes once they are full.
CREATE TABLE pgmatch._tokens (token bigint NOT NULL, records integer NOT NULL);
CREATE TABLE pgmatch._keys (key bigint NOT NULL, sketch bigint NOT NULL, record bigint NOT NULL);
CREATE TABLE pgmatch._names (record bigint NOT NULL, block bigint NOT NULL, source smallint NOT NULL,
                             name text COLLATE "C" NOT NULL);

-- TF-IDF vectors, for the channels that rank by cosine.
CREATE TABLE pgmatch._terms (
    record bigint PRIMARY KEY,
    words @extschema:vector@.sparsevec,
    ngrams @extschema:vector@.sparsevec
);

CREATE TABLE pgmatch._gram_weights (weights real[] NOT NULL);   -- one row, behind the hashed vectors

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

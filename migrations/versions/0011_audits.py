"""Audits: random samples of pairs, and the answers given to them on the review page."""

from alembic import op

from pgmatch.database import templates

revision = "0011"
down_revision = "0010"

TABLES = """
CREATE TABLE @audits (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    design jsonb NOT NULL,           -- how many pairs each stratum holds
    joined_pairs numeric NOT NULL,   -- the pairs of rows that shared an entity, to tell when the result has moved on
    drawn_at timestamptz NOT NULL DEFAULT now()
);

-- By record and not by key, so that nothing of a deleted row stays.
CREATE TABLE @audit_pairs (
    audit integer,
    place integer,
    left_record bigint NOT NULL,
    right_record bigint NOT NULL,
    stratum smallint NOT NULL,
    same boolean,
    answered_by text,
    answered_at timestamptz,
    PRIMARY KEY (audit, place)
);
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "matcher", TABLES)

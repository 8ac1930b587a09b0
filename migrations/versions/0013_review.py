"""What lets several people review at once: a log of their changes for undo, and the pairs that each has in hand."""

from alembic import op

from pgmatch.database import templates

revision = "0013"
down_revision = "0012"

TABLES = """
-- What each step on the review page did to each pair. By record, so that nothing of a deleted row stays.
CREATE TABLE @revisions (
    step bigint,
    left_record bigint,
    right_record bigint,
    answer boolean,            -- NULL if the step withdrew what there was
    replaced jsonb NOT NULL,   -- the pair's earlier decisions and labels, without their keys
    revised_by text NOT NULL,
    revised_at timestamptz NOT NULL DEFAULT now(),
    undone boolean NOT NULL DEFAULT false,
    PRIMARY KEY (step, left_record, right_record)
);

CREATE TABLE @claims (
    question uuid PRIMARY KEY,   -- a hash of the pair
    page uuid NOT NULL,
    on_show boolean NOT NULL,
    renewed_at timestamptz NOT NULL DEFAULT now()
);

-- Drawn on the review page, and not for a file.
ALTER TABLE @audits ADD for_page boolean NOT NULL DEFAULT false;
"""


def upgrade() -> None:
    connection = op.get_bind().connection.driver_connection
    assert connection is not None
    templates.migrate(connection, "matcher", TABLES)

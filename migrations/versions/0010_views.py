"""When a source that no trigger watches is next compared."""

from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.execute("ALTER TABLE pgmatch._source ADD next_look timestamptz")

"""The roles that inference gives a build's fields."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    # {field: [role]}. A build from before this revision has none.
    op.execute("ALTER TABLE pgmatch._build ADD COLUMN roles jsonb NOT NULL DEFAULT '{}'")

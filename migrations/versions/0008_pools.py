"""Which fields of a build hold further values of another."""

from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    # {{field, the field that it joins}, ...} by position, or NULL.
    op.execute("ALTER TABLE pgmatch._build ADD pools integer[]")

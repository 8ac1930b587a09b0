"""Alembic's entry point. `pgmatch install` supplies the connection and owns the transaction."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table_schema="pgmatch")
context.run_migrations()

"""A PostgreSQL server of pgmatch's own, for users who give no database."""

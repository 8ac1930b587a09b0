"""For revisions: changing a template table together with the copies that matchers and builds have of it.

Released revisions call this, so what it does must not change.
"""

from typing import Any, Literal

import psycopg

from pgmatch.database import script

_SCHEMAS = {"matcher": r"^pgmatch_m\d+$", "build": r"^pgmatch_m\d+_b\d+$"}


def migrate(connection: psycopg.Connection[Any], owned_by: Literal["matcher", "build"], statements: str) -> None:
    """Run the statements for the templates, and again for the tables of each matcher or of each build.

    In them `@queue` names the table in hand, and `@@queue` is the same without its schema, as RENAME TO needs it.
    """
    query = "SELECT nspname FROM pg_catalog.pg_namespace WHERE nspname ~ %s ORDER BY 1"
    copies = [(schema, "") for (schema,) in connection.execute(query, [_SCHEMAS[owned_by]])]
    for schema, prefix in [("pgmatch", "_"), *copies]:
        script.run(connection, statements.replace("@@", prefix).replace(" @", f" {schema}.{prefix}"))


def empty_view(connection: psycopg.Connection[Any], name: str) -> None:
    """Free the tables under one of pgmatch's views, if it exists. Its grants and the user's views on it stay.

    The scripts in sql/ define it again after the revisions.
    """
    query = """
        SELECT string_agg(format('NULL::%%s AS %%I', format_type(atttypid, atttypmod), attname), ', ' ORDER BY attnum)
        FROM pg_attribute WHERE attrelid = to_regclass(%s) AND attnum > 0
    """
    [(columns,)] = connection.execute(query, [f"pgmatch.{name}"])
    if columns:
        connection.execute(f"CREATE OR REPLACE VIEW pgmatch.{name} AS SELECT {columns} WHERE false")

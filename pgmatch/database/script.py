"""Runs SQL scripts, filling in what differs from one database to the next."""

import re
from typing import Any

import psycopg

from pgmatch.errors import PgmatchError

# A value's text form must not depend on the caller's session, nor name lookup on the caller's objects.
TEXT_FORMS = [
    "DateStyle = 'ISO, YMD'",
    "TimeZone = 'UTC'",
    "IntervalStyle = 'postgres'",
    "extra_float_digits = 1",
    "bytea_output = 'hex'",
]
AS_OWNER = " SET ".join(
    ["SECURITY DEFINER", "search_path = pg_catalog, pg_temp", "jit = off", "row_security = off", *TEXT_FORMS]
)


def extension_schemas(connection: psycopg.Connection[Any]) -> dict[str, str]:
    """The quoted schema of each extension in the database."""
    query = "SELECT extname, extnamespace::pg_catalog.regnamespace::text FROM pg_catalog.pg_extension"
    return dict(connection.execute(query).fetchall())


def run(connection: psycopg.Connection[Any], text: str) -> None:
    """Execute any number of statements. `%` and `:name` mean nothing special in them."""
    from pgmatch.database import lookups  # only an install needs the domain's data

    schemas = extension_schemas(connection)

    def schema_of(placeholder: re.Match[str]) -> str:
        if placeholder[1] not in schemas:
            raise PgmatchError(f"The extension {placeholder[1]} is missing. Run `pgmatch install`.")
        return schemas[placeholder[1]]

    text = text.replace("@as_owner@", AS_OWNER).replace("@text_forms@", "SET " + " SET ".join(TEXT_FORMS))
    text = lookups.fill_in(text)
    connection.execute(re.sub(r"@extschema:(\w+)@", schema_of, text))

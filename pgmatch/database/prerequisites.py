"""What must exist before the migrations run: a recent server, our schemas, and the extensions."""

from contextlib import suppress

import psycopg
from psycopg import sql

from pgmatch.database.connection import Connection
from pgmatch.database.script import extension_schemas
from pgmatch.errors import PgmatchError

EXTENSIONS = ("pg_trgm", "fuzzystrmatch", "unaccent", "vector")
OWN_SCHEMA = "pgmatch_extensions"  # holds only the extensions that install made, so uninstall knows them
OLDEST_SERVER = 16
OLDEST_PGVECTOR = (0, 7)


def provide(connection: Connection) -> None:
    """Create what is missing, or raise with the SQL that an administrator must run."""
    _check_server(connection)
    role, database, may_create = connection.execute(
        "SELECT quote_ident(current_user), quote_ident(current_database()),"
        " has_database_privilege(current_database(), 'CREATE')"
    ).fetchall()[0]
    # Every matcher gets schemas of its own, so this right is needed after the install too.
    wanted = [] if may_create else [f"GRANT CREATE ON DATABASE {database} TO {role};"]
    present = extension_schemas(connection)
    for name in EXTENSIONS:
        if name not in present and not _create_extension(connection, name):
            wanted.append(f"CREATE EXTENSION {name};")
    unusable = connection.execute(
        "SELECT DISTINCT extnamespace::regnamespace::text FROM pg_extension"
        " WHERE extname = ANY (%s) AND NOT has_schema_privilege(extnamespace, 'USAGE')",
        [list(EXTENSIONS)],
    )
    wanted += [f"GRANT USAGE ON SCHEMA {schema} TO {role};" for (schema,) in unusable]
    if _pgvector_is_old(connection):
        wanted.append(f"ALTER EXTENSION vector UPDATE; -- to {'.'.join(map(str, OLDEST_PGVECTOR))} or later")
    if wanted:
        raise PgmatchError(
            f"Role {role} cannot set up all that pgmatch needs. Ask an administrator to run this in database"
            f" {database}, then install again:\n" + "\n".join(f"  {statement}" for statement in wanted)
        )
    connection.execute("CREATE SCHEMA IF NOT EXISTS pgmatch; CREATE SCHEMA IF NOT EXISTS pgmatch_files")


def withdraw(connection: Connection) -> None:
    """Drop the extensions that `provide` made, except any that the user has come to depend on."""
    ours = [name for name, schema in extension_schemas(connection).items() if schema == OWN_SCHEMA]
    statements = [sql.SQL("DROP EXTENSION {}").format(sql.Identifier(name)) for name in ours if name in EXTENSIONS]
    for statement in [*statements, sql.SQL("DROP SCHEMA IF EXISTS {}").format(sql.Identifier(OWN_SCHEMA))]:
        kept = (psycopg.errors.DependentObjectsStillExist, psycopg.errors.InsufficientPrivilege)
        with suppress(*kept), connection.transaction():
            connection.execute(statement)


def _check_server(connection: Connection) -> None:
    if (major := connection.info.server_version // 10_000) < OLDEST_SERVER:
        raise PgmatchError(f"This server runs PostgreSQL {major}. pgmatch needs {OLDEST_SERVER} or later.")
    if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
        raise PgmatchError(
            f"pgmatch needs a UTF8 database, and the encoding of {connection.info.dbname} is {encoding}."
            " Use one made with: CREATE DATABASE name TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C'"
        )
    available = {name for (name,) in connection.execute("SELECT name FROM pg_available_extensions")}
    if absent := [name for name in EXTENSIONS if name not in available]:
        raise PgmatchError(
            f"This server does not offer the extensions {', '.join(absent)}. Ask an administrator to install"
            f" their packages (on Debian, vector is postgresql-{major}-pgvector), then run: "
            + " ".join(f"CREATE EXTENSION {name};" for name in absent)
        )


def _create_extension(connection: Connection, name: str) -> bool:
    statements = sql.SQL(
        "CREATE SCHEMA IF NOT EXISTS {0}; GRANT USAGE ON SCHEMA {0} TO PUBLIC; CREATE EXTENSION {1} SCHEMA {0}"
    )
    try:
        with connection.transaction():
            connection.execute(statements.format(sql.Identifier(OWN_SCHEMA), sql.Identifier(name)))
    except psycopg.errors.InsufficientPrivilege:
        return False
    return True


def _pgvector_is_old(connection: Connection) -> bool:
    found = connection.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'").fetchone()
    return found is not None and tuple(map(int, found[0].split(".")[:2])) < OLDEST_PGVECTOR

"""What must exist before the migrations run: a recent server, our schemas, and the extensions."""

import psycopg
from psycopg import sql

from pgmatch.database.script import extension_schemas
from pgmatch.database.session import Connection
from pgmatch.errors import PgmatchError

EXTENSIONS = ("pg_trgm", "fuzzystrmatch", "unaccent", "vector")
OWN_SCHEMA = "pgmatch_extensions"  # where extensions go in a database that has no schema public
OLDEST_SERVER = 16
OLDEST_PGVECTOR = (0, 7)


def refuse_publication_of_all_tables(connection: Connection) -> None:
    query = "SELECT min(quote_ident(pubname)) FROM pg_publication WHERE puballtables"
    [(name,)] = connection.execute(query)
    if name:
        raise PgmatchError(
            f"Nothing was changed, because publication {name} is FOR ALL TABLES. It would also publish pgmatch's"
            " tables, which hold copies of the matched values, and a subscriber that lacks them would stop."
            f" Publish your own schemas only:\n  DROP PUBLICATION {name};\n"
            f"  CREATE PUBLICATION {name} FOR TABLES IN SCHEMA public; -- and each further schema of yours\n"
            "To install all the same, add --allow-publication."
        )


def provide(connection: Connection) -> list[str]:
    """Create what is missing and name the new extensions, or raise with the SQL that an administrator must run."""
    _check_server(connection)
    role, database, may_create = connection.execute(
        "SELECT quote_ident(current_user), quote_ident(current_database()),"
        " has_database_privilege(current_database(), 'CREATE')"
    ).fetchall()[0]
    # Every matcher gets schemas of its own, so this right is needed after the install too.
    wanted = [] if may_create else [f"GRANT CREATE ON DATABASE {database} TO {role};"]
    present = extension_schemas(connection)
    missing = [name for name in EXTENSIONS if name not in present]
    for name in missing:
        if not _create_extension(connection, name):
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
    return missing


def record(connection: Connection, made: list[str]) -> None:
    """Note the extensions that install made. Those in our own schema move to where the user's SQL looks for them."""
    connection.execute("INSERT INTO pgmatch._extension SELECT unnest(%s::text[]) ON CONFLICT DO NOTHING", [made])
    hidden = [name for name, schema in extension_schemas(connection).items() if schema == OWN_SCHEMA]
    if _has_public_schema(connection):
        for name in set(hidden) & set(EXTENSIONS):
            _try(connection, sql.SQL("ALTER EXTENSION {} SET SCHEMA public").format(sql.Identifier(name)))


def recorded(connection: Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM pgmatch._extension")]


def withdraw(connection: Connection, ours: list[str]) -> None:
    """Drop these extensions, except any that the user has come to depend on."""
    statements = [sql.SQL("DROP EXTENSION IF EXISTS {}").format(sql.Identifier(name)) for name in ours]
    for statement in [*statements, sql.SQL("DROP SCHEMA IF EXISTS {}").format(sql.Identifier(OWN_SCHEMA))]:
        _try(connection, statement)


def _try(connection: Connection, statement: sql.Composed) -> bool:
    """False if the role may not, or the user's own objects stand in the way."""
    errors = psycopg.errors
    try:
        with connection.transaction():
            connection.execute(statement)
    except (errors.InsufficientPrivilege, errors.DependentObjectsStillExist, errors.DuplicateFunction):
        return False
    return True


def _has_public_schema(connection: Connection) -> bool:
    query = "SELECT has_schema_privilege(to_regnamespace('public'), 'USAGE')"
    return connection.execute(query).fetchone() == (True,)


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
    """In public, since a later CREATE EXTENSION IF NOT EXISTS of the user's does nothing, and expects it there."""
    extension, own = sql.Identifier(name), sql.Identifier(OWN_SCHEMA)
    in_public = sql.SQL("CREATE EXTENSION {} SCHEMA public").format(extension)
    in_own = sql.SQL(
        "CREATE SCHEMA IF NOT EXISTS {0}; GRANT USAGE ON SCHEMA {0} TO PUBLIC; CREATE EXTENSION {1} SCHEMA {0}"
    )
    return (_has_public_schema(connection) and _try(connection, in_public)) or _try(
        connection, in_own.format(own, extension)
    )


def _pgvector_is_old(connection: Connection) -> bool:
    found = connection.execute("SELECT extversion FROM pg_extension WHERE extname = 'vector'").fetchone()
    return found is not None and tuple(map(int, found[0].split(".")[:2])) < OLDEST_PGVECTOR

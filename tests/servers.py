"""The PostgreSQL servers that tests run on."""

import atexit
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, urlencode

import platformdirs
import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict

from pgmatch.database.connection import Database
from pgmatch.database.embedded.server import MAJOR, Server
from pgmatch.database.install import install
from pgmatch.database.prerequisites import EXTENSIONS
from pgmatch.database.session import Connection

VERSION = int(os.environ.get("PGMATCH_TEST_POSTGRES", MAJOR))
SETTINGS = [
    "fsync = off",  # only a power cut could tell, and every checkpoint would wait for the disk
    "full_page_writes = off",  # likewise
    "shared_buffers = '128MB'",  # checkpoints, DROP and TRUNCATE go through every buffer
    "wal_buffers = '4MB'",
]

if os.geteuid() != 0:  # so that every test's server shares one download, as root's do anyway
    os.environ.setdefault("PGMATCH_PROGRAMS", str(platformdirs.user_cache_path("pgmatch")))


class Login(NamedTuple):
    name: str
    url: str
    database: Database
    db: Connection


class PrivateServer(NamedTuple):
    server: Server
    url: str
    database: Database

    def restart(self, mode="fast"):
        """Mode `immediate` is a crash."""
        self.server.stop(mode)
        self.server.start()


@contextmanager
def shared():
    """A superuser's URL: PGMATCH_TEST_URL, else a container where Docker answers, else an embedded server."""
    if url := os.environ.get("PGMATCH_TEST_URL"):
        yield url
    elif docker_answers():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer(f"pgvector/pgvector:pg{VERSION}", driver=None) as container:
            yield container.get_connection_url()
    else:
        with embedded() as server:
            yield server.start()


def docker_answers():
    return shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@contextmanager
def embedded():
    """A new server, not yet started."""
    with tempfile.TemporaryDirectory(prefix="pgmatch-") as home:
        server = Server(Path(home), VERSION)
        # Unlike shutil, cp keeps the files' owner, who is another user when the tests run as root.
        subprocess.run(["cp", "-Rp", f"{unused_home(VERSION).name}/.", home], check=True)
        try:
            yield server
        finally:
            server.stop("immediate")


@cache
def unused_home(major):
    """The folder of a stopped server with SETTINGS. Copying it is far quicker than initdb."""
    home = tempfile.TemporaryDirectory(prefix="pgmatch-")
    atexit.register(home.cleanup)
    server = Server(Path(home.name), major)
    try:
        with psycopg.connect(server.start(), autocommit=True) as connection:
            for setting in SETTINGS:
                connection.execute(f"ALTER SYSTEM SET {setting}")
    finally:
        server.stop()
    return home


class Cluster:
    """Makes roles and databases under names of their own, and removes them at the end."""

    def __init__(self, admin_url):
        self.parameters = conninfo_to_dict(admin_url)
        self.connection = psycopg.connect(admin_url, autocommit=True)
        self.superuser = self.connection.info.user
        self.passwords, self.databases = {}, set()
        self.owner = self.create_role("owner")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.connection:
            for name in list(self.databases):
                self.drop_database(name)
            for name in self.passwords:
                self.connection.execute(sql.SQL("DROP ROLE {}").format(sql.Identifier(name)))

    def url(self, database, role=None):
        role = role or self.owner
        login = {} if role == self.superuser else {"user": role, "password": self.passwords[role]}
        return "postgresql://?" + urlencode(self.parameters | {"dbname": database} | login, quote_via=quote)

    def create_role(self, prefix):
        name, password = f"{prefix}_{secrets.token_hex(4)}", secrets.token_hex(8)
        self.connection.execute(sql.SQL("CREATE ROLE {} LOGIN PASSWORD {}").format(sql.Identifier(name), password))
        self.passwords[name] = password
        return name

    def create_database(self, template="template0", options=""):
        """An empty database of `owner`'s, unless a template is given."""
        name = f"test_{secrets.token_hex(6)}"
        self.connection.execute(
            f"CREATE DATABASE {name} OWNER {self.owner} TEMPLATE {template} STRATEGY FILE_COPY {options}"
        )
        self.databases.add(name)
        return name

    def create_extensions(self, database):
        with psycopg.connect(self.url(database, self.superuser)) as connection:
            connection.execute("CREATE SCHEMA extensions; GRANT USAGE ON SCHEMA extensions TO PUBLIC")
            for name in EXTENSIONS:
                connection.execute(f"CREATE EXTENSION {name} SCHEMA extensions")

    def create_installed_database(self):
        name = self.create_database()
        self.create_extensions(name)
        install(Database(self.url(name)))
        return name

    def drop_database(self, name):
        self.connection.execute(f"DROP DATABASE {name} WITH (FORCE)")
        self.databases.remove(name)

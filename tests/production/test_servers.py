"""One whole job behind a pooler, on each older PostgreSQL, and in a C-locale database."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg
import pytest
from psycopg.conninfo import make_conninfo
from psycopg.types.json import Jsonb

import pgmatch
from pgmatch.database.connection import Database
from pgmatch.database.embedded.server import MAJOR
from pgmatch.database.prerequisites import OLDEST_SERVER
from tests import servers
from tests.customers import PLANTED, Customers, misspelt, person
from tests.worker.processes import wait_until

PGBOUNCER = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")


def whole_job(url):
    """Install, a first load, the guard, live changes, search, a passing job, an upgrade and removal."""
    pgmatch.install(url)
    with (database := Database(url)).connect() as db:
        people = Customers(db, database).create().match(guard="reject")
        assert people.groups() == PLANTED
        with pytest.raises(psycopg.Error, match="duplicate of row 7 "):
            people.insert(200, person(7))
        with db.transaction():
            db.execute("SET LOCAL pgmatch.allow_duplicates = on")
            people.insert(200, misspelt(7))
        assert [7, 200] in people.work().groups()
        assert people.one("SELECT id FROM pgmatch.search('people', %s)", Jsonb({"email": person(9)[4]})) == "9"
        assert pgmatch.dedupe("customer", database=url).summary.entities == 30
        pgmatch.install(url)
        people.assert_current()
        assert pgmatch.uninstall(url)


@contextmanager
def pooler(cluster, database, port):
    """PgBouncer in transaction mode, on a socket of its own. It wipes each server session after every transaction."""
    password = cluster.passwords[cluster.owner]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "users").write_text(f'"{cluster.owner}" "{password}"\n')
        Path(folder, "pool.ini").write_text(
            f"[databases]\n{database} = host=127.0.0.1 port={port}\n"
            f"[pgbouncer]\nunix_socket_dir = {folder}\nlisten_addr =\nlisten_port = 6432\n"
            f"auth_type = scram-sha-256\nauth_file = {folder}/users\n"
            "pool_mode = transaction\nserver_round_robin = 1\nserver_reset_query_always = 1\n"
        )
        account = {}
        if os.geteuid() == 0:  # which PgBouncer refuses
            account = {"user": pwd.getpwnam("nobody").pw_uid}
            os.chown(folder, account["user"], -1)
        process = subprocess.Popen([PGBOUNCER, "--quiet", f"{folder}/pool.ini"], **account)
        try:
            wait_until(lambda: process.poll() is not None or Path(folder, ".s.PGSQL.6432").exists())
            yield make_conninfo(host=folder, port=6432, dbname=database, user=cluster.owner, password=password)
        finally:
            process.kill()
            process.wait()


@pytest.mark.skipif(not PGBOUNCER, reason="pgbouncer is not installed (on Debian: apt-get install pgbouncer)")
def test_through_pgbouncer_in_transaction_mode():
    with servers.embedded() as server:
        server.start()
        with socket.create_server(("127.0.0.1", 0)) as vacant:
            server.port = port = vacant.getsockname()[1]
        with servers.Cluster(server.start()) as cluster:
            cluster.create_extensions(name := cluster.create_database())
            with pooler(cluster, name, port) as url:
                whole_job(url)


@pytest.mark.parametrize("major", range(OLDEST_SERVER, MAJOR))
def test_on_an_older_postgresql_in_the_c_locale(major, monkeypatch):
    monkeypatch.setattr(servers, "VERSION", major)
    with servers.embedded() as server, servers.Cluster(server.start()) as cluster:
        assert cluster.connection.info.server_version // 10_000 == major
        cluster.create_extensions(name := cluster.create_database(options="LOCALE 'C'"))
        whole_job(cluster.url(name))

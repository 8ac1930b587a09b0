import io
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import psycopg
import pytest

from pgmatch.database.embedded import programs
from pgmatch.database.embedded.server import Server
from pgmatch.errors import PgmatchError
from tests.servers import VERSION


@pytest.fixture(scope="module")
def server():
    """Under a long and awkward path that only its owner may enter."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder) / ("a long, long päth " * 8).strip(), VERSION)
        yield server
        server.stop("immediate")


def query(url, text):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(text)
        return cursor.fetchall() if cursor.description else None


def test_two_commands_at_once_get_the_same_server(server):
    code = (
        "import sys, pathlib; from pgmatch.database.embedded.server import Server;"
        f"print(Server(pathlib.Path(sys.argv[1]), {VERSION}).start())"
    )
    commands = [
        subprocess.Popen([sys.executable, "-c", code, server.home], stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    assert {command.communicate()[0].strip() for command in commands} == {server.start()}


def test_it_is_durable_private_and_knows_other_scripts(server):
    settings = dict(query(server.start(), "SELECT name, setting FROM pg_settings"))
    assert [settings[name] for name in ("fsync", "synchronous_commit", "full_page_writes")] == ["on"] * 3
    assert settings["listen_addresses"] == ""
    assert server.private.stat().st_mode & 0o077 == 0
    assert server.data.stat().st_uid != 0
    assert query(server.start(), "SELECT lower('ИВАН É')") == [("иван é",)]


def test_it_recovers_from_a_crash_whoever_has_its_process_id_now(server):
    query(server.start(), "CREATE TABLE kept AS SELECT 7 AS n")
    pid_file = server.data / "postmaster.pid"
    pid, rest = pid_file.read_text().split("\n", 1)
    os.kill(int(pid), signal.SIGKILL)
    pid_file.write_text(f"{os.getpid()}\n{rest}")
    assert query(server.start(), "SELECT n FROM kept") == [(7,)]


def test_stop_says_whether_it_was_running(server, tmp_path):
    server.start()
    assert [server.stop(), server.stop(), Server(tmp_path).stop()] == [True, False, False]


def test_data_of_another_major_version_is_refused(server, tmp_path):
    other = Server(tmp_path, VERSION)
    other.data.mkdir(parents=True)
    (other.data / "PG_VERSION").write_text("12\n")
    with pytest.raises(PgmatchError, match="made by PostgreSQL 12"):
        other.start()


def test_programs_on_disk_are_used_and_nothing_is_fetched(server, monkeypatch, tmp_path):
    monkeypatch.setenv("PGMATCH_POSTGRES_BIN", str(server.program("postgres").parent))
    monkeypatch.setenv("PGMATCH_PROGRAMS", str(tmp_path))
    server.stop()
    other = Server(server.home, major=99)
    assert query(other.start(), "SELECT current_setting('server_version_num')::int / 10000") == [(VERSION,)]
    assert os.listdir(tmp_path) == []
    monkeypatch.setenv("PGMATCH_POSTGRES_BIN", str(tmp_path))
    with pytest.raises(PgmatchError, match="has no program postgres"):
        other.program("psql")


def test_programs_come_from_a_mirror(monkeypatch, tmp_path):
    (channel := tmp_path / "mirror" / "noarch").mkdir(parents=True)
    packages = {}
    for name, version in (("postgresql", "18.1"), ("pgvector", "0.8.1")):
        about = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], "subdir": "noarch"}
        files = {"info/index.json": json.dumps(about), "info/files": f"bin/{name}\n", f"bin/{name}": "mirrored"}
        with tarfile.open(channel / (file := f"{name}-{version}-0.tar.bz2"), "w:bz2") as package:
            for path, text in files.items():
                (member := tarfile.TarInfo(path)).size = len(text)
                package.addfile(member, io.BytesIO(text.encode()))
        packages[file] = about
    monkeypatch.setenv("PGMATCH_CONDA_MIRROR", str(channel.parent))
    with pytest.raises(PgmatchError, match="from PGMATCH_CONDA_MIRROR"):
        programs.provide(tmp_path / "postgresql-18", 18)
    (channel / "repodata.json").write_text(json.dumps({"info": {"subdir": "noarch"}, "packages": packages}))
    assert (programs.provide(tmp_path / "postgresql-18", 18) / "pgvector").read_text() == "mirrored"


def test_a_home_that_cannot_be_made_is_named(tmp_path):
    shutil.copy(__file__, tmp_path / "file")
    with pytest.raises(PgmatchError, match="PGMATCH_HOME"):
        Server(tmp_path / "file" / "home").start()


def test_a_private_server_survives_a_restart(private_server):
    private_server.restart("immediate")
    assert query(private_server.url, "SELECT count(*) FROM pgmatch.alembic_version") == [(1,)]

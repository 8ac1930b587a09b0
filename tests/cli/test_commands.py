import io
import json
import logging
import os
import signal
import socket
import subprocess
import sys
import time

import polars as pl
import psycopg
import pytest

from pgmatch.cli import main
from tests import servers
from tests.people import GROUPS, catalog, create_table, groups, people

COMMAND = [sys.executable, "-m", "pgmatch"]


@pytest.fixture
def run(url, tmp_path, monkeypatch, capfd):
    """Runs the command in this process, which spares each call the imports."""
    monkeypatch.setenv("PGMATCH_DATABASE_URL", url)
    monkeypatch.chdir(tmp_path)
    people().write_csv("people.csv")

    def run(*words, status=0, input=""):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as ending:
            patch.setattr(sys, "argv", ["pgmatch", *words])
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(input.encode())))
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setattr(logging.getLogger("pgmatch"), "handlers", [])
            main()
        done = subprocess.CompletedProcess(words, ending.value.code, *capfd.readouterr())
        assert done.returncode == status, done.stderr
        return done

    yield run
    for name in ("pgmatch", "pgmatch.worker"):
        logging.getLogger(name).setLevel(logging.NOTSET)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_help_imports_nothing_heavy():
    trace = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    imported = {line.split("|")[-1].strip() for line in trace.stderr.splitlines()}
    assert "dedupe" in trace.stdout
    assert not imported & {"polars", "numpy", "psycopg", "sqlalchemy", "rich.console"}


def test_a_worker_starts_without_the_models_libraries_and_only_xgboost_is_denied_scikit_learn(tmp_path):
    (tmp_path / "sklearn.py").touch()
    program = """
import sys
from pgmatch.cli import startup
startup.hasten()
import pgmatch.jobs.matching, pgmatch.worker.service
assert not {"scipy", "xgboost", "chardet"} & sys.modules.keys()
import xgboost
assert "sklearn" not in sys.modules
import sklearn
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_rows_go_to_stdout_and_the_summary_shows_users_text_as_text(run):
    frame = people().with_columns(last_name="[red]:smile:\x1b[2J" + pl.col("last_name")).rename({"city": "[/b]"})
    done = run("dedupe", "-", "--kind", "last_name=family_name", "--option", "k=5", input=frame.write_csv())
    written = pl.read_csv(io.StringIO(done.stdout), infer_schema=False)
    assert written.select(frame.columns).equals(frame) and groups(written["entity_id"]) == GROUPS
    for words in ("45 rows, 40 entities", "email (email)", "[/b]", "[red]:smile:\\x1b[2J", "Candidates from", "Next:"):
        assert words in done.stderr
    assert "\x1b" not in done.stderr


def test_a_named_matcher_from_first_run_to_drop(run):
    run("link", "people.csv", "people.csv", "--name", "both", "--map", "email=email", "--out", "links.xlsx")
    run("questions", "both", "--count", "2", "--out", "asked.csv")
    pl.DataFrame({"left_id": ["010", "010"], "right_id": ["010", "030"], "label": [1, 0]}).write_csv("labels.csv")
    assert "Accuracy" in run("evaluate", "both", "--labels", "labels.csv").stdout
    run("train", "both", "--labels", "labels.csv")
    assert [line[-1] for line in run("score", "both", "labels.csv").stdout.splitlines()[1:]] == ["1", "0"]
    assert "\n010,010," in run("export", "both").stdout
    assert "given_name" in run("status", "both").stdout
    assert "--yes" in run("drop", "both", status=1).stderr
    run("drop", "both", input="y\n")
    assert json.loads(run("status", "--json").stdout) == []


def test_a_failure_is_one_message_and_harms_no_file(run, tmp_path):
    (tmp_path / "out.csv").write_text("precious")
    done = run("dedupe", "people.csv", "--id", "[nope]", "--out", "out.csv", status=1)
    assert done.stderr.startswith("Error: people.csv has no column '[nope]'") and done.stderr.count("\n") == 1
    assert (done.stdout, (tmp_path / "out.csv").read_text()) == ("", "precious")
    assert "Cannot connect" in run("--db", f"host={tmp_path}", "status", status=1).stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_job_leaves_nothing(run, db, number):
    before = catalog(db)
    sleepers = "SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"
    # Holding a table that only the worker writes keeps the job in the middle of its run.
    with psycopg.connect(os.environ["PGMATCH_DATABASE_URL"]) as obstacle:
        obstacle.execute("LOCK pgmatch._model IN SHARE MODE")
        job = subprocess.Popen([*COMMAND, "dedupe", "people.csv", "--out", "out.csv"], stderr=subprocess.PIPE)
        wait_until(lambda: db.execute(sleepers).rowcount)
        job.send_signal(number)
    assert b"Traceback" not in job.communicate()[1]
    assert job.returncode != 0 and os.listdir() == ["people.csv"]
    if number == signal.SIGKILL:
        assert catalog(db) != before
        run("dedupe", "people.csv")
    assert catalog(db) == before


def test_the_worker_logs_json_and_answers_the_health_check(run, db):
    create_table(db)
    db.execute("SELECT pgmatch.create_matcher('customers', 'customer')")
    assert "No worker" in run("health", status=1).stderr
    worker = subprocess.Popen([*COMMAND, "worker"], stderr=subprocess.PIPE, text=True)
    try:
        wait_until(lambda: db.execute("SELECT FROM pgmatch.status WHERE state = 'ready' AND worker_running").rowcount)
        run("health", "--max-lag", "60")
    finally:
        worker.terminate()
    entries = [json.loads(line) for line in worker.communicate()[1].splitlines()]
    assert worker.returncode == 0
    assert any(entry.get("matcher") == "customers" and entry["level"] == "info" for entry in entries)


@pytest.mark.skipif(servers.VERSION != servers.MAJOR, reason="the command runs the pinned version only")
def test_the_embedded_server_installs_itself_and_can_be_shared(run, monkeypatch):
    with servers.embedded() as server, socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("PGMATCH_DATABASE_URL", "")
        monkeypatch.setenv("PGMATCH_HOME", str(server.home))
        run("dedupe", "people.csv", "--name", "folk")
        assert (
            subprocess.check_output([*COMMAND, "db", "psql", "-Atc", "SELECT entities FROM pgmatch.status"]) == b"40\n"
        )
        port = str(taken.getsockname()[1])
        assert "cannot be used" in run("db", "share", "folk", "--port", port, status=1).stderr
        taken.close()
        shared = run("db", "share", "folk", "--port", port).stdout.strip()
        with psycopg.connect(shared) as reader:
            assert reader.execute("SELECT count(*) FROM pgmatch.folk_entities").fetchone() == (45,)
        for login in ({"password": "wrong"}, {"user": "postgres"}):
            with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
                psycopg.connect(shared, **login)
        run("db", "unshare")
        with psycopg.connect(run("db", "url").stdout.strip()) as owner:
            assert owner.execute("SHOW listen_addresses").fetchone() == ("",)
        assert "Stopped" in run("db", "stop").stderr

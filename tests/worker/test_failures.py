"""When the worker is cut off, killed or left on a read-only server, it goes on or says that it has stopped."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from pgmatch.compare import vectors
from pgmatch.errors import PgmatchError
from pgmatch.worker import runs
from tests.customers import PLANTED, misspelt
from tests.production.company import command
from tests.worker.processes import events, wait_until, worker

# A worker that the kernel kills whenever it gets to this function, as it would one that ran out of memory.
DOOMED = """
import os, sys
from pgmatch.cli import main
from pgmatch.worker import {module}
{module}.{function} = lambda *_: os.kill(os.getpid(), 9)
sys.argv = ["pgmatch", "worker", "--once", "--db", sys.argv[1]]
main()
"""


def run_doomed(url, module, function):
    script = DOOMED.format(module=module, function=function)
    return subprocess.run([sys.executable, "-c", script, url], capture_output=True, text=True)


def test_timeouts_meant_for_applications_do_not_cut_off_a_step(customers, db, database_name, monkeypatch):
    customers.create()
    names = ["idle_in_transaction_session_timeout", "transaction_timeout"][: 1 + (db.info.server_version >= 170_000)]
    db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
    for name in names:
        db.execute(f"ALTER DATABASE {database_name} SET {name} = '1s'")
    calls, form = [], runs.form_entities

    def slowly(*arguments):
        calls.append(1)
        time.sleep(1.5 if len(calls) == 1 else 0)
        return form(*arguments)

    monkeypatch.setattr(runs, "form_entities", slowly)
    assert (customers.work().groups(), len(calls)) == (PLANTED, 1)


def test_a_step_that_kills_its_worker_stops_the_matcher(customers, db, url):
    customers.create()
    db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
    ends = [run_doomed(url, "runs", "form_entities") for _ in range(4)]
    assert [end.returncode for end in ends] == [-signal.SIGKILL] * 3 + [1]
    assert "cut short" in ends[1].stderr
    assert customers.status("state") == "failed" and '"link" keeps failing' in customers.status("problem")
    db.execute("SELECT pgmatch.resume('people')")
    assert customers.work().groups() == PLANTED


def test_a_row_that_kills_its_worker_is_parked(matched, db, url):
    matched.insert(104, misspelt(4))
    db.execute(f"UPDATE {matched.private('queue')} SET attempts = pgmatch._limit('attempts') - 1")
    assert run_doomed(url, "service", "absorb").returncode == -signal.SIGKILL
    [parked] = matched.status("parked")
    assert parked["id"] == "104" and "killed" in parked["error"]


def test_a_worker_waits_out_a_read_only_server(matched, url, admin, database_name, tmp_path):
    def set_read_only(value):
        admin.execute(f"ALTER DATABASE {database_name} SET default_transaction_read_only = {value}")
        admin.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
            " WHERE datname = current_database() AND pid NOT IN (pg_backend_pid(), %s)",
            [matched.db.info.backend_pid],
        )

    log = tmp_path / "log"
    with worker(url, log) as process:
        wait_until(lambda: matched.status("worker_running"))
        set_read_only("on")
        wait_until(lambda: process.poll() is not None or "ReadOnly" in log.read_text())
        matched.insert(104, misspelt(4))
        set_read_only("off")
        assert process.poll() is None
        wait_until(lambda: [4, 104] in matched.groups())
    assert "reconnecting" in [event["message"] for event in events(log)]


@pytest.mark.parametrize("stopping", ["SELECT pgmatch.pause('people')", "ALTER TABLE customer DROP phone"])
def test_health_fails_for_a_stopped_matcher_with_changes_waiting(matched, db, url, stopping):
    db.execute("SELECT pgmatch._work_heartbeat(gen_random_uuid(), true)")
    command(url, "health", "--max-lag", 0)
    matched.insert(104, misspelt(4))
    db.execute(stopping)
    assert matched.work().status("state") == "paused"
    db.execute("SELECT pgmatch._work_heartbeat(gen_random_uuid(), true)")
    assert "people" in command(url, "health", "--max-lag", 0, fails=True).stderr


def test_a_lane_that_loses_its_connection_says_so(customers, admin, monkeypatch, caplog):
    connect, cut = runs._connect, []

    def cut_off_once(matcher):
        if not cut:
            cut.append(admin.execute("SELECT pg_terminate_backend(%s, 60000)", [matcher.connection.info.backend_pid]))
        connect(matcher)

    monkeypatch.setattr(runs, "_connect", cut_off_once)
    assert customers.create().match().groups() == PLANTED
    assert {"a lane is reconnecting", "the last attempt was cut short"} <= set(caplog.messages)


def test_too_wide_an_embedding_is_refused_at_its_first_rows(customers, monkeypatch):
    embedded = set()

    def wide(texts, model):
        embedded.update(texts)
        return np.ones((len(texts), 4096), np.float32)

    monkeypatch.setattr(vectors, "semantic_vectors", wide)
    with pytest.raises(PgmatchError, match="4096 dimensions"):
        customers.create(1500, copies=0).match(embedding_model="wide", range_size=100)
    assert len(embedded) < 1500

import threading

import pytest

from pgmatch.database.install import uninstall
from pgmatch.errors import PgmatchError
from pgmatch.worker import runs, service
from tests.customers import PLANTED, misspelt, person
from tests.worker.processes import events, wait_until, worker


def test_a_running_worker_serves_new_matchers_and_changes_then_stops_cleanly(customers, db, url, tmp_path):
    log = tmp_path / "log"
    with worker(url, log) as process:
        customers.create()
        db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
        wait_until(lambda: customers.status("state") == "ready")
        customers.insert(104, misspelt(4))
        wait_until(lambda: customers.groups() == [*PLANTED, [4, 104]])
        assert customers.status("worker_running")
        process.terminate()
        assert process.wait() == 0
    assert not customers.status("worker_running")
    assert any(event.get("matcher") == "people" for event in events(log))
    assert person(4)[0].lower() not in log.read_text().lower()


def test_a_worker_stops_at_a_schema_that_it_does_not_know(db, url, tmp_path):
    with worker(url, tmp_path / "log") as process:
        wait_until(lambda: db.execute("SELECT pgmatch._worker_running()").fetchone()[0])
        db.execute("UPDATE pgmatch.alembic_version SET version_num = '9999'")
        assert process.wait() != 0


def test_uninstall_goes_through_beside_a_running_worker(db, database, url, tmp_path):
    db.execute("CREATE TABLE firm (id int PRIMARY KEY, name text)")
    db.execute("SELECT pgmatch.create_matcher('m' || n, 'firm') FROM generate_series(1, 14) n")
    with worker(url, tmp_path / "log") as process:
        wait_until(lambda: db.execute("SELECT bool_and(state = 'ready') FROM pgmatch.status").fetchone()[0])
        assert uninstall(database)
        assert process.wait() != 0


def test_a_row_that_keeps_failing_is_parked_and_the_rest_go_on(matched, db, caplog):
    records = matched.private("records")
    db.execute(f"ALTER TABLE {records} ADD CONSTRAINT poison CHECK (key <> '105')")
    matched.copy([(100 + n, *misspelt(n)) for n in (4, 5, 6)])
    assert matched.work().groups() == [*PLANTED, [4, 104], [6, 106]]
    assert (matched.status("failures"), matched.status("pending")) == (1, 0)
    assert matched.status("parked") == [{"source": "customer", "id": "105", "error": "CheckViolation, SQLSTATE 23514"}]
    assert person(5)[0].lower() not in str([record.__dict__ for record in caplog.records]).lower()
    db.execute(f"ALTER TABLE {records} DROP CONSTRAINT poison; SELECT pgmatch.reconcile('people')")
    assert [5, 105] in matched.work().groups()
    matched.assert_current()


def test_a_run_that_keeps_failing_says_so_and_resumes_where_it_was(customers, db, monkeypatch):
    customers.create()
    with monkeypatch.context() as patch:
        patch.setattr(runs, "form_entities", lambda *_: 1 / 0)
        with pytest.raises(PgmatchError, match=r'"link" keeps failing \(ZeroDivisionError\)'):
            customers.match()
    assert customers.status("state") == "failed"
    db.execute("SELECT pgmatch.resume('people')")
    assert (customers.work().groups(), customers.status("model")) == (PLANTED, 1)


def test_writes_during_a_first_load_reach_the_views(customers, db, database):
    customers.create(0, copies=0).copy([(n, *person(n)) for n in range(1000, 3100)])
    db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
    steps = []

    def write(name, step, done, total):
        if step not in steps and step != "changes":
            steps.append(step)
            customers.insert(len(steps), misspelt(1000 + len(steps)))
            db.execute("DELETE FROM customer WHERE id = %s", [2000 + len(steps)])

    lock = threading.Lock()
    service.run_once(database, progress=lambda *at: lock.acquire() and (write(*at), lock.release()))
    assert customers.groups() == [[n, 1000 + n] for n in range(1, len(steps) + 1)]
    customers.assert_current()


def test_a_first_load_starves_nobody_and_a_rebuild_shows_the_old_result_until_it_ends(
    matched, db, database, monkeypatch
):
    db.execute("CREATE TABLE other AS TABLE customer; ALTER TABLE other ADD PRIMARY KEY (id)")
    db.execute("SELECT pgmatch.create_matcher('others', 'other')")
    matched.work()
    old = matched.rows("TABLE pgmatch.others_members ORDER BY id")
    held, release, publish = threading.Event(), threading.Event(), runs._publish
    monkeypatch.setattr(runs, "_publish", lambda *arguments: (publish(*arguments), held.set(), release.wait()))
    db.execute("DELETE FROM other WHERE id > 100; SELECT pgmatch.rebuild('others')")
    thread = threading.Thread(target=matched.work)
    thread.start()
    try:
        wait_until(held.is_set)
        matched.insert(104, misspelt(4))
        wait_until(lambda: [4, 104] in matched.groups())
        assert matched.rows("TABLE pgmatch.others_members ORDER BY id") == old
    finally:
        release.set()
        thread.join()
    assert matched.rows("SELECT count(*), max(entity_size) FROM pgmatch.others_members") == [(30, 1)]

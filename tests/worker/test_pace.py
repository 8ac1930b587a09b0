"""A worker with nothing to do leaves the server alone, and still notices everything."""

import threading
from collections import Counter
from contextlib import contextmanager

from pgmatch.worker import pace, service
from pgmatch.worker.queries import scheduling
from pgmatch.worker.queries.scheduling import Due
from tests.customers import misspelt
from tests.worker.processes import wait_until

WAITING = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'"
IDLE = [Due(number, f"m{number}", None, False, False, False, False, False) for number in range(50)]


@contextmanager
def serving(database):
    running = service.Service(database)
    thread = threading.Thread(target=running.run)
    thread.start()
    try:
        yield running
    finally:
        running.stop()
        thread.join()


def sweeps(seconds, due_at=lambda second: IDLE, checksums_at=lambda second: {}):
    """The second and the matcher of each sweep."""
    now, made = 0, []
    schedule = pace.Pace(lambda: now)
    for now in range(seconds):
        schedule.observe(due_at(now), checksums_at(now))
        made += [(now, due.id) for due in due_at(now) if schedule.take_sweep(due)]
    return made


def test_quiet_matchers_are_swept_one_at_a_time_and_none_is_left_out():
    late = [matcher for second, matcher in sweeps(1030) if second >= pace.QUIET_AFTER_SECONDS]
    assert Counter(late) == dict.fromkeys(range(50), 1)


def test_work_or_a_changed_table_wakes_only_its_own_matcher():
    made = sweeps(
        105,
        lambda second: [due._replace(queued=(second, due.id) == (100, 7)) for due in IDLE],
        lambda second: {9: str(second >= 100)},
    )
    assert Counter(matcher for second, matcher in made if second >= 100) == {7: 5, 9: 5}


def test_a_waiting_worker_holds_no_lock_and_wakes_for_writes_and_schema_changes(matched, db, database, monkeypatch):
    monkeypatch.setattr(pace, "QUIET_AFTER_SECONDS", 0.2)
    monkeypatch.setattr(pace, "QUIET_SWEEP_SECONDS", 1000)
    monkeypatch.setattr(pace, "SWEEP_SECONDS", 0)
    monkeypatch.setattr(service, "WAIT_SECONDS", 1)
    unlocked = WAITING + " AND pid NOT IN (SELECT pid FROM pg_locks WHERE locktype <> 'virtualxid')"
    with serving(database):
        wait_until(lambda: matched.rows(unlocked))
        matched.insert(104, misspelt(4))
        wait_until(lambda: [4, 104] in matched.groups())
        wait_until(lambda: matched.rows(unlocked))
        db.execute("ALTER TABLE customer DISABLE TRIGGER USER")
        matched.insert(105, misspelt(5))
        wait_until(lambda: [5, 105] in matched.groups())


def test_the_checksum_of_a_table_ignores_its_rows_and_follows_its_definition(matched, db):
    seen = [scheduling.table_checksums(db)]
    matched.insert(104, misspelt(4))
    assert scheduling.table_checksums(matched.work().db) == seen[0]
    for change in ("RENAME phone TO mobile", "ALTER email TYPE varchar(99)", "RENAME TO client"):
        db.execute(f"ALTER TABLE customer {change}")
        assert scheduling.table_checksums(db) not in seen
        seen.append(scheduling.table_checksums(db))
    db.execute("DROP TABLE client")
    assert scheduling.table_checksums(db) not in seen


def test_a_matcher_whose_turn_is_stuck_delays_no_other(matched, db, database, monkeypatch):
    db.execute("CREATE TABLE other AS TABLE customer; ALTER TABLE other ADD PRIMARY KEY (id)")
    db.execute("SELECT pgmatch.create_matcher('others', 'other')")
    matched.work().insert(104, misspelt(4), table="other")
    stuck, release, absorb = threading.Event(), threading.Event(), service.absorb

    def absorb_unless_others(matcher, entries):
        if matcher.setup.name == "others":
            stuck.set()
            release.wait()
        absorb(matcher, entries)

    monkeypatch.setattr(service, "absorb", absorb_unless_others)
    with serving(database):
        try:
            wait_until(stuck.is_set)
            matched.insert(104, misspelt(4))
            wait_until(lambda: [4, 104] in matched.groups())
        finally:
            release.set()

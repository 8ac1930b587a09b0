"""Live changes go on during a rebuild, and the rebuild ends with them."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest
from psycopg.types.json import Jsonb

from pgmatch.worker import runs
from tests.customers import COLUMNS, DEFINITION, PLANTED, misspelt, person
from tests.worker.processes import events, wait_until, worker
from tests.worker.test_chaos import write
from tests.worker.test_runs import GOLDEN, written_afresh

STRANGERS = range(1000, 1100)
REWRITE = f"UPDATE customer SET ({COLUMNS}) = (%s, %s, %s, %s, %s) WHERE id = %s"


@contextmanager
def rebuilding(customers, monkeypatch, start="SELECT pgmatch.rebuild('people')", until="_publish"):
    """A worker that goes no further than this function of its run until the block ends."""
    held, release, step = threading.Event(), threading.Event(), getattr(runs, until)
    monkeypatch.setattr(runs, until, lambda *arguments: (held.set(), release.wait(), step(*arguments)))
    customers.db.execute(start)
    thread = threading.Thread(target=customers.work)
    thread.start()
    try:
        wait_until(held.is_set)
        yield
    finally:
        release.set()
        thread.join()


def enlarged(customers):
    """A matcher with so many rows for its `range_size` that a rebuild has the step `settle`."""
    customers.create().copy([(key, *person(key)) for key in STRANGERS])
    return customers.match(range_size=100)


def settle(customers, left=0):
    wait_until(lambda: customers.status("pending") == 1 + left)  # the run counts as one


@pytest.mark.parametrize("channels", [["keys"], ["keys", "words", "vectors"]])
def test_changes_are_served_at_once_and_outlast_the_rebuild(customers, db, monkeypatch, channels):
    matched = customers.create().match(channels=channels)
    with rebuilding(matched, monkeypatch):
        matched.insert(104, misspelt(4))
        db.execute("DELETE FROM customer WHERE id = 1")
        db.execute(REWRITE, [*person(700), 102])
        db.execute(REWRITE, [*misspelt(5), 20])
        matched.decide(6, 7, True)
        settle(matched)
        assert matched.groups() == [[3, 103], [4, 104], [5, 20], [6, 7]]
        assert (matched.status("state"), matched.status("model")) == ("rebuilding", 1)
        served = matched.entities(), matched.flags(), matched.rows("TABLE pgmatch.people_history")
    assert (matched.entities(), matched.flags(), matched.rows("TABLE pgmatch.people_history")) == served
    assert matched.status("model") == 2
    matched.insert(1, person(1))
    matched.insert(204, person(4))
    assert matched.work().groups() == [[1, 101], [3, 103], [4, 104, 204], [5, 20], [6, 7]]
    matched.assert_current()


def test_a_row_that_was_queued_before_the_rebuild_waits_for_it(matched, db, monkeypatch):
    matched.insert(104, person(600))
    with rebuilding(matched, monkeypatch):
        db.execute(REWRITE, [*misspelt(4), 104])
        matched.insert(105, misspelt(5))
        settle(matched, left=2)
        assert matched.groups() == [*PLANTED, [5, 105]]
    assert matched.groups() == [*PLANTED, [4, 104], [5, 105]]
    matched.assert_current()


@pytest.mark.parametrize("cause", ["reconcile('people')", """set_options('people', '{"k": 7}')"""])
def test_changes_wait_if_the_build_in_use_is_out_of_date(matched, db, monkeypatch, cause):
    with rebuilding(matched, monkeypatch, f"SELECT pgmatch.{cause}, pgmatch.rebuild('people')"):
        matched.insert(104, misspelt(4))
        assert matched.rows("SELECT entries FROM pgmatch._work_begin_batch(1, 10, true)") == [(None,)]
        assert matched.one("SELECT pgmatch._live_after(1)") is None
    assert matched.groups() == [*PLANTED, [4, 104]]


def test_a_large_rebuild_writes_the_scores_of_steady_entities_before_it_stops_changes(customers, db, monkeypatch):
    matched = enlarged(customers)
    members, edges = matched.private("members"), matched.private("edges")
    scores = "SELECT id, match_score FROM pgmatch.people_entities WHERE entity_size > 1 ORDER BY 1"
    tree = f"SELECT left_record, right_record, score FROM {edges} WHERE accepted ORDER BY 1, 2"
    true_scores, true_tree = dict(matched.rows(scores)), matched.rows(tree)
    db.execute(f"UPDATE {members} SET score = 0.75 WHERE size > 1; UPDATE {edges} SET score = 0.75 WHERE accepted")
    # As if the old model had joined 7 to the entity of 1, which the new one undoes.
    db.execute(f"""UPDATE {members} m SET entity = one.entity, size = 3, root = m.key = '1', score = 0.75
                   FROM {members} one WHERE one.key = '1' AND m.key IN ('1', '7', '101')""")
    before = matched.entities()
    with rebuilding(matched, monkeypatch):
        assert matched.entities() == before
        assert dict(matched.rows(scores)) == true_scores | dict.fromkeys([1, 7, 101], 0.75)
    assert (dict(matched.rows(scores)), matched.rows(tree)) == (true_scores, true_tree)
    assert matched.rows(GOLDEN) == written_afresh(matched)


@pytest.mark.parametrize("until", ["_score", "_link", "_publish"])
def test_random_writes_during_a_rebuild_give_the_entities_of_a_first_load(customers, db, monkeypatch, until):
    matched = enlarged(customers)
    rng, people = random.Random(5), {key: key % 100 for key in matched.entities() if key not in STRANGERS}
    with rebuilding(matched, monkeypatch, until=until):
        for turn in range(60):
            key, number = rng.choice([*range(1, 20), *range(200, 210)]), rng.randrange(1, 60)
            if rng.random() < 0.3:
                db.execute("DELETE FROM customer WHERE id = %s", [key])
                people.pop(key, None)
            else:
                db.execute(REWRITE, [*person(number), key]) if key in people else matched.insert(key, person(number))
                people[key] = number
            if turn in (15, 30, 45):
                settle(matched)
    groups = [sorted(key for key in people if people[key] == number) for number in set(people.values())]
    assert matched.groups() == sorted(group for group in groups if len(group) > 1)
    matched.assert_current()
    assert matched.rows(GOLDEN) == written_afresh(matched)


@pytest.mark.parametrize("aliases", [{}, {"alias_of": "listing"}])
def test_changes_to_a_reference_outlast_the_rebuild(customers, db, monkeypatch, aliases):
    customers.create(copies=0)
    db.execute(f"CREATE TABLE listed (id int PRIMARY KEY, {DEFINITION}, listing int)")
    customers.copy([(n, *person(n)) for n in range(10, 60)], "listed")
    db.execute("UPDATE listed SET listing = CASE id WHEN 10 THEN 11 ELSE id END")
    db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
    db.execute("SELECT pgmatch.add_source('people', 'listed', options => %s)", [Jsonb({"reference": True} | aliases)])
    with rebuilding(customers.work(), monkeypatch):
        db.execute("DELETE FROM listed WHERE id = 10")
        db.execute("INSERT INTO listed VALUES (1, %s, %s, %s, %s, %s, 1)", person(1))
        assert (customers.one("SELECT pgmatch._live_after(1)") is None) == bool(aliases)
        settle(customers, left=2 if aliases else 0)
    best = dict(customers.rows("SELECT id, reference_id FROM pgmatch.people_best"))
    assert [best[key] for key in ("1", "10", "11")] == ["1", None, "11"]


def test_no_write_is_lost_in_a_rebuild(customers, db, database, url, tmp_path):
    customers.create(0, copies=0).copy([(key, *person(key % 500)) for key in range(600)])
    customers.match(auto_retrain=False, guard="off")
    log, rounds = tmp_path / "log", count()
    with worker(url, log), ThreadPoolExecutor(2) as pool:
        db.execute("SELECT pgmatch.rebuild('people')")
        while customers.status("model") == 1:
            list(pool.map(write, [database] * 2, range(2), [next(rounds)] * 2))
        wait_until(lambda: customers.status("pending") == 0)
    customers.assert_current()
    assert not [event for event in events(log) if event["message"].endswith("failed")]
    copy = f"SELECT key::int, raw[1], raw[2], nullif(raw[4], '') FROM {customers.private('rows')} ORDER BY 1"
    assert customers.rows(copy) == customers.rows("SELECT id, first_name, last_name, phone FROM customer ORDER BY 1")
    members = f"SELECT record, key FROM {customers.private('members')} ORDER BY 1"
    assert customers.rows(members) == customers.rows(f"SELECT id, key FROM {customers.private('records')} ORDER BY 1")

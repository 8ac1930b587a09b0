"""Live changes go on during a rebuild, and the rebuild ends with them."""

import random
import threading
from contextlib import contextmanager

import pytest

from pgmatch.worker import runs
from tests.customers import COLUMNS, PLANTED, misspelt, person
from tests.worker.processes import wait_until

REWRITE = f"UPDATE customer SET ({COLUMNS}) = (%s, %s, %s, %s, %s) WHERE id = %s"


@contextmanager
def rebuilding(customers, monkeypatch, start="SELECT pgmatch.rebuild('people')"):
    """A worker that has trained its new model, and goes no further until the block ends."""
    held, release, train = threading.Event(), threading.Event(), runs.train
    monkeypatch.setattr(runs, "train", lambda *arguments: (train(*arguments), held.set(), release.wait())[0])
    customers.db.execute(start)
    worker = threading.Thread(target=customers.work)
    worker.start()
    try:
        wait_until(held.is_set)
        yield
    finally:
        release.set()
        worker.join()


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


def test_random_writes_during_a_rebuild_give_the_entities_of_a_first_load(matched, db, monkeypatch):
    rng, people = random.Random(5), {key: key % 100 for key in matched.entities()}
    with rebuilding(matched, monkeypatch):
        for write in range(60):
            key, number = rng.choice([*range(1, 20), *range(200, 210)]), rng.randrange(1, 60)
            if rng.random() < 0.3:
                db.execute("DELETE FROM customer WHERE id = %s", [key])
                people.pop(key, None)
            else:
                db.execute(REWRITE, [*person(number), key]) if key in people else matched.insert(key, person(number))
                people[key] = number
            if write in (15, 30, 45):
                settle(matched)
    groups = [sorted(key for key in people if people[key] == number) for number in set(people.values())]
    assert matched.groups() == sorted(group for group in groups if len(group) > 1)
    matched.assert_current()

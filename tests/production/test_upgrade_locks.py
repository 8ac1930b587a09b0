"""An upgrade beside readers of pgmatch's views."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from pgmatch.database import locks
from pgmatch.database.install import install
from pgmatch.errors import PgmatchError

WAITING = "SELECT EXISTS (SELECT FROM pg_locks WHERE NOT granted AND relation = 'pgmatch.people_golden'::regclass)"


def test_a_reader_of_two_views_is_no_deadlock_victim(matched, db, database, admin):
    with ThreadPoolExecutor() as pool:
        with db.transaction():
            db.execute("TABLE pgmatch.people_golden")
            installing = pool.submit(install, database)
            while not installing.done() and admin.execute(WAITING).fetchone() == (False,):
                pass
            assert len(matched.entities()) == 33
        installing.result()


def test_an_upgrade_gives_up_on_a_long_reader(matched, db, database, monkeypatch):
    monkeypatch.setattr(locks, "TRIES", [0.1])
    with db.transaction(), pytest.raises(PgmatchError, match="a long transaction"):
        db.execute("TABLE pgmatch.people_golden")
        install(database)

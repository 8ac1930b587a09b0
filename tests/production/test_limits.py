"""The limits are stated once, and work that reaches them fits in a bounded amount of memory."""

import os
import random
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest
from psycopg import errors

from pgmatch.database.connection import Database
from tests import servers
from tests.customers import SYLLABLES, Customers, person

SERVER_MEGABYTES, WORKER_MEGABYTES = 512, 1024  # for each process, besides shared buffers
COPIES = 1000


def limit(db, name):
    return db.execute("SELECT pgmatch._limit(%s)", [name]).fetchone()[0]


def create_wide(db, width):
    columns = [f"c{n}" for n in range(width)]
    db.execute(f"CREATE TABLE wide (id int PRIMARY KEY, {', '.join(f'{column} text' for column in columns)})")
    return columns


def test_the_manual_states_every_limit(db):
    manual = (Path(__file__).parents[2] / "docs/dba.md").read_text()
    stated = {
        name: int(value.replace(",", "")) for name, value in re.findall(r"(?m)^\| `(\w+)` \| ([\d,]+) \|", manual)
    }
    [(source,)] = db.execute("SELECT prosrc FROM pg_proc WHERE oid = 'pgmatch._limit'::regproc")
    assert stated == {name: limit(db, name) for name in re.findall(r"WHEN '(\w+)'", source)}


def test_one_past_a_limit_is_refused(db):
    columns = create_wide(db, limit(db, "columns") + 1)
    with pytest.raises(errors.TooManyColumns):
        db.execute("SELECT pgmatch.create_matcher('wide', 'wide', %s)", [columns])
    with pytest.raises(errors.InvalidParameterValue, match="from 1 to"):
        db.execute("SELECT pgmatch.create_matcher('wide', 'wide', '{c0}', %s)", [f'{{"k": {limit(db, "k") + 1}}}'])
    with pytest.raises(errors.InvalidName):
        db.execute("SELECT pgmatch.create_matcher(%s, 'wide', '{c0}')", ["w" * (limit(db, "name_length") + 1)])


def run_capped(megabytes, *arguments):
    """Python, with a cap on the memory of it and of each process that it starts. A thread's stack counts."""
    threads = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"], "1")
    subprocess.run(
        [sys.executable, *map(str, arguments)],
        env=os.environ | threads,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20,) * 2),
        check=True,
    )


@pytest.fixture
def capped():
    """The URL of an installed database on a server whose processes are capped."""
    with servers.embedded() as server:
        server.stop()
        start = (
            f"import sys, pathlib, {type(server).__module__} as s; s.Server(pathlib.Path(sys.argv[1]), {server.major})"
        )
        run_capped(SERVER_MEGABYTES, "-c", start + ".start()", server.home)
        with servers.Cluster(server.start()) as cluster:
            yield cluster.url(cluster.create_installed_database())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_DATA")
def test_work_at_every_limit_fits_under_a_memory_cap(capped):
    rng = random.Random(0)
    with (database := Database(capped)).connect() as db:
        with pytest.raises(errors.OutOfMemory):
            db.execute("SELECT length(repeat('x', %s))", [(SERVER_MEGABYTES + 1) << 20])

        def text():
            words = ("".join(rng.choices(SYLLABLES, k=4)) for _ in range(limit(db, "value_length") // 9 + 1))
            return " ".join(words)

        columns = create_wide(db, limit(db, "columns"))
        rows = [[text() for _ in columns] for _ in range(3)]
        insert = f"INSERT INTO wide VALUES (%s{', %s' * len(columns)})"
        db.cursor().executemany(insert, [[n, *row] for n, row in enumerate(rows)])
        db.execute("SELECT pgmatch.create_matcher('wide', 'wide', %s, %s)", [columns, f'{{"k": {limit(db, "k")}}}'])
        db.execute(insert, [100, rows[0][0] + "x" * 20_000_000, *rows[0][1:]])

        people = Customers(db, database).create(count=30, copies=0)
        people.copy([(1000 + n, *person(0)) for n in range(COPIES)])
        db.execute("SELECT pgmatch.create_matcher('people', 'customer', NULL, %s)", [f'{{"k": {limit(db, "k")}}}'])
        run_capped(WORKER_MEGABYTES, "-m", "pgmatch", "worker", "--once", "--db", capped)

        assert people.rows("SELECT id FROM pgmatch.wide_entities WHERE entity_size = 2 ORDER BY id") == [(0,), (100,)]
        assert people.rows("SELECT id, duplicate_of FROM pgmatch.wide_flags") == [("100", "0")]
        assert [len(group) for group in people.groups()] == [COPIES]
        assert people.rows("SELECT DISTINCT state, pending, failures FROM pgmatch.status") == [("ready", 0, 0)]

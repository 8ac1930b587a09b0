import json
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import Jsonb

from pgmatch.worker import embedding
from pgmatch.worker.service import run_once
from tests.customers import misspelt, person
from tests.production.company import command
from tests.worker.processes import wait_until
from tests.worker.test_parts import result

# Despite its name, this keeps Ray on loopback on every system. It is read on import.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
ray = pytest.importorskip("ray", reason='needs the extra "ray"')

STAGING = """SELECT count(*) FROM pg_stat_activity
             WHERE datname = current_database() AND wait_event_type = 'Lock' AND query LIKE '%stage_members%'"""


@pytest.fixture
def two_nodes(monkeypatch):
    """Two nodes that take tasks, beside a head that takes none, all on loopback."""
    from ray.cluster_utils import Cluster

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("PGMATCH_RAY_TASKS", "2")
    node = {"node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    with tempfile.TemporaryDirectory(prefix="ray") as folder:
        # Without this file the head asks cloud metadata services where it runs, even with usage reporting off.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
        monkeypatch.setenv("HOME", folder)
        monkeypatch.setenv("RAY_TMPDIR", folder)
        head = node | {"num_cpus": 0, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            yield cluster, [cluster.add_node(num_cpus=1, **node) for _ in range(2)], Path(folder)
        finally:
            ray.shutdown()
            cluster.shutdown()


def test_a_cluster_gives_the_local_entities_even_when_a_node_dies(customers, db, database, url, two_nodes, monkeypatch):
    cluster, nodes, logs = two_nodes
    customers.create(0, copies=0).copy([(n, *person(n)) for n in range(500)])
    customers.copy([(1000 + n, *misspelt(n)) for n in range(0, 500, 5)])

    def start_again(channels):
        options = Jsonb({"range_size": 200, "channels": channels})
        db.execute("SELECT pgmatch.drop_matcher(name) FROM pgmatch.status")
        db.execute("SELECT pgmatch.create_matcher('people', 'customer', options => %s)", [options])
        return customers

    scanned, embedded = (result(start_again(channels).work()) for channels in (["keys"], ["keys", "vectors"]))
    assert len(customers.groups()) == 100

    start_again(["keys", "vectors"])
    monkeypatch.delattr(embedding, "embed")  # so only the nodes can
    run_once(database, ray=cluster.address)
    assert result(customers) == embedded

    start_again(["keys"])
    with ThreadPoolExecutor(1) as pool:
        with database.connect() as blocker, blocker.transaction():
            # Holds both nodes in the middle of linking.
            blocker.execute(f"LOCK TABLE {customers.private('new_members')}")
            run = pool.submit(command, url, "worker", "--once", "--ray", cluster.address)
            wait_until(lambda: run.done() or customers.one(STAGING) == 2)
            cluster.remove_node(nodes[0], allow_graceful=False)
        events = [json.loads(line) for line in run.result().stderr.splitlines() if line.startswith("{")]
    done_here = {event["step"] for event in events if event["message"] == "task done"}
    assert "publish" in done_here and done_here.isdisjoint({"scan", "rank", "score", "link"})
    assert result(customers) == scanned
    customers.assert_current()

    password = re.compile(conninfo_to_dict(url)["password"].encode())
    files = [Path(folder, name) for folder, _, names in os.walk(logs) for name in names]
    assert len(files) > 5
    assert [file for file in files if file.is_file() and password.search(file.read_bytes())] == []

"""Real worker processes."""

import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path


def start(url, log):
    with open(log, "a") as file:
        return subprocess.Popen([Path(sys.executable).with_name("pgmatch"), "worker", "--db", url], stderr=file)


@contextmanager
def worker(url, log):
    process = start(url, log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def events(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def wait_until(condition):
    """The limit only ends a test that would hang."""
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)

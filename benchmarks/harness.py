"""What the benchmarks share: arguments, a throwaway embedded server, generated people, and measuring."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from pgmatch.database.embedded.server import Server
from pgmatch.learning.evaluation import cluster_quality

HERE = Path(__file__).resolve().parent
PGMATCH = Path(sys.executable).with_name("pgmatch")


def parser(description: str | None) -> argparse.ArgumentParser:
    def folder(text: str) -> Path:
        if not Path(text).is_dir():
            raise argparse.ArgumentTypeError(f"{text} is no folder. docs/benchmarks.md says how to fill it.")
        return Path(text).resolve()

    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("--data", type=folder, default=str(HERE / "data"), help="the folder with the sets")
    arguments.add_argument("--seed", type=int, default=11)
    return arguments


def people_parser(description: str | None) -> argparse.ArgumentParser:
    """For a benchmark on one table of generated people."""
    arguments = parser(description)
    arguments.add_argument("rows", type=int, nargs="?", default=100_000)
    return arguments


@contextmanager
def workplace() -> Iterator[tuple[Path, str]]:
    """A scratch folder, and the URL of a new embedded server that is running and has pgmatch installed."""
    compileall.compile_dir(HERE.parent / "pgmatch", quiet=2)  # as pip does, or each command may compile it again
    with tempfile.TemporaryDirectory(prefix="pgmatch-") as folder:
        os.environ["PGMATCH_HOME"] = f"{folder}/home"
        os.environ.pop("PGMATCH_DATABASE_URL", None)
        try:
            timed(PGMATCH, "install")
            yield Path(folder), Server().start()
        finally:
            Server().stop("immediate")


def people(data: Path, rows: int, seed: int) -> Path:
    """A folder with records.csv and truth.csv, kept for the next run."""
    folder = Path(tempfile.gettempdir()) / f"pgmatch-people-{rows}-{seed}"
    if not (folder / "truth.csv").exists():
        timed(sys.executable, HERE / "make_people.py", rows, folder, "--seed", seed, "--data", data)
    return folder


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_gb: float
    log: str


def timed(*command: object) -> Timed:
    with tempfile.TemporaryFile("w+") as log:
        started = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        log.seek(0)
        if status:
            sys.exit(log.read())
        return Timed(seconds, usage.ru_maxrss / (1 << (30 if sys.platform == "darwin" else 20)), log.read())


def splink(python: str, folder: Path, out: Path) -> Timed:
    return timed(python, HERE / "splink_people.py", folder / "records.csv", out)


def step_seconds(log: str) -> dict[str, float]:
    """Task time by step, from a worker's log. Tasks that ran side by side add up."""
    steps: dict[str, float] = defaultdict(float)
    for event in map(json.loads, log.splitlines()):
        if event["message"] == "task done":
            steps[event["step"]] += event["seconds"]
    return steps


def f1(out: Path, truth: Path) -> float:
    """Pairwise, in percent, of a file with id and entity_id."""
    found = pl.read_csv(out, columns=["id", "entity_id"]).join(pl.read_csv(truth), on="id")
    return 100 * cluster_quality(found["entity_id"].to_numpy(), found["entity"].to_numpy()).pairwise.f1


def milliseconds(action: Callable[..., object], cases: Iterable[tuple[object, ...]]) -> np.ndarray:
    """How long `action` took for each case."""
    times = []
    for case in cases:
        started = time.perf_counter()
        action(*case)
        times.append(time.perf_counter() - started)
    return 1000 * np.array(times)


def show(name: str, figure: str) -> None:
    print(f"{name:52}{figure}", flush=True)

"""How much of this machine a worker uses, and work spread over that much."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

# Each core in use may cost a database connection, hence the cap.
CORES = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)

Part = TypeVar("Part")
Result = TypeVar("Result")


def on_every_core(work: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """Threads will do, since the libraries that compare records release the GIL for most of their work."""
    if len(parts) == 1:
        return [work(parts[0])]
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(work, parts))

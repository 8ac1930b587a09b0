"""How much of this machine a worker uses."""

import os

# Each core in use may cost a database connection, hence the cap.
CORES = min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 8)

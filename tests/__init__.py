"""Settings of the test process, which must come before the libraries are imported."""

import gc
import os

# The libraries hold a great many objects, and every full collection goes through them all.
gc.set_threshold(100_000)

# Idle threads would spin on the cores that the server and the other test processes need.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import gc
import weakref

import polars as pl

from pgmatch.jobs.rows import beside


def test_a_slice_is_freed_without_waiting_for_the_garbage_collector():
    theirs = pl.DataFrame({"entity_id": [1], "pgmatch_entity_id": [2]})
    held = weakref.ref(theirs)
    gc.disable()
    try:
        assert beside(theirs, pl.DataFrame({"entity_id": [3]})).columns[-1] == "pgmatch_pgmatch_entity_id"
        del theirs
        assert held() is None
    finally:
        gc.enable()

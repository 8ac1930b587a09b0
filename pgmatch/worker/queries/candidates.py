"""The candidates that a run has found, kept until it scores them.

A parcel holds those of a stretch of ids, so a million records' are read as a thousand rows, and one record's as one.
pgmatch._store_candidates packs them in the same way.
"""

import numpy as np

from pgmatch.compare.records import Ints, distinct
from pgmatch.worker.queries.parts import Parts
from pgmatch.worker.scan import Found

TOPIC, STRETCH_BITS = "candidates", 10
PACKED = np.dtype(">i8")  # a record, then its candidate
PARCELS_PER_CALL = 200


def store(parts: Parts, found: Found) -> None:
    if len(found.records):
        pairs = np.stack(found, axis=1)[np.argsort(found.records, kind="stable")]
        stretches, starts = np.unique(pairs[:, 0] >> STRETCH_BITS, return_index=True)
        parts.send_packed(TOPIC, stretches, [own.tobytes() for own in np.split(pairs.astype(PACKED), starts[1:])])


def of(parts: Parts, ids: Ints) -> Found:
    """Those of these ascending ids."""
    stretches, kept = distinct(ids >> STRETCH_BITS), [np.empty((0, 2), np.int64)]
    for start in range(0, len(stretches), PARCELS_PER_CALL):
        packed = b"".join(parts.collect_packed(TOPIC, stretches[start : start + PARCELS_PER_CALL]))
        pairs = np.frombuffer(packed, PACKED).astype(np.int64).reshape(-1, 2)
        kept.append(pairs[ids.take(np.searchsorted(ids, pairs[:, 0]), mode="clip") == pairs[:, 0]])
    return Found(*np.ascontiguousarray(np.concatenate(kept).T))

"""Why linkage left apart a pair whose score reaches the threshold. It is stored with the pair, for `explain`."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from pgmatch.compare.records import Ints, Pairs

NO_RIVAL = -1


class Reason(IntEnum):
    DECIDED = 0  # somebody said that a record of one group is not a record of the other
    IDENTIFIER = 1  # the groups differ in a trusted identifier
    ONE_PER_SOURCE = 2  # each group has a record of the same duplicate-free source
    TIED = 3  # one of the two fits a rival equally well, and can have only one of them
    SPARSE = 4  # DBSCAN: one of the two has too few neighbours
    OUTWEIGHED = 5  # the other pairs between the groups speak against it


@dataclass(frozen=True)
class Refusals:
    """A `Reason` for each pair, and for a tied one the position of the rival."""

    pairs: Pairs
    reasons: Ints
    rivals: Ints

    @classmethod
    def all(cls, pairs: Pairs, reason: Reason) -> "Refusals":
        return cls(pairs, np.full(len(pairs), reason, np.int64), np.full(len(pairs), NO_RIVAL))

    def __add__(self, other: "Refusals") -> "Refusals":
        reasons, rivals = np.concatenate([self.reasons, other.reasons]), np.concatenate([self.rivals, other.rivals])
        return Refusals(self.pairs + other.pairs, reasons, rivals)

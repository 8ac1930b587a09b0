"""What the candidates of a link tell about its sources: which of them have no duplicates."""

from dataclasses import dataclass

import numpy as np

from pgmatch.compare.evidence import Comparer
from pgmatch.compare.levels import MISSING
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Bools, Doubles, Floats, Ints, Pairs, Records
from pgmatch.learning.compared import ComparedPairs
from pgmatch.model.rivals import RivalContext, Rivals

MOST_ACROSS = 4  # or a small source's few pairs would speak for a large one
FEW_REPEATS, SOME_REPEATS, MANY_REPEATS = 0.04, 0.2, 0.4
SURE, SURE_REPEATS = 8, 0.005  # log-odds that no look-alike reaches, and the most repeats among such links
TRACE, FAR_FEWER = 0.02, 5  # the most, where another source has at least so many times as many
MUCH_LARGER = 4


@dataclass(frozen=True)
class SameSourcePairs:
    """The candidates that some records, the `asked`, have in their own source, where few have a partner."""

    records: Records
    candidates: Pairs
    asked: Bools

    def decoys(self, comparer: Comparer, sizes: Doubles, others: Profiles, rng: np.random.Generator) -> ComparedPairs:
        """These pairs, each standing for as many as would lie across sources of these sizes.

        A pair with fewer values has fewer to disagree in. So each asked record is made to lack those that a random
        record of another source lacks, drawn from the `others`.
        """
        sources, sizes = self.records.sources, np.maximum(sizes, 1)
        seen = 1 - (1 - np.bincount(sources[self.asked], minlength=len(sizes)) / sizes) ** 2
        across = np.minimum(2 * (sizes.sum() - sizes) / sizes, MOST_ACROSS) / max(len(np.unique(sources)), 1)
        source = sources[self.candidates.left]
        decoys = ComparedPairs.of(comparer, self.candidates, across[source] / seen[source])
        asking = np.where(self.asked[self.candidates.left], self.candidates.left, self.candidates.right)
        empty = np.array([column.is_null().to_numpy() for column in others.columns])
        lacking = np.zeros((len(empty), len(sources)), np.bool_)
        for own in np.unique(sources):
            if len(pool := np.flatnonzero(others.records.sources != own)):
                lacking[:, sources == own] = empty[:, rng.choice(pool, (sources == own).sum())]
        decoys.evidence.levels[: len(empty)][lacking[:, asking]] = MISSING
        return decoys


def duplicate_free(
    rivals: Rivals, closeness: Floats, margins: Floats, complete: Bools, same: Pairs, sizes: Doubles
) -> frozenset[int]:
    """The sources in which a record rarely has two partners, even when each of theirs takes only its best."""
    sources = rivals.sources
    present = frozenset(np.flatnonzero(sizes).tolist())
    repeats, sure_repeats = {}, {}
    for source in sorted(present):
        won = RivalContext(rivals, closeness, present - {source}).settle(margins) > 0
        found, sure = (rivals.candidates[won & (margins > bar)] for bar in (0, SURE))
        sure_repeats[source] = _repeats(sure, sources, source, complete)
        repeats[source] = _repeats((found + same).distinct(), sources, source, complete)
    # Beside a source that is full of repeats, one with a trace of them is still the "one" of a many-to-one link.
    most = np.clip(max(sure_repeats.values(), default=0) / FAR_FEWER, SURE_REPEATS, TRACE)
    repeats = {source: share for source, share in repeats.items() if sure_repeats[source] <= most}
    # A much larger source offers more look-alikes, and is more likely to be somebody's clean list.
    larger = {source: sizes[source] >= MUCH_LARGER * (sizes.sum() - sizes[source]) for source in repeats}
    free = [source for source, share in repeats.items() if share <= (SOME_REPEATS if larger[source] else FEW_REPEATS)]
    least = min(min(repeats.values(), default=0), MANY_REPEATS)
    return frozenset(free or [source for source, share in repeats.items() if share <= least])


def _repeats(links: Pairs, sources: Ints, source: int, complete: Bools) -> float:
    """The share of links into this source that come from a record that already has one."""
    ends = np.concatenate([links.left[sources[links.right] == source], links.right[sources[links.left] == source]])
    ends = ends[complete[ends]]
    return 1 - len(np.unique(ends)) / len(ends) if len(ends) else 0.0

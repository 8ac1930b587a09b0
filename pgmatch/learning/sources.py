"""What the candidates of a link tell about its sources: how far they overlap, and which have no duplicates."""

from dataclasses import dataclass

import numpy as np

from pgmatch.compare.evidence import Comparer
from pgmatch.compare.records import Bools, Doubles, Floats, Ints, Pairs, Records
from pgmatch.learning.fitting import ComparedPairs
from pgmatch.model.rivals import FLOOR, RivalContext, Rivals

ALL_COVERED = 0.94  # the share of best candidates that beat the typical runner-up when every record has a partner
ONE_STYLE = 0.02  # relatives stand out a little more within a source, where they are written alike
MOST_COVERAGE = 0.9
DOUBT = 20  # records without a partner, imagined beside the real ones
MOST_ACROSS = 4  # or a small source's few pairs would speak for a large one
FEW_REPEATS, SOME_REPEATS, MANY_REPEATS = 0.04, 0.2, 0.4
SURE, SURE_REPEATS = 8, 0.005  # log-odds that no look-alike reaches, and the most repeats among such links
MUCH_LARGER = 4


@dataclass(frozen=True)
class SameSourcePairs:
    """The candidates that some records, the `asked`, have in their own source, where few have a partner."""

    records: Records
    candidates: Pairs
    asked: Bools

    def compared(self, comparer: Comparer, sizes: Doubles) -> ComparedPairs:
        """These pairs as non-matches, each standing for as many as would lie across sources of these sizes."""
        sources, sizes = self.records.sources, np.maximum(sizes, 1)
        seen = 1 - (1 - np.bincount(sources[self.asked], minlength=len(sizes)) / sizes) ** 2
        across = np.minimum(2 * (sizes.sum() - sizes) / sizes, MOST_ACROSS) / len(np.unique(sources))
        source = sources[self.candidates.left]
        return ComparedPairs.of(comparer, self.candidates, across[source] / seen[source], 0)

    def ahead(self, closeness: Floats) -> float:
        """The share of best candidates that beat the typical runner-up, by being a relative or by chance."""
        sources, rivals = self.records.sources, Rivals(self.records.sources, self.candidates)
        ahead = sum(_ahead(rivals, closeness, self.asked & (sources == source)) for source in np.unique(sources))
        return float(ahead / max(self.asked.sum(), 1)) - ONE_STYLE


def coverage(rivals: Rivals, closeness: Floats, asked: Bools, by_chance: float) -> float:
    """The share of the `asked` records that have a partner, from how many more than `by_chance` stand out."""
    count = asked.sum()
    if by_chance >= ALL_COVERED:
        return 0.0
    partners = min((_ahead(rivals, closeness, asked) - by_chance * count) / (ALL_COVERED - by_chance), count)
    return float(np.clip(partners / (count + DOUBT), 0, MOST_COVERAGE))


def _ahead(rivals: Rivals, closeness: Floats, asked: Bools) -> int:
    """How many of these records have a best candidate that is closer than the median of their runners-up."""
    podium = rivals.podium(closeness, FLOOR).reshape(2, len(rivals.sources), rivals.width)[:, asked]
    first, second = podium[:, np.arange(podium.shape[1]), podium[0].argmax(axis=1)]
    return int((first > np.median(second)).sum()) if len(first) else 0


def duplicate_free(
    rivals: Rivals, closeness: Floats, margins: Floats, covered: float, complete: Bools, same: Pairs, sizes: Doubles
) -> frozenset[int]:
    """The sources in which a record rarely has two partners, even when each of theirs takes only its best."""
    sources = rivals.sources
    present = frozenset(np.flatnonzero(sizes).tolist())
    repeats = {}
    for source in sorted(present):
        won = RivalContext(rivals, closeness, present - {source}, covered).settle(margins) > 0
        found, sure = (rivals.candidates[won & (margins > bar)] for bar in (0, SURE))
        if _repeats(sure, sources, source, complete) <= SURE_REPEATS:
            repeats[source] = _repeats((found + same).distinct(), sources, source, complete)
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

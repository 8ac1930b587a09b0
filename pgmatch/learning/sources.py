"""What the candidates of a link tell about its sources: how far they overlap, and which have no duplicates."""

import numpy as np

from pgmatch.matching.records import Bools, Doubles, Floats, Ints, Pairs
from pgmatch.matching.rivals import FLOOR, Contest, Rivals

# The share of best candidates that beat the typical runner-up when no record has a partner, and when all have.
NONE_COVERED, ALL_COVERED = 0.25, 0.9
MOST_COVERAGE = 0.9
DOUBT = 20  # records without a partner, imagined beside the real ones
FEW_REPEATS, SOME_REPEATS, MANY_REPEATS = 0.06, 0.2, 0.4
MUCH_LARGER = 4


def coverage(rivals: Rivals, closeness: Floats, complete: Bools, smallest: int) -> float:
    """The share of the smallest source's records that have a partner, judged on those whose candidates are `complete`.

    A record's runner-up shows what its best candidate would look like if it had no partner.
    """
    sources = rivals.sources
    podium = rivals.podium(closeness, FLOOR, 3).reshape(3, len(sources), rivals.width)
    podium = podium[:, complete & (sources == smallest)]
    if not podium.size:
        return 0.0
    first, second, third = podium[:, np.arange(podium.shape[1]), podium[0].argmax(axis=1)]
    ahead = 2 * (2 * first - second > np.median(2 * second - third)).sum() - len(first)
    share = (ahead / (len(first) + DOUBT) - NONE_COVERED) / (ALL_COVERED - NONE_COVERED)
    return float(np.clip(share, 0, MOST_COVERAGE))


def duplicate_free(
    rivals: Rivals, closeness: Floats, margins: Floats, covered: float, complete: Bools, same: Pairs, sizes: Doubles
) -> frozenset[int]:
    """The sources in which a record rarely has two partners, even when each of theirs takes only its best."""
    sources = rivals.sources
    present = frozenset(np.flatnonzero(sizes).tolist())
    repeats = {}
    for source in sorted(present):
        found = (Contest(rivals, closeness, present - {source}, covered).settle(margins) > 0) & (margins > 0)
        repeats[source] = _repeats((rivals.candidates[found] + same).distinct(), sources, source, complete)
    # A much larger source offers more look-alikes, and is more likely to be somebody's clean list.
    larger = {source: sizes[source] >= MUCH_LARGER * (sizes.sum() - sizes[source]) for source in repeats}
    least = min(min(repeats.values(), default=0), MANY_REPEATS)
    return frozenset(
        source
        for source, share in repeats.items()
        if share <= max(SOME_REPEATS if larger[source] else FEW_REPEATS, least)
    )


def _repeats(links: Pairs, sources: Ints, source: int, complete: Bools) -> float:
    """The share of links into this source that come from a record that already has one."""
    ends = np.concatenate([links.left[sources[links.right] == source], links.right[sources[links.left] == source]])
    ends = ends[complete[ends]]
    return 1 - len(np.unique(ends)) / len(ends) if len(ends) else 0.0

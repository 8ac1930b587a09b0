"""What a model says about itself and its table."""

from typing import Any

import numpy as np

from pgmatch.compare.levels import MISSING, TYPO
from pgmatch.compare.records import Floats, Ints, Pairs
from pgmatch.learning.sampling import Sample
from pgmatch.model.fitted import Scorer

DOUBTFUL = (0.1, 0.9)
MOST_DOUBT = 0.25  # doubtful pairs for each likely match, beyond which labels would help
NEGLIGIBLE = 0.005  # doubtful pairs for each record
EXAMINED, EXPLAINED = 2000, 200


def summarise(
    scorer: Scorer, sample: Sample, pairs: Pairs, scores: Floats, groups: Ints, defining: list[int]
) -> dict[str, Any]:
    """`pairs` are the sample's candidates that are not hopeless, and `groups` the entities that they make."""
    likely, doubtful = scores >= scorer.model.threshold, (scores > DOUBTFUL[0]) & (scores < DOUBTFUL[1])
    step = len(pairs) // EXAMINED + 1
    levels = scorer.comparer(pairs[::step]).levels
    # With one field to go by, nothing in the table can show whether a word more or less makes another entity.
    unproven = likely[::step] & ((levels != MISSING).sum(axis=0) == 1) & (levels.min(axis=0) < TYPO)
    doubts = doubtful.sum() + (unproven & ~doubtful[::step]).sum() * step
    matched = np.bincount(groups)[groups] > 1
    tolerated = max(MOST_DOUBT * likely.sum(), NEGLIGIBLE * sample.complete.sum())
    weight = np.abs(scorer.explain(pairs[:: len(pairs) // EXPLAINED + 1]).contributions).sum(axis=0) + 1e-6
    return {
        "unsure": bool(doubts > tolerated),
        "duplicate_share": round(float(matched[sample.complete].sum() / max(sample.complete.sum(), 1)), 4),
        "labels": len(sample.labels.same),
        "variants_differ_in": [scorer.model.fields[at].name for at in defining],
        "importance": {
            field.name: round(float(share), 4)
            for field, share in zip(scorer.model.fields, weight / weight.sum(), strict=True)
        },
    }

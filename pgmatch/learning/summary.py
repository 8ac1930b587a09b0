"""What a model says about itself and its table."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pgmatch.compare.levels import MISSING, TYPO
from pgmatch.compare.records import Floats, Ints, Pairs
from pgmatch.learning.sampling import Sample
from pgmatch.model.fitted import Scorer

DOUBTFUL = (0.1, 0.9)
MOST_DOUBT = 0.125  # doubtful pairs on one side of the line for each match, beyond which labels would help
NEGLIGIBLE = 0.005  # doubtful pairs for each record
EXAMINED, EXPLAINED = 2000, 200


def summarise(
    scorer: Scorer, sample: Sample, pairs: Pairs, scores: Floats, groups: Ints, defining: list[int], held_back: int
) -> dict[str, Any]:
    """`pairs` are the sample's candidates that are not hopeless, and `groups` the entities that they make.

    Another `held_back` pairs look like matches, but are too many for the table's plain duplicates.
    """
    layout, joined = scorer.model.layout, groups[pairs.left] == groups[pairs.right]
    step = len(pairs) // EXAMINED + 1
    levels = scorer.comparer(pairs[::step]).levels
    # With one field to go by, nothing in the table can show whether a word more or less makes another entity.
    unproven = ((levels != MISSING).sum(axis=0) == 1) & (levels.min(axis=0) < TYPO)
    doubtful_joins = (joined[::step] & (unproven | (scores[::step] < DOUBTFUL[1]))).sum() * step
    doubtful_apart = (~joined & (scores > DOUBTFUL[0])).sum() + held_back * (not scorer.model.taught)
    tolerated = max(MOST_DOUBT * joined.sum(), NEGLIGIBLE * sample.complete.sum())
    matched = np.bincount(groups)[groups] > 1
    weight = np.abs(scorer.explain(pairs[:: len(pairs) // EXPLAINED + 1]).contributions).sum(axis=0) + 1e-6

    def names(fields: Iterable[int]) -> list[str]:
        return [layout.fields[at].name for at in dict.fromkeys(fields)]

    return {
        "unsure": bool(max(doubtful_joins, doubtful_apart) > tolerated),
        "may_have_wrong_merges": bool(doubtful_joins > tolerated),
        "may_have_missed_matches": bool(doubtful_apart > tolerated),
        "duplicate_share": round(float(matched[sample.complete].sum() / max(sample.complete.sum(), 1)), 4),
        "labels": len(sample.labels.same),
        "entity_type": layout.entity_type,
        "named_by": names(layout.comparisons[at].field for at in layout.name_parts),
        "ignored": names(layout.noise),
        "variants_differ_in": names(defining),
        "importance": {
            field.name: round(float(share), 4)
            for field, share in zip(layout.fields, weight / weight.sum(), strict=True)
        },
    }

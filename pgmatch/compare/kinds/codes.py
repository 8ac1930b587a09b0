"""Values that are compared letter by letter: identifiers, phone numbers, postcodes and categories."""

import numpy as np

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import EQUIVALENT, FAINT, HALF, LOOSE, TYPO
from pgmatch.domain.kinds import with_trait


def grade(kind: str, edits: Edits) -> Graded:
    rules = [
        ((edits.count == 1) & (edits.long >= 4), TYPO),
        (
            edits.inside & (edits.short >= np.maximum(edits.long / 2, 5)) & (kind not in with_trait("few_values")),
            EQUIVALENT,
        ),
        ((edits.count == 2) & (edits.long >= 6), LOOSE),
        (edits.similarity >= 0.6, HALF),
        (edits.similarity >= 0.45, FAINT),
    ]
    return rules, edits.similarity

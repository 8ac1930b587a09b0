"""Email addresses."""

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import EQUIVALENT, FAINT, HALF, LOOSE, SHORTENED, TYPO


def grade(kind: str, edits: Edits) -> Graded:
    # Most addresses share one of a few domains, so beyond a typo only the part before it counts.
    local = Edits(*(side.str.split_exact("@", 0).struct[0] for side in (edits.left, edits.right)))
    letters = [side.str.replace_all("[0-9]+", "") for side in (edits.left, edits.right)]
    rules = [
        ((letters[0] == letters[1]).to_numpy(), LOOSE),  # as two namesakes are told apart
        (edits.count == 1, TYPO),
        ((edits.count == 2) & (local.similarity >= 0.7), EQUIVALENT),
        (local.count == 0, SHORTENED),
        (local.similarity >= 0.75, LOOSE),
        (local.similarity >= 0.55, HALF),
        (local.similarity >= 0.35, FAINT),
    ]
    return rules, (local.similarity + edits.similarity) / 2

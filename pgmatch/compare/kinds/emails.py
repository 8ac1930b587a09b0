"""Email addresses."""

from string import digits

import polars as pl

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import EQUIVALENT, FAINT, HALF, LOOSE, SHORTENED, TYPO
from pgmatch.compare.records import Bools


def grade(kind: str, edits: Edits) -> Graded:
    # Most addresses share one of a few domains, so beyond a typo only the part before it counts.
    local = Edits(*(side.str.split_exact("@", 0).struct[0] for side in (edits.left, edits.right)))
    rules = [
        (_differ_only_in_digits(edits), LOOSE),  # as two namesakes are told apart
        (edits.count == 1, TYPO),
        ((edits.count == 2) & (local.similarity >= 0.7), EQUIVALENT),
        (local.count == 0, SHORTENED),
        (local.similarity >= 0.75, LOOSE),
        (local.similarity >= 0.55, HALF),
        (local.similarity >= 0.35, FAINT),
    ]
    return rules, (local.similarity + edits.similarity) / 2


def _differ_only_in_digits(edits: Edits) -> Bools:
    # Then the first place at which they differ has a digit, which is quicker to rule out than to take all digits away.
    first = pl.Series(edits.prefix)
    ones, others = (side.str.slice(first, 1).is_in(list(digits)) for side in (edits.left, edits.right))
    found = (ones | others).to_numpy(writable=True)
    left, right = (side.filter(found).str.replace_all("[0-9]+", "") for side in (edits.left, edits.right))
    found[found] = (left == right).to_numpy()
    return found

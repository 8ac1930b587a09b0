"""Dates, as YYYY-MM-DD."""

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import FAINT, HALF, LOOSE, SHORTENED, TYPO


def grade(kind: str, edits: Edits) -> Graded:
    left, right = edits.left.str, edits.right.str
    same_year = (left.head(4) == right.head(4)).to_numpy()
    birthday = (left.tail(5) == right.tail(5)).to_numpy()
    turned = ((left.slice(5, 2) == right.slice(8, 2)) & (left.slice(8, 2) == right.slice(5, 2))).to_numpy()
    # A date that a typo made unreadable has lost its two dashes as well.
    count = edits.count - 2 * (edits.long - edits.short == 2)
    rules = [
        ((count <= 1) | same_year & turned, TYPO),
        (edits.inside & (edits.short >= 4), SHORTENED),
        ((count == 2) & ~birthday, LOOSE),
        (same_year, HALF),
        (count <= 3, FAINT),
    ]
    return rules, edits.similarity

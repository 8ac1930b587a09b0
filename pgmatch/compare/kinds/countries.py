"""Countries. One that is known has become its code, and another code is another country."""

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import TYPO


def grade(kind: str, edits: Edits) -> Graded:
    misspelt = (edits.count == 1) & (edits.short >= 5)
    return [(misspelt, TYPO)], edits.similarity * misspelt

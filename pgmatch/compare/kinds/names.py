"""One part of a person's name."""

from rapidfuzz.distance import JaroWinkler, Prefix
from rapidfuzz.process import cpdist

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import EQUIVALENT, FAINT, HALF, LOOSE, SHORTENED, TYPO


def grade(kind: str, edits: Edits) -> Graded:
    close = cpdist(*edits.texts, scorer=JaroWinkler.similarity)
    stem = cpdist(*edits.texts, scorer=Prefix.similarity) == edits.short
    rules = [
        ((edits.count == 1) & (edits.long >= 3), TYPO),
        (stem & (edits.short >= 3), EQUIVALENT),
        (stem, SHORTENED),
        ((edits.count == 2) & (edits.long >= 6) | (close >= 0.9), LOOSE),
        ((edits.count == 2) & (edits.long >= 5) | (close >= 0.82), HALF),
        (close >= 0.72, FAINT),
    ]
    return rules, close

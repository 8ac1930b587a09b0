"""One part of a person's name. It may have several words, as two surnames or a double given name do."""

from collections.abc import Callable

import numpy as np
import polars as pl
from rapidfuzz.distance import JaroWinkler
from rapidfuzz.process import cpdist

from pgmatch.compare import person_names, sounds
from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import DIFFERENT, EQUIVALENT, FAINT, HALF, LOOSE, SHORTENED, TYPO
from pgmatch.compare.records import Bools

SOUNDS_THE_SAME = 0.85
MOST_WORDS = 6


def grade(kind: str, edits: Edits) -> Graded:
    return word_by_word(edits, by_spelling)


def by_spelling(edits: Edits) -> Graded:
    close = cpdist(*edits.texts, scorer=JaroWinkler.similarity)
    stem = edits.prefix == edits.short
    near = (edits.count >= 2) & (edits.count <= 3) & ~stem & (edits.short >= 5) & (close >= 0.7)
    rules = [
        (_numbered_apart(edits), DIFFERENT),
        ((edits.count == 1) & (edits.long >= 3), TYPO),
        (stem & (edits.short >= 3), EQUIVALENT),
        (stem, SHORTENED),
        (_rival_spellings(edits, near), EQUIVALENT),
        ((edits.count == 2) & (edits.long >= 6) | (close >= 0.9), LOOSE),
        ((edits.count == 2) & (edits.long >= 5) | (close >= 0.82), HALF),
        (close >= 0.72, FAINT),
    ]
    return rules, close


def word_by_word(edits: Edits, grade_one: Callable[[Edits], Graded]) -> Graded:
    """`grade_one`'s rules, after those for names of several words.

    Such a name may lack a word of the other, or have them in another order. If each has a word that the other lacks,
    as a father's surnames and his son's do, what they share says little.
    """
    rules, similarity = grade_one(edits)
    spaced = (edits.left.str.contains(" ", literal=True) | edits.right.str.contains(" ", literal=True)).to_numpy()
    which = np.flatnonzero(spaced & (edits.count > 1) & (similarity > 0.4))
    if not len(which):
        return rules, similarity
    left, right = (person_names.without_particles(side.gather(which)) for side in (edits.left, edits.right))
    respaced = Edits(*(side.gather(which).str.replace_all(" ", "") for side in (edits.left, edits.right))).count <= 1
    some, whole = _words_found(left, right, grade_one)
    same, contained, clashing = np.zeros((3, len(edits.count)), np.bool_)
    same[which], contained[which] = respaced | whole.all(axis=0), whole.any(axis=0)
    clashing[which] = some & ~same[which] & ~contained[which]
    similarity = np.select([same | contained, clashing], [np.maximum(similarity, 0.9), similarity * 0.7], similarity)
    return [(same, TYPO), (contained, EQUIVALENT), (clashing, FAINT), *rules], similarity.astype(np.float32)


def _words_found(left: pl.Series, right: pl.Series, grade_one: Callable[[Edits], Graded]) -> tuple[Bools, Bools]:
    """Per pair: whether any word of one is in the other. And side by pair: whether all of its words are."""
    sides = {"left": left, "right": right}
    met = pl.DataFrame({name: side.str.split(" ").list.head(MOST_WORDS) for name, side in sides.items()})
    met = met.with_row_index("pair").explode("left").explode("right")
    edits = Edits(met["left"], met["right"])
    rules, _ = grade_one(edits)
    levels = np.select([rule for rule, _ in rules], [level for _, level in rules], DIFFERENT)
    # An initial fits too many words to count on its own.
    met = met.with_columns(found=(edits.count == 0) | (levels >= SHORTENED), spelt_out=edits.short >= 3)
    pair = met["pair"].to_numpy()
    some = np.bincount(pair, (met["found"] & met["spelt_out"]).to_numpy()) > 0
    lost = (met.select(~pl.col("found").any().over("pair", name)).to_series().to_numpy() for name in sides)
    return some, np.array([some & (np.bincount(pair, own) == 0) for own in lost])


def _numbered_apart(edits: Edits) -> Bools:
    """User181 and User182. Names that are numbered were made up to differ, so another number is no typo."""
    found = edits.left.str.contains("[0-9]$").to_numpy(writable=True)
    if found.any():
        left, right = (side.filter(found).str.extract("([0-9]+)$") for side in (edits.left, edits.right))
        found[found] = (left != right).fill_null(False).to_numpy()
    return found


def _rival_spellings(edits: Edits, near: Bools) -> Bools:
    """Mohammed and Muhammad. Only the pairs that are `near` are heard."""
    which, found = np.flatnonzero(near), np.zeros(len(near), np.bool_)
    if len(which):
        both = sounds.respelt(pl.concat([edits.left.gather(which), edits.right.gather(which)]))
        found[which] = sounds.likeness(both[: len(which)], both[len(which) :]) >= SOUNDS_THE_SAME
    return found

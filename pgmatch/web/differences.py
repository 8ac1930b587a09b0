"""Which parts of a value another value lacks."""

import re
from itertools import groupby

from rapidfuzz import process
from rapidfuzz.distance import Indel

BREAKS = re.compile(r"([\s,;:/|()@.-]+)")
CLOSE = 0.6  # a word this alike is taken for the same one, mistyped


def marked(value: str, other: str | None) -> list[tuple[str, bool]]:
    """The value in pieces, each with whether it differs. Case, separators and the order of words are no difference."""
    if not other:
        return [(value, False)]
    pieces, theirs = BREAKS.split(value), BREAKS.split(other.lower())[::2]
    ours = [word.lower() for word in pieces[::2]]
    if "".join(ours) == "".join(theirs):
        return [(value, False)]
    shared = set(ours) & set(theirs)
    spare = [word for word in theirs if word not in shared]
    words = [[False] * len(word) if word.lower() in shared else _letters(word, spare) for word in pieces[::2]]
    flags = list(words[0])
    for before, gap, after in zip(words, pieces[1::2], words[1:], strict=False):
        flags += [before[-1:] == after[:1] == [True]] * len(gap) + after
    runs = groupby(zip(value, flags, strict=True), key=lambda letter: letter[1])
    return [("".join(letter for letter, _ in run), differs) for differs, run in runs]


def _letters(word: str, others: list[str]) -> list[bool]:
    """Only the odd letters of a mistyped word differ."""
    lowered = "".join(letter.lower()[0] for letter in word)
    closest = process.extractOne(lowered, others, scorer=Indel.normalized_similarity, score_cutoff=CLOSE)
    flags = [True] * len(word)
    for start, _, size in Indel.editops(lowered, closest[0]).as_matching_blocks() if closest else []:
        flags[start : start + size] = [False] * size
    return flags

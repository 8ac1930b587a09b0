"""Which parts of a value differ from another value."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from rapidfuzz import process
from rapidfuzz.distance import Editops, Hamming, Indel, Levenshtein, Prefix

# A decimal point and a minus sign are part of their number. In a date or a phone number they only separate.
NUMBER = r"(?:(?<!\S)-)?(?<![\d.,])\d+[.,]\d+(?![.,]?\d)|(?<!\S)-\d+"
WORDS = re.compile(rf"{NUMBER}|[^\s,;:/|()@.{{}}\"-]+")
MEASUREMENT = re.compile(r"-?\d+\.\d{4,}")  # such as a latitude
CLOSE = 0.6  # a word this alike is taken for the same one, mistyped
GAP = ("", True)


def marked(value: str, other: str | None) -> list[tuple[str, bool]]:
    """The value in pieces, each with whether it differs. An empty piece stands where something is missing.

    Case, separators and the order of words are no difference. The order of numbers is.
    """
    words = list(WORDS.finditer(value))
    ours, theirs = [_lowered(word[0]) for word in words], [_lowered(word) for word in WORDS.findall(other or "")]
    if not theirs or _only_spaced_otherwise(ours, theirs):
        return [(value, False)]
    unmatched, spare = _unmatched(ours, theirs)
    flags, gaps = [False] * len(value), set()
    for at in unmatched:
        letters, missing = _letters(ours[at], [word for word in spare if word != ours[at]])
        flags[words[at].start() : words[at].end()] = letters
        gaps |= {words[at].start() + place for place in missing}
        if at and flags[words[at - 1].end() - 1] and letters[0]:
            flags[words[at - 1].end() : words[at].start()] = [True] * (words[at].start() - words[at - 1].end())
    if spare and not unmatched:
        gaps.add(_place_of(spare[0], theirs, words))
    return _pieces(value, flags, gaps)


def _lowered(word: str) -> str:
    """Letter for letter, so that places in it are places in the word."""
    return "".join(letter.lower()[0] for letter in word)


def _numbers(words: list[str]) -> list[int]:
    return [at for at, word in enumerate(words) if word.isdigit()]


def _only_spaced_otherwise(ours: list[str], theirs: list[str]) -> bool:
    """True of 555 0101 and 5550101, but not of the dates 1/12 and 11/2."""
    one, other = ([words[at] for at in _numbers(words)] for words in (ours, theirs))
    return "".join(ours) == "".join(theirs) and (len(one) != len(other) or one == other)


def _edits(one: Sequence[str], other: Sequence[str]) -> Editops:
    """Place by place where that takes no more edits, as for a day and a month that were swapped."""
    fewest = Levenshtein.editops(one, other)
    in_place = len(one) == len(other) and Hamming.distance(one, other) == len(fewest)
    return Hamming.editops(one, other) if in_place else fewest


def _unmatched(ours: list[str], theirs: list[str]) -> tuple[list[int], list[str]]:
    """The places of our words that have no equal among theirs, and their words that have none among ours."""
    our_numbers, their_numbers = _numbers(ours), _numbers(theirs)
    aligned = _edits([ours[at] for at in our_numbers], [theirs[at] for at in their_numbers])
    equal = {our_numbers[block.a + step] for block in aligned.as_matching_blocks() for step in range(block.size)}
    spare = Counter(theirs) - Counter(ours[at] for at in equal)
    for at, word in enumerate(ours):
        if not word.isdigit() and spare[word]:
            spare[word] -= 1
            equal.add(at)
    return [at for at in range(len(ours)) if at not in equal], list(spare.elements())


def _place_of(missing: str, theirs: list[str], words: list[re.Match[str]]) -> int:
    """Where a word of theirs would stand in our value: after the word that it follows there."""
    before = theirs[: theirs.index(missing)][-1:]
    return next((word.end() for word in words if [_lowered(word[0])] == before), 0)


def _letters(word: str, others: list[str]) -> tuple[list[bool], list[int]]:
    """Which letters of a word differ, and where it lacks one. Only the odd letters of a mistyped word differ."""
    if shared := max((_shared_decimals(word, other) for other in others), default=0):
        return [at >= shared for at in range(len(word))], [shared] if shared == len(word) else []
    closest = process.extractOne(word, others, scorer=Indel.normalized_similarity, score_cutoff=CLOSE)
    if closest is None:
        return [True] * len(word), []
    edits = _edits(word, closest[0])
    changed = {edit.src_pos for edit in edits if edit.tag != "insert"}
    missing = {edit.src_pos for edit in edits if edit.tag == "insert"}
    return [at in changed for at in range(len(word))], [at for at in missing if not {at - 1, at} & changed]


def _shared_decimals(word: str, other: str) -> int:
    """How far two numbers of many decimals agree. Past that, digits that happen to be equal mean nothing."""
    shared = Prefix.similarity(word, other)
    return shared if MEASUREMENT.fullmatch(word) and MEASUREMENT.fullmatch(other) and "." in word[:shared] else 0


def _pieces(value: str, flags: list[bool], gaps: set[int]) -> list[tuple[str, bool]]:
    pieces = []
    for start, end in zip([0, *sorted(gaps)], [*sorted(gaps), len(value)], strict=True):
        runs = groupby(range(start, end), key=flags.__getitem__)
        pieces += [*(("".join(value[at] for at in run), differs) for differs, run in runs), GAP]
    return pieces[:-1]

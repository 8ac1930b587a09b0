"""Which columns of two inputs hold the same fact under different names, going by their kinds and values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import sqrt

from pgmatch.domain.kinds import with_trait

# Columns of different kinds can hold one fact only within one of these families.
WORDS = {
    "address",
    "category",
    "family_name",
    "full_name",
    "given_name",
    "list",
    "long_text",
    "organisation",
    "short_text",
}
CODES = {"category", "identifier", "number", "phone", "postcode", "short_text"}
# Any two columns of numbers, dates or flags share values, so only rows that are known to match can pair them.
QUANTITIES = {"boolean", "date", "number"}
# A table seldom has two columns of one of these kinds, or with one of these topics in the heading.
ONE_OF_A_KIND = {"email", "phone", "postcode", "latitude", "longitude", "family_name", "given_name", "full_name"}
ONE_OF_A_TOPIC = {"birth", "gender"}

FEWEST_ANCHORS = 5
LEAST_AGREEMENT, LEAST_SHARED_WORDS = 0.3, 0.3


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    topic: str | None  # what its heading suggests
    values: Sequence[str | None]  # normalised, of a sample of rows that all of an input's columns share

    @cached_property
    def words(self) -> list[frozenset[str]]:
        return [frozenset((value or "").split()) for value in self.values]

    @cached_property
    def vocabulary(self) -> Counter[str]:
        return Counter(word for words in self.words for word in words)

    @cached_property
    def sole_holders(self) -> dict[str, int]:
        """The row of each value that only one row has."""
        counts = Counter(self.values)
        return {value: row for row, value in enumerate(self.values) if value and counts[value] == 1}


def pair(left: Sequence[Column], right: Sequence[Column], given: Mapping[str, str]) -> dict[str, str]:
    """Further pairs, as {right: left}, among the columns that `given` leaves over. The plainest goes first.

    Anchors are pairs of rows that alone share a value in columns that are paired, and so mostly match. Two further
    columns that agree on them hold the same fact. This is schema matching by duplicates.
    """
    by_name = [{column.name: column for column in side} for side in (left, right)]
    anchors: set[tuple[int, int]] = set()
    for theirs, ours in given.items():
        if ours in by_name[0] and theirs in by_name[1]:
            anchors |= _anchors(by_name[0][ours], by_name[1][theirs])
    left = [column for column in left if column.name not in given.values()]
    right = [column for column in right if column.name not in given]
    open_pairs = [(a, b, _by_itself(a, b, left, right)) for a, b in product(left, right) if _may_face(a, b)]
    found = {}
    while open_pairs:
        rows = sorted(anchors)[:: len(anchors) // 300 + 1]
        likeness, a, b = max(((own + _agreement(a, b, rows), a, b) for a, b, own in open_pairs), key=lambda x: x[0])
        if not likeness:
            break
        found[b.name] = a.name
        anchors |= _anchors(a, b)
        open_pairs = [each for each in open_pairs if each[0] is not a and each[1] is not b]
    return found


def _may_face(a: Column, b: Column) -> bool:
    """A whole name never faces one part of a name alone: people who share the other part would be told apart."""
    kinds = {a.kind, b.kind}
    if "full_name" in kinds and kinds & set(with_trait("name_part")):
        return False
    return len(kinds) == 1 or kinds <= WORDS or kinds <= CODES


def _by_itself(a: Column, b: Column, left: Sequence[Column], right: Sequence[Column]) -> float:
    """The evidence that needs no anchors, or 0 if there is too little."""
    if not (a.vocabulary and b.vocabulary):
        return 0
    kinds, topics = ([[getattr(c, by) for c in side] for side in (left, right)] for by in ("kind", "topic"))
    is_sole = (a.kind == b.kind in ONE_OF_A_KIND and [side.count(a.kind) for side in kinds] == [1, 1]) or (
        a.topic == b.topic in ONE_OF_A_TOPIC and [side.count(a.topic) for side in topics] == [1, 1]
    )
    shared = _shared_words(a, b)
    if is_sole and (shared or a.kind != "category"):  # M and F never equal male and female
        return LEAST_SHARED_WORDS + shared
    counted = {a.kind, b.kind} & QUANTITIES or all(map(str.isdigit, a.vocabulary))
    return shared if shared >= LEAST_SHARED_WORDS and not counted and a.kind != "category" else 0


def _shared_words(a: Column, b: Column) -> float:
    """The Bhattacharyya coefficient of their words' frequencies: 1 if those are equal, 0 with no word in common."""
    common = sum(sqrt(a.vocabulary[word] * b.vocabulary[word]) for word in a.vocabulary.keys() & b.vocabulary.keys())
    return common / sqrt(a.vocabulary.total() * b.vocabulary.total())


def _anchors(a: Column, b: Column) -> set[tuple[int, int]]:
    if a.kind in QUANTITIES - {"date"}:
        return set()
    return {(row, b.sole_holders[value]) for value, row in a.sole_holders.items() if value in b.sole_holders}


def _agreement(a: Column, b: Column, anchors: Sequence[tuple[int, int]]) -> float:
    """How much of the way from chance to full agreement the anchors go in these columns, or 0 if too little."""
    filled = [(a.words[i], b.words[j]) for i, j in anchors if a.words[i] and b.words[j]]
    if len(filled) < FEWEST_ANCHORS:
        return 0

    def overlap(shift: int) -> float:
        pairs = ((ours, filled[place - shift][1]) for place, (ours, _) in enumerate(filled))
        return sum(len(ours & theirs) / len(ours | theirs) for ours, theirs in pairs) / len(filled)

    chance = sum(map(overlap, (1, 2, 3))) / 3
    kappa = (overlap(0) - chance) / (1 - chance) if chance < 1 else 0
    # Columns of few values agree on a few anchors by luck.
    luck = 3 * sqrt(chance / max(1 - chance, 1e-9) / len(filled))
    return kappa if kappa >= max(LEAST_AGREEMENT, luck) else 0

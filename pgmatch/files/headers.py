"""Tells a row of column names from a title above it, and from a record."""

import re
from collections.abc import Sequence
from functools import cache
from statistics import multimode
from typing import NamedTuple, TypeAlias

from pgmatch.domain import headings, languages

Rows: TypeAlias = Sequence[Sequence[str | None]]

EMAIL = re.compile(r"[\w.+-]+@[\w-]+\.[a-z]{2,3}(\.[a-z]{2})?")
NUMERIC = re.compile(r"[\W\d]*\d[\W\d]*")  # a number, a date or a phone number
WORD = re.compile(r"[^\W\d_]+")
HEADING_WORDS = 3  # few headings have more


class Votes(NamedTuple):
    """How many of a row's cells speak for each reading of it."""

    header: int
    record: int

    @property
    def is_record(self) -> bool:
        return self.record > self.header


def position(rows: Rows) -> int:
    """Titles, notes and group headings fill fewer cells than the table's rows do. The first row must not be empty.

    In doubt it is the higher row, since a wrong guess further down would lose records.
    """
    counts = [len(_filled(row)) for row in rows]
    usual = max(multimode(filter(None, counts)), default=0)
    full = next(place for place, count in enumerate(counts) if count >= usual)
    for place, count in enumerate(counts[:full]):
        is_note = count <= 2 and 0 in counts[place:full]
        only_index_unnamed = count == usual - 1 and not rows[place][0] and all(rows[place][1:usual])
        if count and not is_note and (count > usual / 2 or only_index_unnamed):
            break
    else:
        place = full
    if place == 0 or (lower := votes(rows[place:])).header > lower.record:
        return place
    # The fuller row is a record, or could be. A row above it that has a cell for each column may name only some.
    above = next(higher for higher in reversed(range(place)) if counts[higher])
    if lower.is_record:
        return 0 if votes(rows).header else above
    names_some = above == place - 1 and len(rows[above]) >= usual and all(map(_is_heading, _filled(rows[above])))
    return above if names_some else place


def votes(rows: Rows) -> Votes:
    """On the first of these rows."""
    header = record = 0
    for place, cell in enumerate(rows[0]):
        if cell := (cell or "").strip():
            below = _filled([row[place] for row in rows[1:] if place < len(row)])
            if EMAIL.fullmatch(cell):
                return Votes(0, len(rows[0]))
            vote = _vote(cell, below)
            header, record = header + (vote > 0), record + (vote < 0)
    return Votes(header, record)


def _vote(cell: str, below: list[str]) -> int:
    """1 if the cell reads as the name of its column, -1 if as one more of its values, 0 if as either."""
    if _is_heading(cell):
        return 1
    coded = 2 * sum(map(_is_coded, below)) > len(below)
    if coded and not _is_coded(cell):
        return 1
    if re.fullmatch(r"(19|20)\d\d", cell):  # a year can name a column
        return 0
    if NUMERIC.fullmatch(cell) or "://" in cell or (coded and _outline(cell) in map(_outline, below)):
        return -1
    words = WORD.findall(cell.lower())
    shares_a_word = _shares_a_word(words, below)
    if _has_heading_word(words):
        return int(len(words) <= HEADING_WORDS and not (shares_a_word or _is_coded(cell)))
    is_a_name = len(words) > 1 and (words[0] in _words("given_names") or words[-1] in _words("legal_forms"))
    return -int(cell in below or is_a_name or (len(words) >= HEADING_WORDS and shares_a_word and cell.istitle()))


def _is_heading(cell: str) -> bool:
    term = re.sub(r"[\W_]+", "", cell.lower())
    return term in _terms() or f"={term}" in _terms()


def _has_heading_word(words: list[str]) -> bool:
    return any(word in _terms() for word in words)


def _shares_a_word(words: list[str], below: list[str]) -> bool:
    return not set(words).isdisjoint(WORD.findall(" ".join(below).lower()))


def _is_coded(cell: str) -> bool:
    return bool(re.search(r"[\d@]|://", cell))


def _outline(cell: str) -> str:
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d_]+( [^\W\d_]+)*", "a", cell))


def _filled(cells: Sequence[str | None]) -> list[str]:
    return [cell.strip() for cell in cells if cell and cell.strip()]


@cache
def _terms() -> frozenset[str]:
    return frozenset(headings.hints())


@cache
def _words(key: str) -> frozenset[str]:
    return frozenset(languages.words(key))

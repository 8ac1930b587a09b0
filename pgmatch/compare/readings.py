"""Fields with several values, of which the best pair counts, and values in other scripts.

A record is compared through its *readings*: rows that hold one value in each field. Reading 0 has each field's first
value, reading 1 its second, and so on. A field that has run out of values repeats its first. A record that has
anything in another script has each reading a second time, in Latin letters.
"""

import unicodedata
from dataclasses import dataclass

import numpy as np
import polars as pl
from rapidfuzz import fuzz

from pgmatch.compare.comparisons import Layout
from pgmatch.compare.records import Bools, Floats, Ints, Pairs, Records
from pgmatch.compare.similarities import scored
from pgmatch.compare.words import spans
from pgmatch.domain import storage
from pgmatch.domain.kinds import with_trait

# As sql/10_normalise puts them between the values of a field, and between a value and its Latin spelling.
SEPARATOR, BEFORE_SPELLING = "\n", "\t"
ALIKE = 0.6  # among many values, some pair is less alike than this by chance, so then the first two stand
COMPARED_CHARACTERS = 100
VOWELLESS = storage.read("scripts.toml")["spelling"]["vowelless"]
LATIN, HAN = "LATIN", "CJK"
# A name in kana, or one in Latin letters whose syllables are all Japanese but for a typo.
_SYLLABLES = "(?:(?:kk?y?|ss?h?|tt?s?|t?ch|pp?y?|[gnhbmr]y?|[zdfywj])?[aiueo]h?|n|m| )"
JAPANESE = rf"[\p{{Hiragana}}\p{{Katakana}}]|^{_SYLLABLES}*(?:[^glqvx]{{1,2}})?{_SYLLABLES}*$"


def share_a_value(left: pl.Series, right: pl.Series) -> pl.Series:
    """Row by row: whether two fields have a value in common, or null if either has none."""
    left, right = left.cast(pl.String), right.cast(pl.String)
    if not any(side.str.contains(SEPARATOR, literal=True).any() for side in (left, right)):
        return left == right
    ones, others = (side.str.split(SEPARATOR).list.filter(pl.element() != "") for side in (left, right))
    return ones.list.set_intersection(others).list.len() > 0


@dataclass(frozen=True)
class Choice:
    """For each pair of records: the readings that hold a field's best pair of values, and how many pairs were tried.

    A pair is `unreadable` if it has kanji on one side and a Japanese sound on the other. Kanji have many readings.
    """

    rows: Pairs
    tries: Ints
    unreadable: Bools


class Readings:
    """`rows` starts with the first reading of each record, so that this has its record's position.

    A row is `spelt` if it is the Latin version of another, and `vowelless` if that is in a script that omits vowels.
    """

    def __init__(self, layout: Layout, records: Records) -> None:
        self.layout, self.rows, self.owners = layout, records, np.arange(len(records))
        columns = [column.cast(pl.String) for column in records.values]
        lists = {
            at: column.str.split(SEPARATOR)
            for at, column in enumerate(columns)
            if column.str.contains_any([SEPARATOR, BEFORE_SPELLING]).any()
        }
        self.counts = {at: values.list.len().fill_null(1).to_numpy().astype(np.int64) for at, values in lists.items()}
        self.spelt = self.vowelless = np.zeros(len(records), np.bool_)
        self._scripts: dict[int, pl.Series] = {}
        if lists:
            columns = self._with_spellings(self._one_value_each(columns, lists))
            self.rows = Records(records.ids[self.owners], records.sources[self.owners], pl.DataFrame(columns))

    def _one_value_each(self, columns: list[pl.Series], lists: dict[int, pl.Series]) -> list[pl.Series]:
        size, further = len(self.owners), np.max(list(self.counts.values()), axis=0) - 1
        self._starts = size + np.cumsum(further) - further
        numbers, owners = spans(np.ones(size, np.int64), further)
        numbers = np.concatenate([np.zeros(size, np.int64), numbers])
        self.owners = np.concatenate([self.owners, owners])
        columns = [column.gather(self.owners) for column in columns]
        for at, values in lists.items():
            own = np.where(numbers < self.counts[at][self.owners], numbers, 0)
            columns[at] = values.gather(self.owners).list.get(pl.Series(own)).replace("", None)
        return columns

    def _with_spellings(self, columns: list[pl.Series]) -> list[pl.Series]:
        size = len(self.owners)
        self._scripts = {
            at: _scripts_of(columns[at]) for at in self.counts if columns[at].str.contains(BEFORE_SPELLING).any()
        }
        foreign, vowelless = np.zeros((2, size), np.bool_)
        for scripts in self._scripts.values():
            foreign |= (scripts != LATIN).to_numpy()
            vowelless |= scripts.is_in(VOWELLESS).to_numpy()
        self._in_latin = np.where(foreign, size + np.cumsum(foreign) - 1, np.arange(size))
        self.owners = np.concatenate([self.owners, self.owners[foreign]])
        self.spelt = np.arange(len(self.owners)) >= size
        self.vowelless = np.concatenate([np.zeros(size, np.bool_), vowelless[foreign]])
        forms = [column.str.split(BEFORE_SPELLING) for column in columns]
        return [pl.concat([own.list.first(), own.filter(foreign).list.last()], rechunk=True) for own in forms]

    def choose(self, pairs: Pairs) -> dict[int, Choice]:
        """For each field that has several values, or another script, in any record."""
        return {field: self._choose(field, pairs) for field in self.counts}

    def hold_the_same(self, field: int, rows: Pairs, others: Pairs) -> Bools:
        """Which of these pairs of readings have the same two values of the field as the others."""
        column = self.rows.values[:, field]
        ends = ((rows.left, others.left), (rows.right, others.right))
        left, right = (column.gather(one).eq_missing(column.gather(other)) for one, other in ends)
        return (left & right).to_numpy()

    def _row(self, records: Ints, numbers: Ints) -> Ints:
        return np.where(numbers == 0, records, self._starts[records] + numbers - 1)

    def _choose(self, field: int, pairs: Pairs) -> Choice:
        counts = self.counts[field]
        combinations = counts[pairs.left] * counts[pairs.right]
        open_pairs = np.flatnonzero(combinations > 1)
        number, at = spans(np.zeros(len(open_pairs), np.int64), combinations[open_pairs])
        pair = open_pairs[at]
        records = pairs[pair]
        on_left, on_right = np.divmod(number, counts[records.right])
        rows = Pairs(self._row(records.left, on_left), self._row(records.right, on_right))

        likeness = self._likeness(field, rows)
        present = likeness >= 0
        if field in self._place:
            likeness = self._of_whole_place(field, records, rows)
        merit = np.where(likeness >= ALIKE, 1 + likeness, present * (1 - self._unreadable(field, rows) / 2))
        best = np.lexsort((-merit, pair))[np.cumsum(combinations[open_pairs]) - combinations[open_pairs]]
        chosen = Pairs(pairs.left.copy(), pairs.right.copy())
        chosen.left[open_pairs], chosen.right[open_pairs] = rows.left[best], rows.right[best]
        tries = np.maximum(np.bincount(pair[present], minlength=len(pairs)), 1)
        return Choice(self._in_one_script(field, chosen), tries, self._unreadable(field, chosen))

    def _in_one_script(self, field: int, rows: Pairs) -> Pairs:
        """These rows where their values of the field are in one script, and else their Latin versions."""
        if (scripts := self._scripts.get(field)) is None:
            return rows
        differ = (scripts.gather(rows.left) != scripts.gather(rows.right)).to_numpy()
        return Pairs(*(np.where(differ, self._in_latin[end], end) for end in (rows.left, rows.right)))

    def _unreadable(self, field: int, rows: Pairs) -> Bools:
        unreadable = np.zeros(len(rows), np.bool_)
        if (scripts := self._scripts.get(field)) is not None:
            left, right = ((scripts.gather(end) == HAN).to_numpy() for end in (rows.left, rows.right))
            sounded = np.where(left, rows.right, rows.left)[left != right]
            japanese = self.rows.values[:, field].gather(sounded).str.contains(JAPANESE)
            unreadable[left != right] = japanese.fill_null(False).to_numpy()
        return unreadable

    @property
    def _place(self) -> list[int]:
        """The fields with several values that are parts of an address."""
        fields, kinds = self.layout.fields, with_trait("address_part")
        return [at for at in self.counts if fields[at].kind in kinds or "town" in fields[at].roles]

    def _of_whole_place(self, field: int, records: Pairs, rows: Pairs) -> Floats:
        """An address is chosen whole: all its parts that have as many values as this one share their mean likeness."""
        own, total, parts = self.counts[field], np.zeros(len(rows), np.float32), np.zeros(len(rows), np.float32)
        for part in self._place:
            in_step = self.counts[part] == own
            likeness = self._likeness(part, rows)
            counted = in_step[records.left] & in_step[records.right] & (likeness >= 0)
            total += likeness * counted
            parts += counted
        return np.asarray(total / np.maximum(parts, 1), np.float32)

    def _likeness(self, field: int, rows: Pairs) -> Floats:
        """From 0 to 1, or -1 where a value is missing. It only has to tell the best pair, so it is cheap."""
        column, rows = self.rows.values[:, field], self._in_one_script(field, rows)
        left, right = (column.gather(end).str.head(COMPARED_CHARACTERS) for end in (rows.left, rows.right))
        both = left.is_not_null() & right.is_not_null()
        likeness = np.full(len(rows), -1, np.float32)
        if both.any():
            sides = left.filter(both), right.filter(both)
            likeness[both.to_numpy()] = (scored(fuzz.ratio, *sides) + scored(fuzz.token_set_ratio, *sides)) / 200
        return likeness


def _scripts_of(values: pl.Series) -> pl.Series:
    """The script of each value, by the first word of a letter's Unicode name. Any ideograph makes it Han."""
    letter = values.str.extract(r"(\p{Han}).*\t").fill_null(values.str.extract(r"([^\x00-\u036f]).*\t"))
    names = {each: unicodedata.name(each, "OTHER").split()[0] for each in letter.drop_nulls().unique()}
    return letter.replace_strict(names, default=LATIN, return_dtype=pl.String)

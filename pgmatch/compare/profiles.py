"""Records made ready for comparison: cut into comparisons and words, once for all their pairs."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from pgmatch.compare import person_names
from pgmatch.compare.comparisons import NAME_KINDS, NUMERIC_KINDS, TEXT_KINDS, Layout
from pgmatch.compare.crowds import find_crowds
from pgmatch.compare.family_forms import FamilyForms
from pgmatch.compare.frequencies import FILLED, WORDS, TermFrequencies, checksums
from pgmatch.compare.readings import Readings
from pgmatch.compare.records import Bools, Doubles, Ints, Records
from pgmatch.compare.words import STOP_WORDS, Words, legal_forms, split

VALUE_CHARACTERS = 200
ROMAN_NUMERAL = r" (?:x?(?:ii|iii|iv)|vi{1,3}|ix|xi)(?: |$)"
STRAYS = 3  # numbers of a name that may stand for an empty field


class Profiles:
    def __init__(self, layout: Layout, records: Records) -> None:
        self.layout, self.records = layout, records
        self.readings = Readings(layout, records)  # everything below has a row for each reading
        self.columns = _columns(layout, self.readings.rows)
        self.words = Words.of(layout, self.columns)
        self.whole = [
            at for at, comparison in enumerate(layout.comparisons) if comparison.kind not in (*TEXT_KINDS, "model_code")
        ]
        self.numbers = {
            at: self.columns[at].cast(pl.Float64, strict=False).to_numpy() for at in layout.of_kind(*NUMERIC_KINDS)
        }

    @cached_property
    def texts(self) -> pl.Series:
        """Each record as one text."""
        values = pl.all().cast(pl.String).str.head(VALUE_CHARACTERS)
        return self.readings.rows.values.select(pl.concat_str(values, separator=" ", ignore_nulls=True)).to_series()

    @cached_property
    def firms(self) -> pl.DataFrame | None:
        """Where the name names an organisation: its legal form, its words' first letters, and the rest of it."""
        name = self.layout.thing_name
        if name is None or self.layout.fields[name].kind != "organisation":
            return None
        words, word, forms = split(pl.col("name"), "organisation"), pl.element(), legal_forms()
        form = words.list.filter(word.is_in(list(forms))).list.last()
        core = words.list.filter(~word.is_in([*STOP_WORDS, *forms]))
        return (
            self.columns[name]
            .to_frame("name")
            .select(
                form=form,
                type=form.replace(forms),
                letters=words.list.eval(word.str.pad_end(1).str.head(1).str.replace("[^a-z]", " ")).list.join(""),
                core=core.list.join(""),
                initials=pl.when(core.list.len() >= 3).then(core.list.eval(word.str.head(1)).list.join("")),
            )
        )

    @cached_property
    def numbers_anywhere(self) -> dict[int, Doubles]:
        """Field by record by reading: its number, or else the name's last numbers in its range. "3 20" may be 3:20."""
        if self.layout.thing_name is None or not self.layout.ranges:
            return {}
        words = (
            self.columns[self.layout.thing_name]
            .str.split(" ")
            .to_frame("word")
            .with_row_index("record")
            .explode("word")
        )
        word, record = pl.col("word"), pl.col("record")
        number = word.cast(pl.Float64, strict=False)
        clock = word.str.contains(r"^\d\d?$") & word.str.contains(r"^[0-5]\d$").shift(-1) & (record == record.shift(-1))
        readings = (number, pl.when(clock).then(60 * number + number.shift(-1)))
        strays = pl.concat(words.select(record, number=reading) for reading in readings).drop_nulls().reverse()
        found = {}
        for at, lowest, highest in self.layout.ranges:
            own = self.numbers[at]
            fitting = strays.filter(pl.col("number").is_between(lowest, highest), np.isnan(own)[strays["record"]])
            fitting = fitting.with_columns(place=pl.int_range(pl.len()).over(record)).filter(pl.col("place") < STRAYS)
            found[at] = np.repeat(own[:, None], STRAYS, axis=1)
            found[at][fitting["record"], fitting["place"]] = fitting["number"]
        return found

    @cached_property
    def has_roman_numeral(self) -> Bools:
        """For each name of a thing. I, V and X alone are more often letters."""
        return self.columns[self.layout.naming].str.contains(ROMAN_NUMERAL).fill_null(False).to_numpy()

    @cached_property
    def generations(self) -> Ints:
        """For each person: 1 for Sr, 2 for Jr and so on, or 0."""
        in_names = map(person_names.generation, self._names(*NAME_KINDS, "full_name"))
        return self._first_of(*in_names, *map(person_names.generation_of_suffix, self._with_role("generation")))

    @cached_property
    def sexes(self) -> Ints:
        """For each person: what a title such as Mr or Mrs says, or 0."""
        in_names = map(person_names.sex, self._names("given_name", "full_name"))
        return self._first_of(*in_names, *map(person_names.sex_of_title, self._with_role("honorific")))

    @cached_property
    def genders(self) -> Ints:
        """For each person: what a column of genders says, or 0."""
        return self._first_of(*map(person_names.sex_of_gender, self._with_role("gender")))

    @cached_property
    def family_forms(self) -> dict[int, FamilyForms]:
        """For each comparison of given names that has one of family names beside it."""
        parts = zip(*map(self.layout.of_kind, NAME_KINDS), strict=False)
        return {given: FamilyForms(self.columns[given], self.columns[family]) for given, family in parts}

    def _with_role(self, role: str) -> list[pl.Expr]:
        return [pl.nth(at) for at, field in enumerate(self.layout.fields) if role in field.roles]

    def _names(self, *kinds: str) -> list[pl.Expr]:
        """The fields of these kinds that name the record's own person."""
        fields = enumerate(self.layout.fields)
        return [pl.nth(at) for at, field in fields if field.kind in kinds and self.layout.name in (None, at)]

    def _first_of(self, *readings: pl.Expr) -> Ints:
        first = pl.coalesce(*readings, pl.repeat(0, pl.len()))
        return self.readings.rows.values.cast(pl.String).select(first).to_series().to_numpy()

    def count(self, groups: Ints) -> TermFrequencies:
        """Count words and values once per group, so that an entity's own copies do not make its name look common."""
        groups = groups[self.readings.owners]
        keys, counts = [checksums(self.words.vocabulary, WORDS)], [self.words.count(groups)]
        for at in self.whole:
            held = pl.DataFrame({"value": self.columns[at], "group": groups}).drop_nulls().unique()
            tally = held["value"].value_counts()
            keys += [checksums(tally["value"], at), np.array([(FILLED << 32) + at])]
            counts += [tally["count"].to_numpy(), np.array([held["group"].n_unique()])]
        frequencies = TermFrequencies.of(keys, counts, pl.Series(groups).n_unique())
        return replace(frequencies, crowds=find_crowds(self.layout, self.columns))


def _columns(layout: Layout, records: Records) -> list[pl.Series]:
    """The values of each comparison but the model codes."""
    columns = [column.cast(pl.String) for column in records.values]
    for at, whole in layout.repeats:  # it speaks only where it says something new
        columns[at] = columns[at].set(is_within(columns[at], records.values[:, whole].cast(pl.String)), None)
    for at in layout.noise:
        columns[at] = columns[at].clear(len(records))
    return _with_name_parts(layout, records, columns) if layout.people else columns


def is_within(part: pl.Series, whole: pl.Series) -> pl.Series:
    """Row by row: whether the part is the whole, or some of its words in a row."""
    within = (" " + pl.lit(whole) + " ").str.contains(" " + pl.lit(part) + " ", literal=True)
    return pl.select(within.fill_null(False)).to_series()


def _with_name_parts(layout: Layout, records: Records, columns: list[pl.Series]) -> list[pl.Series]:
    kinds = [field.kind for field in layout.fields]
    for at in (at for at, kind in enumerate(kinds) if kind == "given_name"):
        columns[at] = columns[at].to_frame().select(person_names.without_titles(pl.first())).to_series()
    # Rows from one system may have their name whole, and those from another in parts.
    parts = [kinds.index(kind) for kind in NAME_KINDS if kind in kinds]
    if len(layout.comparisons) > len(layout.fields):
        whole = columns[layout.comparisons[-1].field]
        if len(parts) == 2:
            whole = whole.fill_null(columns[parts[0]] + " " + columns[parts[1]])
        columns += person_names.given_and_family(whole)
        columns[layout.comparisons[-1].field] = person_names.beyond_its_parts(columns[layout.comparisons[-1].field])
    elif len(parts) == 2 and (layout.unparted or "full_name" in kinds):
        given, family = (columns[at] for at in parts)
        whole = family.fill_null(columns[kinds.index("full_name")]) if "full_name" in kinds else family
        unparted = given.is_null() & (family.is_null() | pl.Series(np.isin(records.sources, layout.unparted)))
        for at, part in zip(parts, person_names.given_and_family(whole), strict=True):
            columns[at] = part.zip_with(unparted, columns[at])
    return columns

"""Records made ready for comparison: cut into aspects and words, once for all their pairs."""

from functools import cached_property

import numpy as np
import polars as pl

from pgmatch.compare.comparisons import GENERATIONS, NAME_KINDS, TEXT_KINDS, Layout
from pgmatch.compare.frequencies import FILLED, WORDS, Counts, checksums
from pgmatch.compare.records import Doubles, Ints, Records
from pgmatch.compare.values import NUMERIC_KINDS
from pgmatch.compare.words import FILLERS, Words, legal_forms, split

VALUE_CHARACTERS = 200
STRAYS = 3  # numbers of a title that may stand for an empty field


class Profiles:
    def __init__(self, layout: Layout, records: Records) -> None:
        self.layout, self.records = layout, records
        self.columns = layout.columns(records)
        self.words = Words.of(layout, self.columns)
        self.whole = [at for at, aspect in enumerate(layout.aspects) if aspect.kind not in (*TEXT_KINDS, "code")]
        self.numbers = {
            at: self.columns[at].cast(pl.Float64, strict=False).to_numpy() for at in layout.of_kind(*NUMERIC_KINDS)
        }

    @cached_property
    def texts(self) -> pl.Series:
        """Each record as one text."""
        values = pl.all().cast(pl.String).str.head(VALUE_CHARACTERS)
        return self.records.values.select(pl.concat_str(values, separator=" ", ignore_nulls=True)).to_series()

    @cached_property
    def firms(self) -> pl.DataFrame | None:
        """Where the title names an organisation: its legal form, its words' first letters, and the rest of it."""
        title = self.layout.thing
        if title is None or self.layout.fields[title].kind != "organisation":
            return None
        words, word, forms = split(pl.col("name"), "organisation"), pl.element(), legal_forms()
        form = words.list.filter(word.is_in(list(forms))).list.last()
        core = words.list.filter(~word.is_in([*FILLERS, *forms]))
        return (
            self.columns[title]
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
        """Field by record by reading: its number, or else the title's last numbers in its range. "3 20" may be 3:20."""
        if self.layout.thing is None or not self.layout.ranges:
            return {}
        words = self.columns[self.layout.thing].str.split(" ").to_frame("word").with_row_index("record").explode("word")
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
    def generations(self) -> Ints:
        """For each person: 1 for Sr, 2 for Jr and so on, or 0."""
        named = [
            at
            for at, field in enumerate(self.layout.fields)
            if field.kind in (*NAME_KINDS, "full_name") and self.layout.title in (None, at)
        ]
        suffixes = [at for at, field in enumerate(self.layout.fields) if "suffix" in field.name.lower()]
        words = [pl.nth(at).str.extract(r" (\w+)$") for at in named] + [pl.nth(at) for at in suffixes]
        found = pl.coalesce(*(word.replace_strict(GENERATIONS, default=None) for word in words), 0)
        return self.records.values.cast(pl.String).select(found).to_series().to_numpy()

    def count(self, groups: Ints) -> Counts:
        """Count words and values once per group, so that an entity's own copies do not make its name look common."""
        keys, counts = [checksums(self.words.vocabulary, WORDS)], [self.words.count(groups)]
        for at in self.whole:
            held = pl.DataFrame({"value": self.columns[at], "group": groups}).drop_nulls().unique()
            tally = held["value"].value_counts()
            keys += [checksums(tally["value"], at), np.array([(FILLED << 32) + at])]
            counts += [tally["count"].to_numpy(), np.array([held["group"].n_unique()])]
        return Counts.of(keys, counts, pl.Series(groups).n_unique())

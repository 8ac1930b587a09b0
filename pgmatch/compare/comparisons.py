"""What a table is about: which of its fields names a record, and which aspects of a pair are compared."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from pgmatch.compare.records import Field, Records
from pgmatch.compare.similarities import SIMILARITIES
from pgmatch.errors import PgmatchError

NAME_KINDS = ("given_name", "family_name")
TEXT_KINDS = ("full_name", "organisation", "address", "short_text", "long_text", "list")
TITLE_FITNESS = {"organisation": 1, "full_name": 1, "short_text": 1, "long_text": 0.6, "address": 0.5}
TITLE_HEADINGS = re.compile("name|title|company|vendor|supplier", re.IGNORECASE)
YEAR_HEADINGS = re.compile("year|born|yob", re.IGNORECASE)
GENERATIONS = {"sr": 1, "snr": 1, "senior": 1, "jr": 2, "jnr": 2, "junior": 2, "ii": 2, "iii": 3, "iv": 4}
MOSTLY = 0.8
USUAL = (0.01, 0.99)  # quantiles
NEARLY = 0.8  # a field this near to the fittest is as good a title, and the earlier one wins
TOO_ALIKE = 0.15  # beside the most distinct field; such a field is a city or a genre, and names nothing


@dataclass(frozen=True)
class Aspect:
    """One comparison. Each field has one of its own kind; the title adds its ends, or the model codes in it."""

    field: int
    kind: str


@dataclass(frozen=True)
class Layout:
    """`title` is the one field that names a record, if any; `distinct` is each field's share of different values."""

    fields: tuple[Field, ...]
    title: int | None
    people: bool
    distinct: tuple[float, ...]
    years: tuple[int, ...]  # the fields of numbers that are years
    ranges: tuple[tuple[int, float, float], ...]  # each field of numbers, and the bounds of nearly all its values
    unparted: tuple[int, ...] = ()  # the sources that have no given names, and so whole names as their family names

    @classmethod
    def infer(cls, fields: list[Field], records: Records) -> Self:
        values = records.values
        for field in fields:
            if unknown := [name for name in field.similarities if name not in SIMILARITIES]:
                raise PgmatchError(
                    f'Column "{field.name}" asks for the similarity "{unknown[0]}", which does not exist. '
                    f"Choose from: {', '.join(SIMILARITIES)}."
                )
        distinct = tuple(column.drop_nulls().n_unique() / len(values) if len(values) else 1 for column in values)
        years = tuple(at for at, field in enumerate(fields) if field.kind == "number" and _years(field, values[:, at]))
        ranges = tuple(_ranges(fields, values))
        unparted = _unparted(fields, records)
        parted = values.filter(~np.isin(records.sources, unparted))
        half = max(column.count() for column in parted) / 2
        filled = [field.kind for field, column in zip(fields, parted, strict=True) if column.count() >= half]
        if "given_name" in filled:
            return cls(tuple(fields), None, True, distinct, years, ranges, unparted)
        fitness = [
            share * TITLE_FITNESS.get(field.kind, 0) * (2 if TITLE_HEADINGS.search(field.name) else 1)
            for field, share in zip(fields, distinct, strict=True)
        ]
        bar = max(NEARLY * max(fitness), TOO_ALIKE * max(distinct))
        title = next((at for at, fit in enumerate(fitness) if fit >= bar > 0), None)
        return cls(
            tuple(fields), title, title is not None and fields[title].kind == "full_name", distinct, years, ranges
        )

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        fields = tuple(Field(field["name"], field["kind"], tuple(field["similarities"])) for field in dumped["fields"])
        ranges = tuple(map(tuple, dumped["ranges"]))
        distinct, years, unparted = (tuple(dumped[name]) for name in ("distinct", "years", "unparted"))
        return cls(fields, dumped["title"], dumped["people"], distinct, years, ranges, unparted)

    @property
    def thing(self) -> int | None:
        """The title, unless it is a person's name."""
        return None if self.people else self.title

    @property
    def naming(self) -> int:
        """The title, or else the field with the most different values."""
        return int(np.argmax(self.distinct)) if self.title is None else self.title

    @cached_property
    def aspects(self) -> list[Aspect]:
        aspects = [Aspect(at, "year" if at in self.years else field.kind) for at, field in enumerate(self.fields)]
        if self.title is None or self.fields[self.title].similarities:
            return aspects
        if self.people:
            return aspects + [Aspect(self.title, kind) for kind in NAME_KINDS]
        coded = self.fields[self.title].kind in ("short_text", "long_text")
        return aspects + [Aspect(self.title, "code")] * coded

    def of_kind(self, *kinds: str) -> list[int]:
        return [at for at, aspect in enumerate(self.aspects) if aspect.kind in kinds]

    @cached_property
    def precedence(self) -> list[int]:
        """The aspects that hold words. A word that stands in several counts once, for the first."""
        wordy = self.of_kind(*NAME_KINDS) + [self.title] * (self.title is not None)
        wordy += self.of_kind("organisation", "full_name", "address", "short_text")
        if not self.people:
            wordy += self.of_kind("identifier", "category", "number", "year", "postcode")
        return [at for at in dict.fromkeys(wordy + self.of_kind("long_text", "list")) if at is not None]

    def columns(self, records: Records) -> list[pl.Series]:
        """The values of each aspect but the codes."""
        columns = [column.cast(pl.String) for column in records.values]
        if not self.people:
            return columns
        # Rows from one system may have their name whole, and those from another in parts.
        kinds = [field.kind for field in self.fields]
        parts = [kinds.index(kind) for kind in NAME_KINDS if kind in kinds]
        if len(self.aspects) > len(self.fields):
            whole = columns[self.aspects[-1].field]
            if len(parts) == 2:
                whole = whole.fill_null(columns[parts[0]] + " " + columns[parts[1]])
            columns += _name_parts(whole)
        elif len(parts) == 2 and (self.unparted or "full_name" in kinds):
            given, family = (columns[at] for at in parts)
            whole = family.fill_null(columns[kinds.index("full_name")]) if "full_name" in kinds else family
            unparted = given.is_null() & (family.is_null() | pl.Series(np.isin(records.sources, self.unparted)))
            for at, part in zip(parts, _name_parts(whole), strict=True):
                columns[at] = part.zip_with(unparted, columns[at])
        return columns


def _unparted(fields: list[Field], records: Records) -> tuple[int, ...]:
    kinds = [field.kind for field in fields]
    if not set(NAME_KINDS) <= set(kinds):
        return ()
    given, family = (records.values[:, kinds.index(kind)].cast(pl.String) for kind in NAME_KINDS)
    rows = pl.DataFrame({"source": records.sources, "given": given.is_not_null(), "spaced": family.str.contains(" ")})
    sources = rows.group_by("source").mean().filter(pl.col("given") == 0, pl.col("spaced") > MOSTLY)
    return tuple(sorted(sources["source"])) if given.count() else ()


def _name_parts(names: pl.Series) -> list[pl.Series]:
    """The given and family names. In Chinese, Japanese and Korean the family's comes first, spaced off or not."""
    name = pl.first().str.replace(r"^(mr|mrs|ms|miss|dr|prof|sir) ", "")
    name = name.str.replace(f" ({'|'.join(GENERATIONS)}|md|phd)$", "")
    closed = name.str.replace_all(" ", "", literal=True)
    eastern, cut = closed.str.contains(r"^[\p{Han}\p{Hangul}]."), 1 + (closed.str.len_chars() > 3).cast(pl.Int64)
    given = pl.when(eastern).then(closed.str.slice(cut)).otherwise(name.str.extract(r"^(\S+) "))
    family = pl.when(eastern).then(closed.str.head(cut)).otherwise(name.str.extract(r"(\S+)$"))
    return names.to_frame().select(given=given, family=family).get_columns()


def _years(field: Field, values: pl.Series) -> bool:
    if not values.count():
        return bool(YEAR_HEADINGS.search(field.name))
    return bool(values.str.contains(r"^(1[5-9]|20)\d\d(\.0+)?$").sum() >= 0.9 * values.count())


def _ranges(fields: list[Field], values: pl.DataFrame) -> Iterator[tuple[int, float, float]]:
    for at, field in enumerate(fields):
        if field.kind == "number":
            numbers = values[:, at].cast(pl.Float64, strict=False).to_numpy()
            if len(numbers := numbers[np.isfinite(numbers)]):
                lowest, highest = np.quantile(numbers, USUAL).tolist()
                yield at, lowest, highest

"""The comparisons that are made of each pair of a table's records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from pgmatch.compare.records import Field
from pgmatch.domain.entities import entity_types
from pgmatch.domain.kinds import compared_as, with_trait

NAME_KINDS = ("given_name", "family_name")
TEXT_KINDS = compared_as("words")
NUMERIC_KINDS = compared_as("numbers")


@dataclass(frozen=True)
class Comparison:
    """Each field has one of its own kind. A person's name adds two for its parts, and a product's one for its codes."""

    field: int
    kind: str


@dataclass(frozen=True)
class Layout:
    """What a table is about, which decides its comparisons. Fields are given by their positions."""

    fields: tuple[Field, ...]
    entity_type: str
    name: int | None  # the one field that names a record, if there is one
    distinct: tuple[float, ...]  # each field's share of different values
    years: tuple[int, ...]  # the fields of numbers that are years
    ranges: tuple[tuple[int, float, float], ...]  # each field of numbers, and the bounds of nearly all its values
    unparted: tuple[int, ...] = ()  # the sources that have no given names, and so whole names as their family names
    repeats: tuple[tuple[int, int], ...] = ()  # each field that is a copy or a part of another, and that other
    noise: tuple[int, ...] = ()  # the fields in which one entity's records agree only by chance

    @classmethod
    def load(cls, dumped: dict[str, Any]) -> Self:
        fields = tuple(
            Field(field["name"], field["kind"], tuple(field["similarities"]), tuple(field["roles"]))
            for field in dumped["fields"]
        )
        tables = {key: tuple(map(tuple, dumped[key])) for key in ("ranges", "repeats")}
        lists = {key: tuple(dumped[key]) for key in ("distinct", "years", "unparted", "noise")}
        settings: dict[str, Any] = dumped | tables | lists | {"fields": fields}
        return cls(**settings)

    @property
    def people(self) -> bool:
        return entity_types()[self.entity_type].people

    @property
    def thing_name(self) -> int | None:
        """The field that names a record, unless that is a person."""
        return None if self.people else self.name

    @property
    def naming(self) -> int:
        """The field that names a record, or else the one with the most different values."""
        return int(np.argmax(self.distinct)) if self.name is None else self.name

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Those of the fields come first, so a field's position is also that of its own comparison."""
        derived = dict.fromkeys(self.years, "year")
        own = [Comparison(at, derived.get(at, field.kind)) for at, field in enumerate(self.fields)]
        if self.name is None or self.fields[self.name].similarities:
            return own
        if self.people:
            return own + [Comparison(self.name, kind) for kind in NAME_KINDS]
        if self.fields[self.name].kind in with_trait("model_codes"):
            return [*own, Comparison(self.name, "model_code")]
        return own

    @property
    def towns(self) -> list[int]:
        return [at for at, field in enumerate(self.fields) if "town" in field.roles and at != self.name]

    @property
    def positions(self) -> dict[int, int]:
        """Each field of latitudes, with its field of longitudes."""
        return dict(zip(self.of_kind("latitude"), self.of_kind("longitude"), strict=False))

    @property
    def name_parts(self) -> list[int]:
        """The comparisons that together name a record."""
        return (self.of_kind(*NAME_KINDS) if self.people else []) or [self.naming]

    def of_kind(self, *kinds: str) -> list[int]:
        return [at for at, comparison in enumerate(self.comparisons) if comparison.kind in kinds]

    @cached_property
    def precedence(self) -> list[int]:
        """The comparisons that hold words. A word that stands in several counts once, for the first."""
        long = with_trait("long")
        order = self.of_kind(*NAME_KINDS)
        if self.name is not None:
            order.append(self.name)
        order += self.of_kind(*(kind for kind in TEXT_KINDS if kind not in long))
        if not self.people:
            order += self.of_kind(*with_trait("quoted_in_names"))
        return list(dict.fromkeys(order + self.of_kind(*long)))

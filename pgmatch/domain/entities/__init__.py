"""The types of entity that a table can be about. Each has a file here, whose keys are the attributes of `EntityType`.

A latent class is one way in which two records come to agree: they are one person, or twins, or neighbours. Its table
has a row for each group of fields, and the first row that covers a field applies to it. A row names groups in
`fields`, or "*" for all the rest. Each kind says which group it is in, and the table at hand adds the `TABLE_GROUPS`.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache

from pgmatch.domain import storage
from pgmatch.domain.kinds import kinds

TABLE_GROUPS = {
    "name": "The field that names a thing. It is not in its kind's group.",
    "own": "What each thing has to itself: its name, its model code, and descriptions or identifiers that vary.",
    "detail": "Any field of a thing but its name, in a table that has no variants.",
    "place": "What says most exactly where a thing is: its street and postcode, or else its town.",
    "area": "The place, in a table that has no street.",
    "sole_given_name": "The given name, in a table that has no middle or other given name.",
    # Only in the class of variants.
    "family": "What a family of variants shares.",
    "name_part": "What is drawn from the field that names the family.",
    "differing": "The field in which the variants differ.",
}


@dataclass(frozen=True)
class Row:
    """How often the values of these fields are in each state. What the states leave over is left to chance."""

    fields: tuple[str, ...]
    same: float = 0
    of_m: float = 0  # in place of `same`: a multiple of the field's own m probability
    similar: float = 0
    near: float = 0
    fixed: bool = False  # the row defines its class, so training never changes how often the values are the same
    unequal: bool = False  # the values are never equal by chance, however common they are


@dataclass(frozen=True)
class LatentClass:
    name: str
    pairs_per_record: float
    rows: tuple[Row, ...]
    matching: bool = False  # its pairs are one entity
    needs: tuple[tuple[str, ...], ...] = ()  # for each entry, the table must have a field in one of its groups
    at_most: tuple[float, str] | None = None  # its greatest size, as a share of that of another class
    at_least: float = 0  # pairs per record, however few the table seems to hold
    least_share: float = 0  # the same, as a share of the plain matches

    def applies(self, groups: Collection[str]) -> bool:
        return all(any(group in groups for group in choice) for choice in self.needs)

    def row_for(self, groups: Collection[str]) -> Row:
        return next(row for row in self.rows if any(group == "*" or group in groups for group in row.fields))


@dataclass(frozen=True)
class EntityType:
    # The first must be the plain matches. The second may be matches that have moved.
    classes: tuple[LatentClass, ...]
    # Whether its records are named by a person's name.
    people: bool = False
    # The kinds that a table must have to be of this type. Of the types that fit, the one that requires most wins.
    requires: tuple[str, ...] = ()
    # A class that is repeated for each field that makes variants.
    variants: LatentClass | None = None


@cache
def entity_types() -> dict[str, EntityType]:
    return {name: _entity_type(data, f"entities/{name}.toml") for name, data in storage.read_all("entities").items()}


def best_type(people: bool, present: Collection[str]) -> str:
    """The entity type of a table that has fields of these kinds."""
    types = entity_types()
    fitting = [name for name, each in types.items() if each.people == people and set(each.requires) <= set(present)]
    return max(fitting, key=lambda name: len(types[name].requires))


def _entity_type(data: storage.Data, file: str) -> EntityType:
    requires = storage.words(data.get("requires", ""))
    storage.check_known(requires, kinds(), "kind", file)
    classes = tuple(_latent_class(name, each, file) for name, each in data["classes"].items())
    variants = _latent_class("variants", data["variants"], file) if "variants" in data else None
    return replace(EntityType(**data), classes=classes, requires=requires, variants=variants)


def _latent_class(name: str, data: storage.Data, file: str) -> LatentClass:
    rows = tuple(replace(Row(**row), fields=storage.words(row["fields"])) for row in data["rows"])
    needs = tuple(map(storage.words, data.get("needs", ())))
    named = [group for groups in (*needs, *(row.fields for row in rows)) for group in groups]
    storage.check_known(named, {"*", *TABLE_GROUPS, *(kind.group for kind in kinds().values())}, "group", file)
    at_most = (data["at_most"]["share"], data["at_most"]["of"]) if "at_most" in data else None
    return replace(LatentClass(name, **data), rows=rows, needs=needs, at_most=at_most)

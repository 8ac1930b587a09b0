"""Finding what a table is about from its fields and values: its entity type, and the field that names a record."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from pgmatch.compare.comparisons import NAME_KINDS, Layout
from pgmatch.compare.records import Field, Records
from pgmatch.compare.similarities import SIMILARITIES
from pgmatch.domain.entities import best_type
from pgmatch.domain.kinds import kinds
from pgmatch.errors import PgmatchError
from pgmatch.learning.columns import repeated_fields

MOSTLY = 0.8
USUAL = (0.01, 0.99)  # quantiles
NEARLY = 0.8  # a field this near to the fittest is as good a name, and the earlier one wins
ROLE_FITNESS = {"name": 2, "town": 0.25}  # a town names a record only in a table of towns
TOO_ALIKE = 0.15  # beside the most distinct field; such a field is a city or a genre, and names nothing


def describe(fields: list[Field], records: Records) -> Layout:
    _check_similarities(fields)
    values = records.values
    distinct = tuple(column.drop_nulls().n_unique() / len(values) if len(values) else 1 for column in values)
    years = tuple(at for at, field in enumerate(fields) if field.kind == "number" and _years(field, values[:, at]))
    unparted = _unparted(fields, records)
    if _has_given_names(fields, values.filter(~np.isin(records.sources, unparted))):
        name, people = None, True
    else:
        name, unparted = _naming_field(fields, distinct), ()
        people = name is not None and fields[name].kind == "full_name"
    entity_type = best_type(people, [field.kind for field in fields])
    layout = Layout(tuple(fields), entity_type, name, distinct, years, tuple(_ranges(fields, values)), unparted)
    return replace(layout, repeats=repeated_fields(layout, values))


def _check_similarities(fields: list[Field]) -> None:
    for field in fields:
        if unknown := [name for name in field.similarities if name not in SIMILARITIES]:
            raise PgmatchError(
                f'Column "{field.name}" asks for the similarity "{unknown[0]}", which does not exist. '
                f"Choose from: {', '.join(SIMILARITIES)}."
            )


def _has_given_names(fields: list[Field], values: pl.DataFrame) -> bool:
    """Whether a field of given names is at least half as full as the fullest field."""
    half = max(column.count() for column in values) / 2
    return any(field.kind == "given_name" and values[:, at].count() >= half for at, field in enumerate(fields))


def _naming_field(fields: list[Field], distinct: tuple[float, ...]) -> int | None:
    """The first field that is nearly the fittest: by its kind, its role and its share of different values."""
    fitness = [
        share * kinds()[field.kind].priors.name_fitness * math.prod(ROLE_FITNESS.get(role, 1) for role in field.roles)
        for field, share in zip(fields, distinct, strict=True)
    ]
    bar = max(NEARLY * max(fitness), TOO_ALIKE * max(distinct))
    return next((at for at, fit in enumerate(fitness) if fit >= bar > 0), None)


def _unparted(fields: list[Field], records: Records) -> tuple[int, ...]:
    """The sources that put whole names where the others have family names."""
    present = [field.kind for field in fields]
    if not set(NAME_KINDS) <= set(present):
        return ()
    given, family = (records.values[:, present.index(kind)].cast(pl.String) for kind in NAME_KINDS)
    rows = pl.DataFrame({"source": records.sources, "given": given.is_not_null(), "spaced": family.str.contains(" ")})
    sources = rows.group_by("source").mean().filter(pl.col("given") == 0, pl.col("spaced") > MOSTLY)
    return tuple(sorted(sources["source"])) if given.count() else ()


def _years(field: Field, values: pl.Series) -> bool:
    if not values.count():
        return "year" in field.roles
    return bool(values.str.contains(r"^(1[5-9]|20)\d\d(\.0+)?$").sum() >= 0.9 * values.count())


def _ranges(fields: list[Field], values: pl.DataFrame) -> Iterator[tuple[int, float, float]]:
    for at, field in enumerate(fields):
        if field.kind == "number":
            numbers = values[:, at].cast(pl.Float64, strict=False).to_numpy()
            if len(numbers := numbers[np.isfinite(numbers)]):
                lowest, highest = np.quantile(numbers, USUAL).tolist()
                yield at, lowest, highest

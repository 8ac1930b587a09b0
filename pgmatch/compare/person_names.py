"""Cutting a person's name into its parts. SQL has already normalised it, and put the given name first."""

import polars as pl

from pgmatch.domain import languages

MALE, FEMALE = 1, 2

_TITLES = languages.groups("titles")
_SEXES = dict.fromkeys(_TITLES["male"], MALE) | dict.fromkeys(_TITLES["female"], FEMALE)
_GENERATIONS = languages.numbers("generations")
_ANY_TITLE = "|".join(languages.group_of("titles"))
_ANY_SUFFIX = "|".join(languages.name_suffixes())


def _bare(name: pl.Expr) -> pl.Expr:
    """Without the titles before it and the suffixes after it. One word always stays."""
    return without_titles(name).str.replace(f"(?: (?:{_ANY_SUFFIX}))+$", "")


def without_titles(name: pl.Expr) -> pl.Expr:
    return name.str.replace(f"^(?:(?:{_ANY_TITLE}) )+", "")


def sex(name: pl.Expr) -> pl.Expr:
    """MALE or FEMALE if the name starts with a title that tells, or else null."""
    return name.str.extract(f"^({'|'.join(_SEXES)}) ").replace_strict(_SEXES, default=None, return_dtype=pl.Int8)


def generation(name: pl.Expr) -> pl.Expr:
    """1 if the name ends in Sr, 2 for Jr and so on, or else null."""
    return generation_of_suffix(name.str.extract(f" ({'|'.join(_GENERATIONS)})(?: (?:{_ANY_SUFFIX}))*$"))


def generation_of_suffix(suffix: pl.Expr) -> pl.Expr:
    return suffix.replace_strict(_GENERATIONS, default=None, return_dtype=pl.Int8)


def given_and_family(names: pl.Series) -> list[pl.Series]:
    """In Chinese, Japanese and Korean the family name comes first, with or without a space after it."""
    name = pl.first()
    closed = name.str.replace_all(" ", "", literal=True)
    eastern = closed.str.contains(r"^[\p{Han}\p{Hangul}].")
    family_length = 1 + (closed.str.len_chars() > 3).cast(pl.Int64)
    given = pl.when(eastern).then(closed.str.slice(family_length)).otherwise(name.str.extract(r"^(\S+) "))
    family = pl.when(eastern).then(closed.str.head(family_length)).otherwise(name.str.extract(r"(\S+)$"))
    return names.to_frame().select(_bare(name)).select(given=given, family=family).get_columns()

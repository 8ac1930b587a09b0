"""Cutting a person's name into its parts. SQL has already normalised it, and put the given name first."""

import polars as pl

from pgmatch.domain import languages

MALE, FEMALE = 1, 2

_TITLES = languages.groups("titles")
_SEXES = dict.fromkeys(_TITLES["male"], MALE) | dict.fromkeys(_TITLES["female"], FEMALE)
_GENDERS = {word: MALE if gender == "male" else FEMALE for word, gender in languages.group_of("genders").items()}
_GENERATIONS = languages.numbers("generations")
_ANY_TITLE = "|".join(languages.group_of("titles"))
_ANY_SUFFIX = "|".join(languages.name_suffixes())
_ANY_PARTICLE = "|".join(languages.words("particles"))
_PATRONYMIC, _FAMILY = ("|".join(languages.words(key)) for key in ("patronymic_endings", "family_endings"))
_LEADING = "|".join(languages.words("leading_family_names"))
_SYLLABLE = "[^aeiou ]{0,3}[aeiouy]{1,3}(?:ng|nh|ch|[cklmnpt])?"
_EASTERN = r"^[\p{Han}\p{Hangul}]."


def _bare(name: pl.Expr) -> pl.Expr:
    """Without the titles before it and the suffixes after it. One word always stays."""
    return without_titles(name).str.replace(f"(?: (?:{_ANY_SUFFIX}))+$", "")


def without_titles(name: pl.Expr) -> pl.Expr:
    return name.str.replace(f"^(?:(?:{_ANY_TITLE}) )+", "")


def sex(name: pl.Expr) -> pl.Expr:
    """MALE or FEMALE if the name starts with a title that tells, or else null."""
    return sex_of_title(name.str.extract(f"^({'|'.join(_SEXES)}) "))


def sex_of_title(title: pl.Expr) -> pl.Expr:
    return title.replace_strict(_SEXES, default=None, return_dtype=pl.Int8)


def sex_of_gender(gender: pl.Expr) -> pl.Expr:
    return gender.replace_strict(_GENDERS, default=None, return_dtype=pl.Int8)


def generation(name: pl.Expr) -> pl.Expr:
    """1 if the name ends in Sr, 2 for Jr and so on, or else null."""
    return generation_of_suffix(name.str.extract(f" ({'|'.join(_GENERATIONS)})(?: (?:{_ANY_SUFFIX}))*$"))


def generation_of_suffix(suffix: pl.Expr) -> pl.Expr:
    return suffix.replace_strict(_GENERATIONS, default=None, return_dtype=pl.Int8)


def without_particles(names: pl.Series) -> pl.Series:
    """Without the likes of "de la" and "al". The last word always stays."""
    return (" " + names).str.replace_all(f"(?: (?:{_ANY_PARTICLE}))+ ", " ").str.slice(1)


def given_and_family(names: pl.Series) -> list[pl.Series]:
    """The first and the last word, unless the name shows that its family name comes first.

    In Chinese, Japanese and Korean it always does, with or without a space after it. In a Slavic name it does if the
    patronymic comes last, or if only the first of two words ends as family names do. In Latin letters it does if a
    name such as Kim or Nguyen stands before two or three syllables, as in Kim Ji-ho.
    """
    name = pl.first()
    closed = name.str.replace_all(" ", "", literal=True)
    family_length = 1 + (closed.str.len_chars() > 3).cast(pl.Int64)
    first, second, last = (name.str.extract(word) for word in (r"^(\S+) ", r" (\S+)", r"(\S+)$"))
    patronymic_last = name.str.contains(rf"^\S+ \S+ \S+(?:{_PATRONYMIC})$") & ~second.str.contains(
        f"(?:{_PATRONYMIC})$"
    )
    family_first = name.str.contains(rf"^\S+(?:{_FAMILY}) \S+$") & ~last.str.contains(f"(?:{_FAMILY})$")
    syllabic = name.str.contains(f"^(?:{_LEADING})(?: {_SYLLABLE}){{2,3}}$") & ~last.str.contains(f"^(?:{_LEADING})$")
    turned = patronymic_last | family_first | syllabic | name.str.contains(r"^[\p{Hiragana}\p{Katakana}ー]+ ")
    eastern = closed.str.contains(_EASTERN)
    given = pl.when(eastern).then(closed.str.slice(family_length)).when(turned).then(second).otherwise(first)
    family = pl.when(eastern).then(closed.str.head(family_length)).when(turned).then(first).otherwise(last)
    return names.to_frame().select(_bare(name)).select(given=given, family=family).get_columns()


def beyond_its_parts(names: pl.Series) -> pl.Series:
    """The whole names whose other words are still to be compared. One in Chinese or Korean letters has none."""
    return without_particles(names.set(names.str.replace_all(" ", "").str.contains(_EASTERN).fill_null(False), None))

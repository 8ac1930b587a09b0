"""The words of each language. A column does not say which language it is in, so all languages apply at once.

Words are written as normalisation leaves them: in lower case, without accents or points. Every key is optional.
"""

from functools import cache
from typing import Any

from pgmatch.domain import storage
from pgmatch.domain.roles import ROLES

LISTS = {
    "suffixes": "What may follow a person's name and is no part of it, such as a degree.",
    "feminine_endings": "Endings that turn a man's given name into a woman's.",
    "particles": "Small words before a family name, which a clerk may leave out.",
    "patronymic_endings": "Endings of a name that is made from the father's. If it is last, the family name is first.",
    "family_endings": "Endings of a family name, in a language that may put it first.",
    "leading_family_names": "Common ones that stand before a given name of two syllables, even in Latin letters.",
    "given_names": "Common ones, by which inference knows a column of names. They need only cover a fair share.",
    "family_names": "The same for family names.",
    "placeholders": "What people type in place of a value.",
    "names_like_placeholders": "Placeholders that are real names too, and stay in a field of names.",
    "placeholder_mailboxes": "The part before the @ of an address that reaches nobody.",
    "numbered_mailboxes": "The same, but followed by a number where the column must be unique.",
    "yes": "Ways to write true.",
    "no": "Ways to write false.",
    "stop_words": "Words whose absence from a name means nothing.",
    "negations": "Words that turn a name into that of another thing, as in butter without salt.",
    "negating_prefixes": "The same at the start of a word, as in unsalted butter.",
    "direction_words": "Words whose two sides cannot change places, as in HDMI to VGA.",
    "variant_words": "Words that make another product of a name that is otherwise the same, as in diet cola.",
    "legal_forms": "The common ones. Comparison also uses the far longer list of the cleanco library.",
    "organisation_words": "Other words by which inference knows a column of organisations.",
    "street_types": "Words, as abbreviated, by which inference knows a column of addresses.",
    "street_endings": "The same, where the word is joined to the street's name.",
    "address_counters": "What follows each number of an address in a script without spaces, where others put a dash.",
    "unit_words": "Words, as abbreviated, that may stand before the number of a flat.",
}
TABLES = {
    "titles": 'Honorifics, under "male", "female" or "either".',
    "genders": 'What a column of genders holds, under "male" or "female".',
    "family_forms": "Each ending of a man's family name, with those that his wife's and his sister's have instead.",
    "generations": "Suffixes that tell a father from his son, each with the number of its generation.",
    "street_words": "Each abbreviation, with the words that become it.",
    "street_openers": "The same for words that count only at the start of an address: a later C is a door.",
    "nicknames": "Each given name, with its nicknames and abbreviations. English ones come from the nicknames library.",
    "joined_legal_forms": "Each legal form, with those of scripts without spaces that become it, as they are written.",
    "months": "The first three letters of a month's name, or four where three are ambiguous, with its number.",
    "spellings": "Each word, with the other spellings that become it.",
    "choices": "Words that exclude each other: a name with one is about another thing than a name with another.",
    "opposed_prefixes": "The same for the starts of words, as in microeconomics and macroeconomics.",
    "roles": "Each role, with the terms in a heading that suggest it. A * stands for any letters.",
    "headings": "Each topic of headings, with this language's terms for it. See headings.py.",
}


@cache
def _languages() -> list[storage.Data]:
    found = storage.read_all("languages")
    for name, data in found.items():
        file = f"languages/{name}.toml"
        storage.check_known(data, LISTS | TABLES, "key", file)
        storage.check_known(data.get("roles", {}), ROLES, "role", file)
        storage.check_known(data.get("titles", {}), ("male", "female", "either"), "sex", file)
    return list(found.values())


def words(key: str) -> tuple[str, ...]:
    """One of the `LISTS`, over all languages."""
    storage.check_known([key], LISTS, "list", "The code")
    return tuple(dict.fromkeys(word for data in _languages() for word in storage.words(data.get(key, ""))))


def numbers(key: str) -> dict[str, int]:
    """One of the `TABLES` that hold numbers, over all languages."""
    return dict(_entries(key))


def groups(key: str) -> dict[str, list[str]]:
    """One of the `TABLES` that hold lists, over all languages."""
    merged: dict[str, list[str]] = {}
    for group, listed in _entries(key):
        merged.setdefault(group, []).extend(storage.words(listed))
    return merged


def group_of(key: str) -> dict[str, str]:
    """The same table turned round: for each word, the entry under which it stands."""
    return {word: group for group, listed in groups(key).items() for word in listed}


def name_suffixes() -> tuple[str, ...]:
    """All that may follow a person's name."""
    return (*numbers("generations"), *words("suffixes"))


def _entries(key: str) -> list[tuple[str, Any]]:
    storage.check_known([key], TABLES, "table", "The code")
    return [entry for data in _languages() for entry in data.get(key, {}).items()]

"""The data of pgmatch.domain as SQL constants, which take the place of placeholders in the scripts at install.

    @kinds:contact@     the kinds that have a trait, as text[]
    @words:yes@         one of the languages' lists, as text[]
    @domain:months@     one of the other lookups below

A constant leaves its function immutable and free to inline, and the planner makes a hash table of a long array.
"""

import json
import re
import string
from collections.abc import Iterable, Sequence
from functools import cache

from psycopg import sql

from pgmatch.database import places, spellings
from pgmatch.domain import headings, languages, storage
from pgmatch.domain.kinds import Kind, compared_as, kinds, with_trait
from pgmatch.domain.units import units


def fill_in(script: str) -> str:
    script = re.sub(r"@kinds:(\w+)@", lambda found: _array(with_trait(found[1])), script)
    script = re.sub(r"@words:(\w+)@", lambda found: _array(languages.words(found[1])), script)
    return re.sub(r"@domain:(\w+)@", lambda found: _lookups()[found[1]], script)


@cache
def _lookups() -> dict[str, str]:
    real = {name: kind for name, kind in kinds().items() if "derived" not in kind.traits}
    weights = {name: (kind.priors.agreement_weight, kind.priors.disagreement_weight) for name, kind in real.items()}
    scripts = storage.read("scripts.toml")
    websites = storage.read("places.toml")["websites"]
    joined_forms = sorted(languages.group_of("joined_legal_forms").items(), key=lambda form: -len(form[0]))
    role_terms = languages.groups("roles").items()
    return {
        "version": _text(storage.version()),
        "kinds": _array(real),
        "numeric_kinds": _array(compared_as("numbers")),
        "sketch_order": _array(_ranked("sketch")),
        "partner_order": _array(_ranked("partner")),
        "match_weights": _json(weights),
        "normalisers": _normalisers(real),
        "patterns": _json({name: kind.pattern for name, kind in real.items() if kind.pattern}),
        "plurals": _json({name: kind.plural or name for name, kind in real.items() if kind.pattern}),
        "heading_hints": _json(headings.hints()),
        "roles_of_kinds": _json({name: kind.roles for name, kind in real.items()}),
        "role_patterns": _json({role: [term.replace("*", "%") for term in terms] for role, terms in role_terms}),
        "word_classes": _json(_word_classes()),
        "titles": _array(languages.group_of("titles")),
        "name_suffixes": _array(languages.name_suffixes()),
        "street_words": _json(languages.group_of("street_words")),
        "alphabets": _json(spellings.alphabets()),
        "ideographs": _json(spellings.ideographs()),
        "script_starts": f"ARRAY{spellings.script_starts()}",
        "family_spellings": _json(spellings.family_names()),
        "letter_groups": _replaced("words", scripts["spelling"]["groups"].items()),
        "skeleton": _skeleton("words", scripts["sounds"]),
        "country_names": _json(list(places.country_names())),
        "region_names": _json(list(places.region_names())),
        "public_suffixes": _json(places.public_suffixes()),
        "shared_hosts": _array(storage.words(websites["shared_hosts"])),
        "front_pages": _array(storage.words(websites["front_pages"])),
        "street_openers": _json(languages.group_of("street_openers")),
        "spaced_legal_forms": _replaced("words", [(joined, f" {form} ") for joined, form in joined_forms]),
        "units": _json({spelling: unit._asdict() for spelling, unit in units().items()}),
        "months": _json(languages.numbers("months")),
        "booleans": _json(dict.fromkeys(languages.words("yes"), "t") | dict.fromkeys(languages.words("no"), "f")),
    }


def _normalisers(real: dict[str, Kind]) -> str:
    """The branches of a CASE, one for each function."""
    branches = []
    for function in sorted({kind.normaliser for kind in real.values()}):
        names = ", ".join(_text(name) for name, kind in real.items() if kind.normaliser == function)
        branches.append(f"WHEN kind IN ({names}) THEN pgmatch.{function}(kind, style, value)")
    return "\n".join(branches)


def _replaced(expression: str, replacements: Iterable[Sequence[str]]) -> str:
    """The expression with each of these applied in turn."""
    for old, new in replacements:
        expression = f"replace({expression}, {_text(old)}, {_text(new)})"
    return expression


def _skeleton(expression: str, sounds: storage.Data) -> str:
    """translate() and a pattern with a back reference would be shorter, and take three times as long."""
    classes = {letter: members[0].upper() for members in sounds["classes"] for letter in members}
    letters = [(letter, classes.get(letter, "")) for letter in string.ascii_lowercase]
    repeats = "|".join(f"{capital}(?={capital})" for capital in dict.fromkeys(classes.values()))
    consonants = _replaced(expression, [*sounds["respellings"], *letters])
    return f"regexp_replace({consonants} COLLATE \"C\", {_text(repeats)}, '', 'g')"


def _ranked(purpose: str) -> list[str]:
    ranks = {name: kind.key_ranks[purpose] for name, kind in kinds().items() if purpose in kind.key_ranks}
    return sorted(ranks, key=ranks.__getitem__)


def _word_classes() -> dict[str, str]:
    """What each word suggests that its column holds."""
    titles = languages.groups("titles")
    classes = {
        "given": (*languages.words("given_names"), *titles["male"], *titles["female"]),
        "family": languages.words("family_names"),
        "organisation": (*languages.words("legal_forms"), *languages.words("organisation_words")),
        "street": languages.words("street_types"),
    }
    return {word: name for name, words in classes.items() for word in words}


def _text(value: str) -> str:
    return sql.Literal(value).as_string()


def _array(values: Iterable[str]) -> str:
    return f"({sql.Literal(list(values)).as_string()}::text[])"


def _json(value: object) -> str:
    return f"({_text(json.dumps(value, ensure_ascii=False))}::jsonb)"

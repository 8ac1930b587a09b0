"""The kinds of field. Each has a file here, whose keys are the attributes of `Kind`."""

from dataclasses import dataclass, field, fields, replace
from functools import cache

from pgmatch.domain import storage
from pgmatch.domain.roles import ROLES

# Code asks for kinds by these traits. In SQL, `@kinds:contact@` is the array of the kinds that have that trait.
TRAITS = {
    # What the values are.
    "name_part": "A given or a family name. It is keyed by sound, and the two may be swapped.",
    "whole_name": "A name of several words, which is seldom repeated letter for letter.",
    "person": "A table that has such a field is about people.",
    "names_things": "It can name a thing. After another name it is a brand or a city, and says less.",
    "free_text": "Words in which numbers, sizes and units tell similar things apart.",
    "model_codes": "As a thing's name, it may hold model codes.",
    "long": "Many words or items. A word that another field has too counts for that field.",
    "quoted_in_names": "A thing's name may repeat it, so it is also compared as words.",
    "identifying": "Few entities share a value, so one shared value can be enough to make a candidate.",
    "serial": "Values are issued in sequence, so near values are other entities. Each field has its own series.",
    "fixed_format": "All values look alike, so their pieces and trigrams say nothing.",
    "exact": "A value that is spelt nearly the same is simply another value.",
    "few_values": "Expected to have only a handful of different values.",
    "local": "It may change when a person moves.",
    "romanised": "A value in another script also gets a Latin spelling, by which it is compared across scripts.",
    "address_part": "Where a record has several addresses, it is chosen together with the address's other parts.",
    # Inference.
    "no_separators": "A value never holds a comma or a semicolon, so a cell with one holds several values.",
    "often_several": "A cell with a semicolon or a bar holds several values, if a tenth of the column's cells do.",
    "heading_decides": "Its heading settles the kind of a column, unless the values plainly show another.",
    "derived": "No column has this kind. It is a further way to compare a column of another kind.",
    # Candidate keys.
    "no_keys": "It tells too few records apart to make keys.",
    "contact": "It makes keys even where few records have it.",
    "clue": "Its whole values tell records apart. With enough such fields, a large table needs no token keys.",
    "one_word": "Field keys cover it, so a huge table needs no token keys for it.",
    "strong_anchor": "Among the first choices to name a block.",
    "weak_anchor": "Among the last choices to name a block.",
    "hashed_order": "Its first characters tell little, so a block is ordered by a hash of it.",
    "pieces": "Pieces of its words make keys, which survive a typo.",
}


@dataclass(frozen=True)
class Priors:
    """What is expected of a kind before any table is seen."""

    m_probability: float = 0.85  # how often two records of one entity have the same value, typos aside
    level_shares: str = "value"  # how such values compare: a row of `same` in levels.toml
    unseen_frequency: float = 0.3  # how many other entities are expected to hold a value that was seen in none
    name_fitness: float = 0  # from 0 to 1: how well a field of this kind can name its records
    agreement_weight: float = 0.5  # the quick score's match weights, as log-odds, until a model is fitted
    disagreement_weight: float = -0.7


@dataclass(frozen=True)
class Kind:
    # An SQL function of (kind, style, value), in the schema pgmatch.
    normaliser: str = "_normalise_as_text"
    # "words", "numbers", "model_codes", or else the module of pgmatch.compare.kinds that grades two unequal values.
    comparison: str = "codes"
    # The name by which the latent classes of an entity type refer to this kind.
    group: str = "other"
    traits: tuple[str, ...] = ()
    # The roles that a field of this kind can have.
    roles: tuple[str, ...] = ()
    # A regular expression. A column has this kind if most of its values match, and then "look like" the `plural`.
    pattern: str | None = None
    plural: str | None = None
    # The kind's turn, lowest first, for a slot of the "sketch" and as the "partner" that orders a block.
    key_ranks: dict[str, int] = field(default_factory=dict)
    priors: Priors = Priors()
    # The topics of headings that suggest this kind. See headings.py.
    headings: dict[str, storage.Data] = field(default_factory=dict)


@cache
def kinds() -> dict[str, Kind]:
    return {name: _kind(data, f"kinds/{name}.toml") for name, data in storage.read_all("kinds").items()}


def with_trait(trait: str) -> tuple[str, ...]:
    storage.check_known([trait], TRAITS, "trait", "The code")
    return tuple(name for name, kind in kinds().items() if trait in kind.traits)


def compared_as(*comparisons: str) -> tuple[str, ...]:
    return tuple(name for name, kind in kinds().items() if kind.comparison in comparisons)


def _kind(data: storage.Data, file: str) -> Kind:
    traits, roles = storage.words(data.get("traits", "")), storage.words(data.get("roles", ""))
    priors = data.get("priors", {})
    storage.check_known(data, [each.name for each in fields(Kind)], "key", file)
    storage.check_known(priors, [each.name for each in fields(Priors)], "prior", file)
    storage.check_known(traits, TRAITS, "trait", file)
    storage.check_known(roles, ROLES, "role", file)
    return replace(Kind(**data), traits=traits, roles=roles, priors=Priors(**priors))

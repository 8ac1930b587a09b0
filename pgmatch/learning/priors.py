"""What is expected of pairs before any are seen: the classes of the mixture, by what the table is about."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pgmatch.matching.layout import NAME_KINDS, TEXT_KINDS, Layout
from pgmatch.matching.mixture import Doubles, Mixture
from pgmatch.matching.records import Bools
from pgmatch.matching.values import NUMERIC_KINDS


def _form(*weights: float) -> Doubles:
    """Shares of the levels from FAINT to EXACT. Whatever is DIFFERENT was left to chance."""
    return np.asarray(np.divide([0, *weights], sum(weights)))


SAME_VALUE = _form(0.5, 1, 2, 0.1, 0, 0, 2, 3, 11.5, 80)
SAME_GIVEN_NAME = _form(0.1, 0.3, 1.5, 0.1, 0, 0, 2, 4, 12, 80)
SAME_YEAR = _form(0, 0, 1, 0, 0, 0, 0, 0, 5, 94)
SAME_SERIAL = _form(0.2, 0.3, 0.5, 0.1, 0, 0, 0, 5, 2, 92)
SAME_CODE = _form(0, 2, 8, 0, 0, 0, 0, 5, 20, 65)
SAME_NUMBER = _form(4, 5, 6, 8, 0, 0, 0, 8, 9, 60)
SAME_TEXT = _form(2, 3, 4, 5, 5, 5, 7, 7, 15, 47)
SAME_TITLE = _form(0.5, 1.5, 3, 4, 4, 4, 7, 9, 22, 45)
SAME_LONG = _form(12, 14, 14, 14, 14, 4, 4, 6, 6, 12)
AKIN_TEXT = _form(34, 30, 20, 10, 4, 1, 0.5, 0.3, 0.1, 0.1)
AKIN_VALUE = _form(30, 25, 20, 8, 0, 0, 2, 4, 10, 1)
AKIN_CODE = _form(0, 50, 30, 0, 0, 0, 0, 10, 5, 5)
NEAR_VARIANT = _form(0, 0, 10, 40, 50, 0, 0, 0, 0, 0)
BY_CHANCE = np.array([90, 5, 2, 0.3, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]) / 98.1

# How often two records of one entity keep a value of this kind, typos aside.
KEPT = {
    "given_name": 0.99,
    "family_name": 0.92,
    "date": 0.98,
    "year": 0.95,
    "postcode": 0.88,
    "identifier": 0.9,
    "boolean": 0.9,
}
KEPT |= {"phone": 0.75, "email": 0.75, "long_text": 0.8, "list": 0.7}
USUALLY_KEPT, TITLE_KEPT = 0.85, 0.995
NEVER = 0.001
TEXT_NATS, VALUE_NATS = 5, 20  # the most surprise in a text, beyond that of being unique, and in a value
FEWEST_RECORDS = 100  # a smaller table is filled up with imagined records, which are as the prior expects
WEIGHTS_BELIEF = 5  # records


@dataclass(frozen=True)
class Class:
    """`fixed` marks the aspects that define the class: how often they are the same is never learnt."""

    matching: bool
    per_record: float
    fixed: Bools
    same: ArrayLike
    akin: ArrayLike = 0
    near: ArrayLike = 0


@dataclass(frozen=True)
class Prior:
    mixture: Mixture
    fixed: Bools  # class by aspect
    pairs: float
    belief: float  # how much the prior weights count, beside those that the table shows


def prior(layout: Layout, records: int, pairs: float) -> Prior:
    """For a table of so many records, which could form so many pairs."""
    pairs = max(pairs * max(FEWEST_RECORDS / max(records, 1), 1) ** 2, FEWEST_RECORDS**2 / 4)
    belief = max(FEWEST_RECORDS - records, WEIGHTS_BELIEF) / max(records, FEWEST_RECORDS)
    records = max(records, FEWEST_RECORDS)
    kinds = np.array([aspect.kind for aspect in layout.aspects])
    title = np.arange(len(kinds)) == layout.thing
    kept = np.where(title, TITLE_KEPT, [KEPT.get(kind, USUALLY_KEPT) for kind in kinds])
    classes = _people(kinds, kept) if layout.people else _things(layout, kinds, title, kept)
    textual = np.isin(kinds, (*TEXT_KINDS, "code"))
    same = [SAME_TITLE if named else _same_form(kind, layout) for kind, named in zip(kinds, title, strict=True)]
    akin = [AKIN_CODE if kind == "code" else AKIN_TEXT if kind in TEXT_KINDS else AKIN_VALUE for kind in kinds]
    mixture = Mixture(
        matching=np.array([each.matching for each in classes]),
        weights=np.array([each.per_record for each in classes]) * records / pairs,
        shares=np.array([np.stack(np.broadcast_arrays(each.same, each.akin, each.near), axis=1) for each in classes]),
        forms=np.array([same, akin, [NEAR_VARIANT] * len(kinds)]),
        chance=np.tile(-np.log([*BY_CHANCE, 1]), (len(kinds), 1)),
        textual=textual,
        ceiling=np.where(textual, np.log(records) + TEXT_NATS + 2 * (title & (kinds == "organisation")), VALUE_NATS),
    )
    return Prior(mixture, np.array([each.fixed for each in classes]), pairs, belief)


def _same_form(kind: str, layout: Layout) -> Doubles:
    if kind == "identifier" and not layout.people:  # the next serial number is another product, not a typo
        return SAME_SERIAL
    if kind in ("long_text", "list"):
        return SAME_LONG
    if kind in TEXT_KINDS:
        return SAME_TEXT
    special = {"code": SAME_CODE, "given_name": SAME_GIVEN_NAME, "year": SAME_YEAR}
    return special.get(kind, SAME_NUMBER if kind in NUMERIC_KINDS else SAME_VALUE)


def _people(kinds: np.ndarray, kept: Doubles) -> list[Class]:
    home = np.isin(kinds, ("address", "postcode"))
    own = np.isin(kinds, ("given_name", "date", "year"))
    private = np.isin(kinds, ("email", "identifier"))
    family = own | (kinds == "family_name")
    door = private | np.isin(kinds, ("phone", "address"))
    same = Class(True, 0.2, np.zeros_like(own), kept)
    moved = Class(True, 0.02, home, np.select([home, kinds == "short_text"], [0.01, 0.3], kept))
    relatives = Class(
        False,
        0.4,
        own,
        np.select([own, private], [0.02, 0.1], kept * 0.95),
        np.where(private | (kinds == "given_name"), 0.1, NEVER),
    )
    neighbours = Class(False, 1, family, np.select([family, door], [NEVER, 0.05], 0.8), np.where(family, 0, 0.1))
    # Whatever follows from a name, such as a gender or a login, agrees between namesakes too.
    given, named = kinds == "given_name", np.isin(kinds, NAME_KINDS)
    derived = np.isin(kinds, ("category", "boolean", "short_text", "full_name")) * 0.2
    akin = np.isin(kinds, ("short_text", "identifier", "email")) * 0.2
    namesakes = Class(False, 0.02, family | door | home, np.where(named, kept, derived + NEVER), akin)
    first_name_only = Class(False, 0.2, family | door | home, np.where(given, kept, derived + NEVER), akin)
    return [same, *[moved] * bool(home.any()), relatives, neighbours, namesakes, first_name_only]


def _things(layout: Layout, kinds: np.ndarray, title: Bools, kept: Doubles) -> list[Class]:
    distinct = np.array([layout.distinct[aspect.field] for aspect in layout.aspects])
    own = title | (kinds == "code") | np.isin(kinds, ("long_text", "identifier")) & (distinct > 0.5)
    if not own.any():
        own = distinct == distinct.max()
    classes = [
        Class(True, 0.2, np.zeros_like(own), kept),
        Class(False, 1, own, np.where(own, NEVER, 0.7), np.where(own, 0.7, 0.1)),  # siblings
        Class(False, 1, own, np.where(own, NEVER, 0.2), np.where(own, 0.9, 0.2)),  # look-alikes
        Class(False, 1, own, np.where(own, NEVER, 0.7), np.where(own, 0.05, 0.1)),  # of one maker or place
    ]
    site = np.isin(kinds, ("address", "postcode", "phone", "email")) & ~title
    variants = Class(False, 0.05, own, np.where(own, NEVER, kept), np.where(own & ~title, 0.9, 0), title * 0.99)
    branches = Class(False, 0.02, site | own, np.select([title, site | own], [0.99, NEVER], 0.5))
    return classes + [variants] * bool(title.any()) + [branches] * bool(title.any() and site.any())

"""What is expected of pairs before any are seen: how each kind of value agrees, in each class of the mixture."""

from dataclasses import dataclass

import numpy as np

from pgmatch.compare.comparisons import NAME_KINDS, TEXT_KINDS, Layout
from pgmatch.compare.records import Bools, Doubles
from pgmatch.compare.values import NUMERIC_KINDS
from pgmatch.learning.classes import of_people, of_things, of_variants, place
from pgmatch.model.mixture import Mixture


def _form(*weights: float) -> Doubles:
    """Shares of the levels from FAINT to EXACT. Whatever is DIFFERENT was left to chance."""
    return np.asarray(np.divide([0, *weights], sum(weights)))


SAME_VALUE = _form(0.5, 1, 2, 0.1, 0, 0, 2, 3, 11.5, 80)
SAME_GIVEN_NAME = _form(0.1, 0.3, 1.5, 0.1, 0, 0, 2, 4, 12, 80)
SAME_YEAR = _form(0, 0, 1, 0, 0, 0, 0, 0, 5, 94)
SAME_SERIAL = _form(0.2, 0.3, 0.5, 0.1, 0, 0, 0, 5, 2, 92)
SAME_OPTION = _form(0, 0, 0, 0, 0, 0, 0.1, 0.1, 0.8, 99)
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
# Or else, in a table without duplicates, chance likenesses, branches or variants would pass for them.
LEAST_NAME_KEPT, LEAST_PLACE_KEPT, DEFINING_KEPT = 0.8, 0.75, 0.98
TEXT_NATS, VALUE_NATS = 5, 20  # the most surprise in a text, beyond that of being unique, and in a value
FEWEST_RECORDS = 100  # a smaller table is filled up with imagined records, which are as the prior expects
WEIGHTS_BELIEF = 5  # records
FLOOR_RECORDS = 1000  # a larger table can show that it has next to none of a class


@dataclass(frozen=True)
class Prior:
    mixture: Mixture
    fixed: Bools  # class by aspect
    limits: list[tuple[int, int, float]]  # a class, another, and how large the first may be beside it
    least_weights: Doubles  # per class
    least_kept: Doubles  # per aspect: how often one entity's records agree in it, whatever the table seems to show
    pairs: float
    belief: float  # how much the prior weights count, beside those that the table shows


def prior(layout: Layout, records: int, pairs: float, defining: list[int]) -> Prior:
    """For a table of so many records, which could form so many pairs. Variants differ in the `defining` fields."""
    pairs = max(pairs * max(FEWEST_RECORDS / max(records, 1), 1) ** 2, FEWEST_RECORDS**2 / 4)
    belief = max(FEWEST_RECORDS - records, WEIGHTS_BELIEF) / max(records, FEWEST_RECORDS)
    records = max(records, FEWEST_RECORDS)
    kinds = np.array([aspect.kind for aspect in layout.aspects])
    title = np.arange(len(kinds)) == layout.thing
    kept = np.where(title, TITLE_KEPT, [KEPT.get(kind, USUALLY_KEPT) for kind in kinds])
    least_kept = np.zeros(len(kinds))
    if layout.people:
        least_kept[np.isin(kinds, NAME_KINDS)] = LEAST_NAME_KEPT
        classes = of_people(kinds, kept)
    else:
        where = place(layout, kinds) & ~title
        least_kept[where] = LEAST_PLACE_KEPT
        least_kept[defining] = kept[defining] = DEFINING_KEPT
        classes = of_things(layout, kinds, title, where, kept)
        classes += of_variants(layout, kept, defining)
    options = [at for at in defining if kinds[at] != "identifier"]
    textual = np.isin(kinds, (*TEXT_KINDS, "code"))
    same = [SAME_TITLE if named else _same_form(kind, layout) for kind, named in zip(kinds, title, strict=True)]
    same = [SAME_OPTION if at in defining else form for at, form in enumerate(same)]
    akin = [AKIN_CODE if kind == "code" else AKIN_TEXT if kind in TEXT_KINDS else AKIN_VALUE for kind in kinds]
    mixture = Mixture(
        matching=np.array([each.matching for each in classes]),
        weights=np.array([each.per_record for each in classes]) * records / pairs,
        shares=np.array([np.stack(np.broadcast_arrays(each.same, each.akin, each.near), axis=1) for each in classes]),
        unequal=np.array([np.broadcast_to(each.unequal, len(kinds)) for each in classes]),
        forms=np.array([same, akin, [NEAR_VARIANT] * len(kinds)]),
        chance=np.tile(-np.log([*BY_CHANCE, 1]), (len(kinds), 1)),
        textual=textual,
        naming=np.isin(np.arange(len(kinds)), options and [layout.naming, *options]),
        ceiling=np.where(textual, np.log(records) + TEXT_NATS + 2 * (title & (kinds == "organisation")), VALUE_NATS),
    )
    limits = [(at, classes.index(each.most[0]), each.most[1]) for at, each in enumerate(classes) if each.most]
    least_weights = np.array([each.least for each in classes]) * min(records, FLOOR_RECORDS) / pairs
    return Prior(mixture, np.array([each.fixed for each in classes]), limits, least_weights, least_kept, pairs, belief)


def _same_form(kind: str, layout: Layout) -> Doubles:
    if kind == "identifier" and not layout.people:  # the next serial number is another product, not a typo
        return SAME_SERIAL
    if kind in ("long_text", "list"):
        return SAME_LONG
    if kind in TEXT_KINDS:
        return SAME_TEXT
    special = {"code": SAME_CODE, "given_name": SAME_GIVEN_NAME, "year": SAME_YEAR}
    return special.get(kind, SAME_NUMBER if kind in NUMERIC_KINDS else SAME_VALUE)

"""The classes of the mixture: each way in which two records, of one entity or of two, come to agree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pgmatch.compare.comparisons import NAME_KINDS, Layout
from pgmatch.compare.records import Bools, Doubles

NEVER = 0.001
MOST_MOVED = 1 / 3  # beside those who stayed
MOST_TWINS = 0.1  # beside other relatives; where there are few, another given name is a mistake
LEAST_RELATIVES, RARE = 0.02, 0.002  # or a table's first household would pass for one person
TOWN_HEADINGS = re.compile("city|town|municipality|locality|stadt|ville|ciudad|cidade|plaats", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Class:
    """`fixed` marks the aspects that define the class: how often they are the same is never learnt."""

    matching: bool
    per_record: float
    fixed: Bools
    same: ArrayLike
    akin: ArrayLike = 0
    near: ArrayLike = 0
    unequal: ArrayLike = False
    most: tuple["Class", float] | None = None  # another class, and how large this one may be beside it
    least: float = 0  # pairs for each record, however few the table seems to hold


def of_people(kinds: np.ndarray, kept: Doubles) -> list[Class]:
    home, born = np.isin(kinds, ("address", "postcode")), np.isin(kinds, ("date", "year"))
    given, named, issued = kinds == "given_name", np.isin(kinds, NAME_KINDS), kinds == "identifier"
    own, private, family = given | born, issued | (kinds == "email"), named | born
    door = private | np.isin(kinds, ("phone", "address"))
    same = Class(True, 0.2, np.zeros_like(own), kept)
    elsewhere = np.select([home, kinds == "short_text"], [0.01, 0.3], kept)
    moved = Class(True, 0.02, home, elsewhere, most=(same, MOST_MOVED))
    household, alike = np.select([own, private], [0.02, 0.1], kept * 0.95), np.where(private | given, 0.1, NEVER)
    chosen = given & (given.sum() == 1)  # however common a given name is, a family does not repeat it by chance
    relatives = Class(False, 0.4, own | (kinds == "address"), household, alike, unequal=chosen, least=LEAST_RELATIVES)
    birth, most = np.select([given | issued, private], [NEVER, 0.5], kept), (relatives, MOST_TWINS)
    twins = Class(False, 0.01, own | issued, birth, issued * 0.1, unequal=chosen, most=most, least=RARE)
    neighbours = Class(False, 1, family, np.select([family, door], [NEVER, 0.05], 0.8), np.where(family, 0, 0.1))
    # Whatever follows from a name, such as a gender or a login, agrees between namesakes too.
    derived = np.isin(kinds, ("category", "boolean", "short_text", "full_name")) * 0.2
    akin = np.isin(kinds, ("short_text", "identifier", "email")) * 0.2
    namesakes = Class(False, 0.02, family | door | home, np.where(named, kept, derived + NEVER), akin)
    first_name_only = Class(False, 0.2, family | door | home, np.where(given, kept, derived + NEVER), akin)
    heir = np.select([born | issued, private], [NEVER, 0.1], kept)
    juniors = Class(False, 0.005, own | issued, heir, private * 0.1, most=most, least=RARE)
    others = [relatives, neighbours, namesakes, first_name_only, *[twins, juniors] * bool(born.any())]
    return [same, *[moved] * bool(home.any()), *others]


def of_things(layout: Layout, kinds: np.ndarray, title: Bools, place: Bools, kept: Doubles) -> list[Class]:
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
    reworded = Class(False, 0.05, own, np.where(own, NEVER, kept), np.where(own & ~title, 0.9, 0), title * 0.99)
    site, street = place | np.isin(kinds, ("phone", "email")), (kinds == "address") & ~title
    far, door = np.select([title, site | own], [0.99, NEVER], 0.5), site & (kinds != "postcode")
    elsewhere = place & ~street.any()
    branches = Class(False, 0.02, site | own, far * ~elsewhere, unequal=elsewhere)
    nearby = np.select([title, door | own], [0.99, NEVER], kept)
    nearby_branches = Class(False, 0.005, door | own, nearby, street * 0.7, least=RARE)
    possible = [(reworded, True), (branches, site.any()), (nearby_branches, street.any())]
    return classes + [each for each, applies in possible if applies and title.any()]


def of_variants(layout: Layout, kept: Doubles, defining: list[int]) -> Iterator[Class]:
    """For each defining field, the things of one name that differ first in that one."""
    every = np.arange(len(kept))
    named = np.array([aspect.field == layout.naming for aspect in layout.aspects])
    for turn, field in enumerate(defining):
        shared, differing = np.isin(every, [layout.naming, *defining[:turn]]), every == field
        same = np.select([named | shared, differing], [kept, 0], 0.7)
        yield Class(False, 0.05, shared | differing, same, differing * 0.3, unequal=differing)


def place(layout: Layout, kinds: np.ndarray) -> Bools:
    """The aspects that say most exactly where a thing is."""
    exact = np.isin(kinds, ("address", "postcode"))
    towns = [bool(TOWN_HEADINGS.search(layout.fields[aspect.field].name)) for aspect in layout.aspects]
    return exact if exact.any() else np.isin(kinds, ("short_text", "category")) & towns

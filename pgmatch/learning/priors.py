"""The mixture before any pairs are seen, put together from the priors in pgmatch/domain."""

from dataclasses import dataclass

import numpy as np

from pgmatch.compare.comparisons import TEXT_KINDS, Layout
from pgmatch.compare.levels import EXACT, FRAGMENT, MISSING, TYPO
from pgmatch.compare.records import Bools, Doubles
from pgmatch.domain import storage
from pgmatch.domain.entities import Row
from pgmatch.domain.kinds import kinds, with_trait
from pgmatch.learning.classes import AppliedClass, classes_of, groups_of
from pgmatch.model.mixture import NEAR, SAME, SIMILAR, Mixture

LEVEL_SHARES = storage.read("levels.toml")
BY_CHANCE = np.array([90, 5, 2, 0.3, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1]) / 98.2  # the u probability of each level
NAME_M = 0.995  # the m probability of a thing's name
DEFINING_M = 0.98  # and of a field that makes variants. With less, they would pass for duplicates.
TEXT_NATS, VALUE_NATS = 5, 20  # the most surprise in a text, beyond that of being unique, and in a value
FIRM_NATS = 2  # more in the name of a firm
FEWEST_RECORDS = 100  # a smaller table is filled up with imagined records, which are as the prior expects
WEIGHTS_BELIEF = 5  # records
FLOOR_RECORDS = 1000  # a larger table can show that it has next to none of a class


@dataclass(frozen=True)
class Prior:
    mixture: Mixture
    fixed: Bools  # class by comparison
    limits: list[tuple[int, int, float]]  # a class, another, and how large the first may be beside it
    least_weights: Doubles  # per class
    least_shares: Doubles  # the same, beside the first class
    tied: Bools  # class by comparison: the matching classes that have one m probability between them
    fixed_levels: Bools  # the states that are learnt, by comparison by level: whether that level's share is not
    pairs: float
    belief: float  # how much the prior weights count, beside those that the table shows


def prior(layout: Layout, records: int, pairs: float, defining: list[int]) -> Prior:
    """For a table of so many records, which could form so many pairs. Variants differ in the `defining` fields."""
    pairs = max(pairs * max(FEWEST_RECORDS / max(records, 1), 1) ** 2, FEWEST_RECORDS**2 / 4)
    belief = max(FEWEST_RECORDS - records, WEIGHTS_BELIEF) / max(records, FEWEST_RECORDS)
    records = max(records, FEWEST_RECORDS)
    kind = np.array([comparison.kind for comparison in layout.comparisons])
    is_name = np.arange(len(kind)) == layout.thing_name
    groups = groups_of(layout, defining)
    classes = list(classes_of(layout, groups, defining))

    m = np.where(is_name, NAME_M, [kinds()[each].priors.m_probability for each in kind])
    m[defining] = DEFINING_M

    options = [at for at in defining if kind[at] != "identifier"]
    textual = np.isin(kind, (*TEXT_KINDS, "model_code"))
    text_ceiling = np.log(records) + TEXT_NATS + FIRM_NATS * (is_name & (kind == "organisation"))
    ceiling = np.tile(np.where(textual, text_ceiling, VALUE_NATS)[:, None], MISSING + 1)
    # Chance explains less than one pair with the same distinctive name, however large the table. Namesakes may.
    ceiling[is_name, EXACT] = np.maximum(ceiling[is_name, EXACT], 2 * np.log(records))
    level_shares = [_level_shares(layout, at, defining) for at in range(len(kind))]
    mixture = Mixture(
        matching=np.array([each.latent.matching for each in classes]),
        weights=np.array([each.latent.pairs_per_record for each in classes]) * records / pairs,
        shares=np.array([list(map(_state_shares, each.rows, m)) for each in classes]),
        unequal=np.array([[row.unequal for row in each.rows] for each in classes]),
        level_shares=np.stack(level_shares, axis=1),
        chance=np.tile(-np.log([*BY_CHANCE, 1]), (len(kind), 1)),
        textual=textual,
        naming=np.isin(np.arange(len(kind)), options and [layout.naming, *options]),
        ceiling=ceiling,
        name_levels=np.isin(np.arange(len(kind)), layout.name_parts) * (FRAGMENT if layout.people else TYPO),
        identifying=np.isin(kind, (*with_trait("identifying"), "model_code")),
    )
    fixed = np.array([[row.fixed for row in each.rows] for each in classes])
    fixed[0, defining] = True
    # People who moved differ from the rest only in where they live.
    tied = mixture.matching[:, None] & ~fixed[mixture.matching].any(axis=0) & ~np.isin(kind, with_trait("local"))
    # The next size up must not become a way of being the same, nor an equal name a way of being similar.
    fixed_levels = np.zeros_like(mixture.level_shares[:NEAR], np.bool_)
    fixed_levels[SAME, mixture.unequal.any(axis=0)] = not layout.people
    fixed_levels[SIMILAR, is_name, TYPO:] = True
    least_weights = np.array([each.latent.at_least for each in classes]) * min(records, FLOOR_RECORDS) / pairs
    least_shares = np.array([each.latent.least_share for each in classes])
    return Prior(mixture, fixed, _limits(classes), least_weights, least_shares, tied, fixed_levels, pairs, belief)


def _state_shares(row: Row, m: float) -> tuple[float, float, float]:
    return row.same + row.of_m * m, row.similar, row.near


def _level_shares(layout: Layout, at: int, defining: list[int]) -> Doubles:
    """State by level, for one comparison. No state is ever DIFFERENT: such values were left to chance."""
    kind = layout.comparisons[at].kind
    if at in defining:
        same = "variant"
    elif at == layout.thing_name:
        same = "name"
    elif kind in with_trait("serial") and not layout.people:  # the next serial number is another product, not a typo
        same = "serial"
    else:
        same = kinds()[kind].priors.level_shares
    if kind in TEXT_KINDS:
        similar = "name" if at == layout.thing_name else "text"
    else:
        similar = "model_code" if kind == "model_code" else "value"
    rows = LEVEL_SHARES["same"][same], LEVEL_SHARES["similar"][similar], LEVEL_SHARES["near"]["value"]
    return np.array([np.divide([0, *row], sum(row)) for row in rows])


def _limits(classes: list[AppliedClass]) -> list[tuple[int, int, float]]:
    names = [each.latent.name for each in classes]
    limited = [(at, *each.latent.at_most) for at, each in enumerate(classes) if each.latent.at_most]
    return [(at, names.index(other), share) for at, share, other in limited]

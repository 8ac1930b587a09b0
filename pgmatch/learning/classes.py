"""The latent classes of a table's entity type, each with the row of its table that applies to each comparison."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pgmatch.compare.comparisons import Layout
from pgmatch.domain.entities import LatentClass, Row, entity_types
from pgmatch.domain.kinds import kinds

VARIED = 0.5  # a description or an identifier is a thing's own if it has more than this share of different values


@dataclass(frozen=True)
class AppliedClass:
    latent: LatentClass
    rows: list[Row]  # one for each comparison


def groups_of(layout: Layout, defining: list[int]) -> list[set[str]]:
    """The groups that each comparison is in: that of its kind, and any of the entities' `TABLE_GROUPS`."""
    groups = [{kinds()[comparison.kind].group} for comparison in layout.comparisons]

    def members(*wanted: str) -> list[int]:
        return [at for at, own in enumerate(groups) if own.intersection(wanted)]

    if layout.people:
        given = members("given_name")
        added = {"sole_given_name": given if len(given) == 1 else []}
    else:
        place = [at for at in members("street", "postcode", "position") or layout.towns if at != layout.name]
        if layout.name is not None:
            groups[layout.name] = {"name"}
        distinct = np.array([layout.distinct[comparison.field] for comparison in layout.comparisons])
        varied = [at for at in members("description", "identifier", "website") if distinct[at] > VARIED]
        own = members("name", "model_code") + varied or np.flatnonzero(distinct == distinct.max()).tolist()
        details = [at for at in range(len(layout.fields)) if at not in (layout.name, *layout.noise) and not defining]
        added = {"detail": details, "own": own, "place": place, "area": [] if members("street") else place}
    for group, positions in added.items():
        for at in positions:
            groups[at].add(group)
    return groups


def classes_of(layout: Layout, groups: list[set[str]], defining: list[int]) -> Iterator[AppliedClass]:
    """Those that this table can have. Variants differ in the `defining` fields."""
    entity_type, present = entity_types()[layout.entity_type], set().union(*groups)
    for latent in entity_type.classes:
        if latent.applies(present):
            yield AppliedClass(latent, [latent.row_for(own) for own in groups])
    if variants := entity_type.variants:
        for turn in range(len(defining)):
            yield AppliedClass(variants, [variants.row_for(own) for own in _variant_groups(layout, defining, turn)])


def _variant_groups(layout: Layout, defining: list[int], turn: int) -> Iterator[set[str]]:
    """For the things of one name that agree in the defining fields before this turn, and differ in the next."""
    for at, comparison in enumerate(layout.comparisons):
        membership = {
            "family": at == layout.naming or at in defining[:turn],
            "name_part": comparison.field == layout.naming,
            "differing": at == defining[turn],
        }
        yield {group for group, is_member in membership.items() if is_member}

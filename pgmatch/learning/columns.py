"""What the columns of a table are worth: which repeat another, which are noise, and which are worded in two ways."""

import numpy as np
import polars as pl

from pgmatch.compare.comparisons import NAME_KINDS, TEXT_KINDS, Layout
from pgmatch.compare.evidence import Evidence
from pgmatch.compare.frequencies import Lookup, checksums, pair_keys
from pgmatch.compare.levels import EQUIVALENT, MISSING
from pgmatch.compare.profiles import Profiles, is_within
from pgmatch.compare.records import Pairs
from pgmatch.domain.kinds import with_trait
from pgmatch.learning.compared import ComparedPairs

EXAMINED_RECORDS = 1000
FEWEST = 20  # records or pairs, from which anything is concluded about a column
MOSTLY = 0.8
SELDOM = 0.1
FEWEST_WITNESSES = 3  # names under which two values were seen to stand for each other
LEAST_LIFT = 2  # how many times more often than by chance


def repeated_fields(layout: Layout, values: pl.DataFrame) -> tuple[tuple[int, int], ...]:
    """Each field that is mostly a copy or a part of another, with that other. Of two copies, the first stays.

    Names are always compared, and a word that stands in two texts counts once anyway.
    """
    values = values.gather_every(len(values) // EXAMINED_RECORDS + 1).cast(pl.String)
    kinds = [field.kind for field in layout.fields]
    wholes = [at for at, kind in enumerate(kinds) if kind not in with_trait("long") and at != layout.name]
    repeats: dict[int, int] = {}
    for at in reversed(range(len(kinds))):
        if kinds[at] in (*NAME_KINDS, *TEXT_KINDS) or at in layout.name_parts:
            continue
        for whole in wholes:
            if whole != at and whole not in repeats and _repeats(values[:, at], values[:, whole]):
                repeats[at] = whole
                break
    return tuple(sorted(repeats.items()))


def _repeats(part: pl.Series, whole: pl.Series) -> bool:
    """Two columns that are nearly always 0 are equal by chance, as pairing them with other rows shows."""
    both = part.is_not_null() & whole.is_not_null()
    part, whole = part.filter(both), whole.filter(both)
    within, by_chance = (int(is_within(part, other).sum()) for other in (whole, whole.reverse()))
    return len(part) >= FEWEST and within - by_chance > MOSTLY * (len(part) - by_chance)


def wordings(profiles: Profiles, matches: Pairs, evidence: Evidence) -> Lookup:
    """The pairs of values that stand for each other in sure matches, and how much likelier than chance that is."""
    layout, keys, surprises = profiles.layout, [np.empty(0, np.int64)], [np.empty(0)]
    names = profiles.columns[layout.name_parts[-1]].gather(matches.left)
    for at in layout.of_kind("category", "country", "region", "boolean", "short_text", "organisation"):
        compared = evidence.levels[at] != MISSING
        if at in layout.name_parts or compared.sum() < FEWEST:
            continue
        column, pairs = profiles.columns[at], matches[compared]
        one, other = (checksums(column.gather(end), at) for end in (pairs.left, pairs.right))
        rows = pl.DataFrame({"one": one, "other": other, "name": names.filter(compared)})
        rows = rows.with_columns(differ=evidence.levels[at, compared] < EQUIVALENT).unique(maintain_order=True)
        together = pl.len().over("one", "other")
        # Each pair leaves itself out, so that two rare values do not vouch for themselves.
        lift = (together - 1) * pl.len() / pl.len().over("one") / pl.len().over("other")
        found = rows.with_columns(lift=lift).filter(
            "differ", together >= FEWEST_WITNESSES, pl.col("lift") >= LEAST_LIFT
        )
        if len(found) >= SELDOM * len(rows):
            found = found.unique(["one", "other"], maintain_order=True)
            keys.append(pair_keys(found["one"].to_numpy(), found["other"].to_numpy()))
            surprises.append(np.log(found["lift"].to_numpy()))
    return Lookup.of(np.concatenate(keys), np.concatenate(surprises))


def noise(layout: Layout, matches: Evidence, strangers: Evidence, least: float = SELDOM) -> tuple[int, ...]:
    """The fields in which sure matches hardly agree better than strangers do."""
    found = []
    for at in range(len(layout.fields)):
        own, by_chance = (np.bincount(each.levels[at], minlength=MISSING)[:MISSING] for each in (matches, strangers))
        if min(own.sum(), by_chance.sum()) < FEWEST or at in (layout.name, *layout.name_parts):
            continue
        # Somers' D: how much more often a match has the higher level than the lower.
        higher = np.sign(np.subtract.outer(np.arange(MISSING), np.arange(MISSING)))
        if own @ higher @ by_chance < least * own.sum() * by_chance.sum():
            found.append(at)
    return tuple(found)


def suspects(layout: Layout, compared: ComparedPairs, strangers: Evidence, pairs: float) -> list[int]:
    """The fields of numbers, dates and categories that look like noise in so many pairs with the most alike names."""
    likeness = np.nan_to_num(compared.evidence.similarity[layout.name_parts]).sum(axis=0)
    order = np.argsort(-likeness, kind="stable")
    alike = order[: max(int(np.searchsorted(np.cumsum(compared.weights[order]), pairs)), 2 * FEWEST)]
    plain = layout.of_kind("number", "date", "category", "boolean")
    return [at for at in noise(layout, compared.evidence[alike], strangers, 2 * SELDOM) if at in plain]

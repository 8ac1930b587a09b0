"""Finding the fields that tell apart things of one name: the size of a shirt, a wine's vintage, a flat's number.

Left to itself, the mixture would take each family of variants for one entity whose records disagree in such a field.
"""

import numpy as np
import polars as pl

from pgmatch.compare.comparisons import TEXT_KINDS, Layout
from pgmatch.compare.levels import EQUIVALENT, EXACT, FRAGMENT, MISSING
from pgmatch.compare.records import Records
from pgmatch.domain.kinds import kinds
from pgmatch.learning.compared import ComparedPairs

KINDS = tuple(name for name, kind in kinds().items() if "variant" in kind.roles)
NUMBERING = r" (\d+|ii|iii|iv)$"  # of a sequel or a volume
FEWEST_NAMESAKES = 20  # records
LEAST_NAMESAKES = 0.1  # their share, with several sources: a few say little of how another source writes the field
MOST_DISTINCT, MOST_LENGTH = 0.5, 16  # a share of a field's values, and their mean length
MOST_AGREEMENT = 0.3  # between chance, at 0, and always
CLOSE, LEAST_EXACT = 0.5, 0.8  # the closeness of two whole records, and the share of such pairs with equal names
LEAST_SHARED = 0.5  # of the records, whose value another source has too
BIRTH_YEARS = 15  # between the quartiles
MOST_FIELDS = 4
OVERRULING_LABELS = 3


def defining(layout: Layout, records: Records, compared: ComparedPairs) -> list[int]:
    """The fields in which two records of one entity hardly ever differ, though they share a name with many that do."""
    if layout.people:
        return []
    name, sources = layout.naming, pl.Series(records.sources)
    values = records.values.with_columns(pl.nth(name).cast(pl.String).str.replace_all(NUMBERING, ""))
    usable = [at for at in layout.of_kind(*KINDS, "identifier") if at != name and not _overruled(compared, at)]
    silent = {*dict(layout.repeats), *layout.noise}
    usable = [at for at in usable if at not in silent and _comparable(values[:, at], sources)]
    # Any other identifier may be given to each row anew.
    registries = [at for at in usable if "registry" in layout.fields[at].roles]
    of_firms = layout.fields[name].kind == "organisation"  # a firm's size changes
    found = [at for at in usable if "variant" in layout.fields[at].roles and not of_firms]
    if sources.n_unique() == 1:
        amounts = [at for at in usable if at not in found and _is_amount(layout, compared, at)]
        found += [at for at in amounts if _copied(layout, values, compared, found, at)]
    others = [at for at in usable if at not in found and _could_vary(layout, values[:, at], at)]
    while others := [at for at in others if sources.n_unique() > 1 or _copied(layout, values, compared, found, at)]:
        agreement = [_agreement(values, sources, [name, *found], at) for at in others]
        if min(agreement) >= MOST_AGREEMENT:
            break
        found.append(others.pop(int(np.argmin(agreement))))
    return (found + registries)[:MOST_FIELDS]


def _overruled(compared: ComparedPairs, field: int) -> bool:
    """Whether labels show that records which differ in the field are often one entity."""
    known = compared.known[compared.evidence.levels[field] < EQUIVALENT]
    return bool((known == 1).sum() >= max(OVERRULING_LABELS, (known == 0).sum() / 4))


def _comparable(column: pl.Series, sources: pl.Series) -> bool:
    """Two sources may have different words for the same thing, such as L and large."""
    rows = pl.DataFrame({"value": column, "source": sources}).drop_nulls()
    if rows["source"].n_unique() < 2 or len(rows) < FEWEST_NAMESAKES:
        return True
    shared = rows.select("source", shared=pl.col("source").n_unique().over("value") > 1).group_by("source").mean()
    return bool((shared["shared"] >= LEAST_SHARED).any())


def _is_amount(layout: Layout, compared: ComparedPairs, at: int) -> bool:
    """Whether the field is a measure, a year or a date. It makes variants unless the table speaks against that."""
    field, named, levels = layout.fields[at], layout.fields[layout.naming].kind, compared.evidence.levels
    if _repeats_for_each_order(layout) or "changing" in field.roles or (levels[at] == MISSING).all():
        return False
    if "measure" not in field.roles:
        return at in layout.years or (field.kind == "date" and named != "address")
    # What was measured anew for each row mostly differs by a hair.
    unequal = levels[at, (levels[layout.naming] == EXACT) & (levels[at] < EXACT)]
    return field.kind != "number" or bool((unequal >= EQUIVALENT).sum() <= len(unequal) / 2)


def _could_vary(layout: Layout, column: pl.Series, at: int) -> bool:
    """Whether the table may show that this field makes variants."""
    field, named = layout.fields[at], layout.fields[layout.naming].kind
    if field.kind == "date" and named != "organisation" and are_births(column):
        return True
    if _repeats_for_each_order(layout) or field.kind not in KINDS or "changing" in field.roles:
        return False
    if field.kind == "date":
        return named != "address"  # dated rows of an address are visits
    lengths = column.drop_nulls().str.len_chars()  # unequal values must be other choices, and not other spellings
    return layout.distinct[at] <= MOST_DISTINCT and lengths.sum() <= MOST_LENGTH * len(lengths)


def _repeats_for_each_order(layout: Layout) -> bool:
    """Rows that repeat a firm, a contact or an identifier are its orders or visits."""
    return layout.fields[layout.naming].kind in ("organisation", "identifier") or bool(layout.of_kind("email", "phone"))


def are_births(dates: pl.Series) -> bool:
    """Dates that span generations tell a household apart, even where its name columns were not recognised."""
    years = dates.cast(pl.String).str.head(4).cast(pl.Int32, strict=False)
    return (years.quantile(0.75) or 0) - (years.quantile(0.25) or 0) >= BIRTH_YEARS


def _copied(layout: Layout, values: pl.DataFrame, compared: ComparedPairs, known: list[int], field: int) -> bool:
    """Variants get their texts by copying. Duplicates, which may also always differ in a field, have them retyped."""
    levels = compared.evidence.levels
    namesakes = (levels[layout.naming] >= FRAGMENT) & (levels[layout.naming] != MISSING)
    namesakes &= (compared.evidence.closeness > CLOSE) & (levels[field] < EXACT) & (levels[known] >= EXACT).all(axis=0)
    texts = levels[[at for at in layout.of_kind(*TEXT_KINDS) if at not in (field, layout.naming)]][:, namesakes]
    names, pairs = values[:, layout.naming], compared.pairs[namesakes]
    copied = names.gather(pairs.left).eq_missing(names.gather(pairs.right)).to_numpy()
    return bool((copied & ((texts < FRAGMENT) | (texts >= EXACT)).all(axis=0)).sum() >= LEAST_EXACT * len(pairs))


def _agreement(values: pl.DataFrame, sources: pl.Series, key: list[int], field: int) -> float:
    """How often records of one key and source agree in the field, beyond chance. 1 if too few can tell."""
    rows = values.select(key=pl.struct(pl.nth(key)), name=pl.nth(key[0]), value=pl.nth(field))
    rows = rows.with_columns(source=sources).drop_nulls()
    mates, equal = pl.len().over("source", "key") - 1, pl.len().over("source", "key", "value") - 1
    namesakes = rows.select(agreeing=equal / mates, chance=pl.len().over("value") / pl.len()).drop_nans()
    if len(namesakes) < max(FEWEST_NAMESAKES, LEAST_NAMESAKES * len(rows) * (sources.n_unique() > 1)):
        return 1
    agreeing, chance = namesakes.mean().row(0)
    return float((agreeing - chance) / (1 - chance)) if chance < 1 else 1

"""The columns that the booster sees. Each belongs to a field, or to the whole record."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz

from pgmatch.matching.evidence import Comparer, Evidence
from pgmatch.matching.layout import TEXT_KINDS
from pgmatch.matching.overlap import Overlap, share
from pgmatch.matching.records import Floats, Pairs
from pgmatch.matching.rivals import Standing
from pgmatch.matching.similarities import MENU, measure, scored
from pgmatch.matching.values import MISSING

RECORD = -1  # in place of a field
RISING, FALLING, FREE = 1, -1, 0
TITLE_CHARACTERS = 120
TITLE_SCORERS = (fuzz.ratio, fuzz.token_sort_ratio, fuzz.token_set_ratio)


class Feature(NamedTuple):
    field: int
    name: str
    direction: int  # how a score may change as it rises
    values: Floats


def pair_features(comparer: Comparer, pairs: Pairs, evidence: Evidence, overlap: Overlap) -> Iterator[Feature]:
    """Features that do not depend on which record is on the left, unless their sources differ."""
    layout, records = comparer.layout, comparer.profiles.records
    order = np.sign(records.sources[pairs.right] - records.sources[pairs.left]).astype(np.float32)
    lost_rarity = overlap.highest(overlap.rarity * (1 - overlap.found))
    for at, aspect in enumerate(layout.aspects):
        field, kind = aspect.field, aspect.kind
        if chosen := layout.fields[field].similarities:
            measured = zip(chosen, comparer.chosen(field, pairs), strict=True)
            yield from (Feature(field, name, RISING, values) for name, values in measured)
            continue
        yield Feature(field, f"{kind} similarity", RISING, evidence.similarity[at])
        surprise = np.where(evidence.levels[at] == MISSING, np.nan, evidence.surprise[at])
        yield Feature(field, f"{kind} surprise", FREE, surprise)
        if at in layout.precedence and kind in (*TEXT_KINDS, "category", "identifier"):
            yield from _either(field, "cover", RISING, overlap.cover[:, at])
        if kind in TEXT_KINDS:
            yield from _either(field, "rarest lost word", FALLING, lost_rarity[:, at])
        if at == layout.thing:
            yield Feature(field, "cover gap", FREE, (overlap.cover[0, at] - overlap.cover[1, at]) * order)
            yield from _title_features(comparer, pairs, overlap, at)
    cover, codes = overlap.record_cover, overlap.highest(overlap.rarity * overlap.found * overlap.code)
    yield Feature(RECORD, "closeness", RISING, evidence.closeness)
    yield from _either(RECORD, "cover", RISING, cover)
    yield Feature(RECORD, "cover gap", FREE, (cover[0] - cover[1]) * order)
    yield Feature(RECORD, "shared words", RISING, overlap.shared.sum(axis=0))
    yield Feature(RECORD, "rarest shared code", RISING, codes.max(axis=(0, 1)))
    yield from _either(RECORD, "lost numbers", FALLING, overlap.lost_numbers.sum(axis=1))
    yield Feature(RECORD, "embedding cosine", RISING, _cosine(records.embeddings, pairs))


def context_features(comparer: Comparer, pairs: Pairs, standing: Standing) -> Iterator[Feature]:
    sources = comparer.profiles.records.sources
    turned = sources[pairs.left] > sources[pairs.right]
    yield Feature(RECORD, "log-odds in context", RISING, standing.margins)
    for name, leads in (("closeness lead", standing.closeness_leads), ("log-odds lead", standing.margin_leads)):
        first, second = np.where(turned, leads[::-1], leads)
        yield Feature(RECORD, f"first {name}", RISING, first)
        yield Feature(RECORD, f"second {name}", RISING, second)
        yield from _either(RECORD, name, RISING, leads)


def _either(field: int, name: str, direction: int, sides: Floats) -> Iterator[Feature]:
    yield Feature(field, f"lower {name}", direction, np.fmin(*sides))
    yield Feature(field, f"higher {name}", direction, np.fmax(*sides))


def _title_features(comparer: Comparer, pairs: Pairs, overlap: Overlap, title: int) -> Iterator[Feature]:
    words, found = overlap.total(overlap.found >= 0)[:, title], overlap.total(overlap.found)[:, title]
    numbers = overlap.total(overlap.found * overlap.aligner.digits[overlap.word])
    yield Feature(title, "rarest shared word", RISING, overlap.rarest[title])
    yield from _either(title, "share of words", RISING, share(found, words))
    yield from _either(title, "lost words", FALLING, words - found)
    yield from _either(title, "lost numbers", FALLING, overlap.lost_numbers[:, title])
    yield from _either(title, "lost codes", FALLING, overlap.total((1 - overlap.found) * overlap.code)[:, title])
    yield from _either(title, "shared numbers", RISING, numbers[:, title])
    column = comparer.profiles.columns[title]
    texts = [column.gather(side).str.head(TITLE_CHARACTERS) for side in (pairs.left, pairs.right)]
    for scorer in TITLE_SCORERS:
        yield Feature(title, scorer.__name__, RISING, measure(partial(scored, scorer), *texts))
    if (firms := comparer.profiles.firms) is not None:
        left, right = firms[pairs.left], firms[pairs.right]
        form, kind = ((left[part] == right[part]).cast(float).to_numpy() for part in ("form", "type"))
        yield Feature(title, "legal form", RISING, form + kind)  # different, of one type, or the same
        for name in ("levenshtein", "jaro_winkler"):
            yield Feature(title, f"{name} without legal form", RISING, measure(MENU[name], left["core"], right["core"]))


def _cosine(embeddings: Floats | None, pairs: Pairs) -> Floats:
    if embeddings is None:
        return np.full(len(pairs), np.nan, np.float32)
    left, right = embeddings[pairs.left], embeddings[pairs.right]
    return share((left * right).sum(axis=1), np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1))

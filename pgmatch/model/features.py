"""The columns that the booster sees. None depends on which record is on the left, unless their sources differ."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Prefix

from pgmatch.compare.comparisons import TEXT_KINDS
from pgmatch.compare.evidence import Comparer, Evidence
from pgmatch.compare.frequencies import Lookup, TermFrequencies
from pgmatch.compare.kinds.numbers import relative_gap
from pgmatch.compare.levels import MISSING
from pgmatch.compare.overlap import Overlap, share
from pgmatch.compare.records import Bools, Field, Floats, Ints, Pairs
from pgmatch.compare.similarities import MENU, measure, scored
from pgmatch.model.rivals import Standing

RECORD = -1  # in place of a field
RISING, FALLING, FREE = 1, -1, 0
WORD_EFFECTS = ("effect of lost words", "effect of shared words", "worst lost word")
NAME_SCORERS = {"ratio": fuzz.ratio, "sorted ratio": fuzz.token_sort_ratio, "prefix": Prefix.similarity}
RECORD_SCORERS = {"sorted ratio": fuzz.token_sort_ratio, "set ratio": fuzz.token_set_ratio}
NAME_CHARACTERS = 120
HEAD_WORDS = 4  # the weight of a name's words halves over so many


class Feature(NamedTuple):
    field: int
    name: str
    direction: int  # how a score may change as it rises
    values: Floats

    def full_name(self, fields: Sequence[Field]) -> str:
        """The name under which a model stores it."""
        return self.name if self.field == RECORD else f"{self.name} [{fields[self.field].name}]"


def basic_features(comparer: Comparer, pairs: Pairs, evidence: Evidence) -> Iterator[Feature]:
    """Those that cost nothing more."""
    layout = comparer.layout
    for at, comparison in enumerate(layout.comparisons):
        field, kind = comparison.field, comparison.kind
        if chosen := layout.fields[field].similarities:
            measured = zip(chosen, comparer.chosen(field, pairs), strict=True)
            yield from (Feature(field, name, RISING, values) for name, values in measured)
        else:
            yield Feature(field, f"{kind} similarity", RISING, evidence.similarity[at])
            surprise = np.where(evidence.levels[at] == MISSING, np.nan, evidence.surprise[at])
            yield Feature(field, f"{kind} surprise", FREE, surprise)
    yield Feature(RECORD, "closeness", RISING, evidence.closeness)
    yield Feature(RECORD, "embedding cosine", RISING, _cosine(comparer.profiles.records.embeddings, pairs))


def context_features(comparer: Comparer, pairs: Pairs, standing: Standing) -> Iterator[Feature]:
    yield Feature(RECORD, "log-odds in context", RISING, standing.margins)
    for name, leads in (("closeness lead", standing.closeness_leads), ("log-odds lead", standing.margin_leads)):
        yield from _either(RECORD, name, RISING, leads)
        yield from _by_source(RECORD, name, RISING, leads, _order(comparer, pairs))


def detailed_features(comparer: Comparer, pairs: Pairs, overlap: Overlap, counts: TermFrequencies) -> Iterator[Feature]:
    """Those that take labels to make sense of."""
    layout, profiles, order = comparer.layout, comparer.profiles, _order(comparer, pairs)
    lost, ends = overlap.rarity * (1 - overlap.found), np.stack([pairs.left, pairs.right])
    rarest_lost = overlap.highest(lost)
    for at, field in enumerate(layout.fields):
        if field.similarities:
            continue
        filled = profiles.columns[at].is_not_null().to_numpy()[ends].astype(np.float32)
        yield from _by_source(at, "filled", FREE, filled, order)
        if at in layout.precedence and field.kind in (*TEXT_KINDS, "category", "identifier"):
            yield from _either(at, "cover", RISING, overlap.cover[:, at])
        if field.kind in TEXT_KINDS:
            yield from _either(at, "rarest lost word", FALLING, rarest_lost[:, at])
        if at == layout.thing_name:
            yield from _by_source(at, "cover", RISING, overlap.cover[:, at], order)
            yield from _name_features(comparer, pairs, overlap, at)
    codes = overlap.highest(overlap.rarity * overlap.found * overlap.code)
    yield Feature(RECORD, "rarest shared code", RISING, codes.max(axis=(0, 1)))
    yield Feature(RECORD, "shared words", RISING, overlap.shared.sum(axis=0))
    yield from _either(RECORD, "shared numbers", RISING, overlap.found_numbers.sum(axis=1))
    yield from _by_source(RECORD, "cover", RISING, overlap.record_cover, order)
    yield from _by_source(RECORD, "lost numbers", FALLING, overlap.lost_numbers.sum(axis=1), order)
    yield from _by_source(RECORD, "lost words", FALLING, overlap.total(overlap.lost).sum(axis=1), order)
    yield from _by_source(RECORD, "lost rarity", FALLING, overlap.total(lost).sum(axis=1), order)
    yield from _by_source(RECORD, "rarest lost word", FALLING, rarest_lost.max(axis=1), order)
    texts = [profiles.texts.gather(end) for end in ends]
    for name, scorer in RECORD_SCORERS.items():
        yield Feature(RECORD, name, RISING, measure(partial(scored, scorer), *texts))
    for at, numbers in profiles.numbers_anywhere.items():
        gaps = relative_gap(numbers[pairs.left, :, None], numbers[pairs.right, None, :])
        yield Feature(at, "gap, wherever it stands", FALLING, np.fmin.reduce(gaps, axis=(1, 2)))
    outcomes = overlap.outcomes()
    summed = word_effects(counts.effects, *outcomes, len(pairs))
    yield from (Feature(RECORD, name, RISING, values) for name, values in zip(WORD_EFFECTS, summed, strict=True))
    total, _, worst = word_effects(counts.guessed_effects, *outcomes, len(pairs))
    yield Feature(RECORD, "guessed effect of lost words", RISING, total)
    yield Feature(
        RECORD, "guessed effect of a lost word", RISING, total / (overlap.total(overlap.lost).sum(axis=(0, 1)) + 1)
    )
    yield Feature(RECORD, "guessed worst lost word", RISING, worst)


def word_effects(effects: Lookup, pair: Ints, keys: Ints, size: int) -> Floats:
    """The `WORD_EFFECTS` by pair, from the outcome of each of its words."""
    effect, lost = effects.get(keys, 0), (keys & 1).astype(np.bool_)
    worst = np.zeros(size, np.float32)
    np.minimum.at(worst, pair[lost], effect[lost])
    return np.array([*(np.bincount(pair[which], effect[which], size) for which in (lost, ~lost)), worst], np.float32)


def _order(comparer: Comparer, pairs: Pairs) -> Ints:
    sources = comparer.profiles.records.sources
    return np.asarray(np.sign(sources[pairs.right] - sources[pairs.left]))


def _either(field: int, name: str, direction: int, sides: Floats) -> Iterator[Feature]:
    yield Feature(field, f"lower {name}", direction, np.fmin(*sides))
    yield Feature(field, f"higher {name}", direction, np.fmax(*sides))


def _by_source(field: int, name: str, direction: int, sides: Floats, order: Ints) -> Iterator[Feature]:
    """The earlier source's value first, or within one source the lower value."""
    turned: Bools = np.where(order == 0, (sides[0] > sides[1]) | np.isnan(sides[0]), order < 0)
    first, second = np.where(turned, sides[::-1], sides)
    yield Feature(field, f"first {name}", direction, first)
    yield Feature(field, f"second {name}", direction, second)


def _name_features(comparer: Comparer, pairs: Pairs, overlap: Overlap, name: int) -> Iterator[Feature]:
    words, found = overlap.total(overlap.found >= 0)[:, name], overlap.total(overlap.found)[:, name]
    early = np.exp2(-overlap.place.astype(np.float32) / HEAD_WORDS)
    head = overlap.rarity * early
    head_cover = share(overlap.total(head * overlap.found), overlap.total(head))[:, name]
    yield Feature(name, "rarest shared word", RISING, overlap.rarest[name])
    yield from _either(name, "cover of the first words", RISING, head_cover)
    for what, lost in (("word", early * (overlap.lost & ~overlap.filler)), ("rare word", head * (1 - overlap.found))):
        yield from _either(name, f"earliest lost {what}", FALLING, overlap.highest(lost.astype(np.float32))[:, name])
    yield from _either(name, "share of words", RISING, share(found, words))
    yield from _either(name, "lost words", FALLING, words - found)
    yield from _either(name, "lost numbers", FALLING, overlap.lost_numbers[:, name])
    yield from _either(name, "lost codes", FALLING, overlap.total((1 - overlap.found) * overlap.code)[:, name])
    yield from _either(name, "shared numbers", RISING, overlap.found_numbers[:, name])
    column = comparer.profiles.columns[name]
    texts = [column.gather(side).str.head(NAME_CHARACTERS) for side in (pairs.left, pairs.right)]
    for what, scorer in NAME_SCORERS.items():
        yield Feature(name, what, RISING, measure(partial(scored, scorer), *texts))
    if (firms := comparer.profiles.firms) is not None:
        left, right = firms[pairs.left], firms[pairs.right]
        form, kind = ((left[part] == right[part]).cast(float).to_numpy() for part in ("form", "type"))
        yield Feature(name, "legal form", RISING, form + kind)  # different, of one type, or the same
        for what in ("levenshtein", "jaro_winkler"):
            yield Feature(name, f"{what} without legal form", RISING, measure(MENU[what], left["core"], right["core"]))


def _cosine(embeddings: Floats | None, pairs: Pairs) -> Floats:
    if embeddings is None:
        return np.full(len(pairs), np.nan, np.float32)
    left, right = embeddings[pairs.left], embeddings[pairs.right]
    return share((left * right).sum(axis=1), np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1))

"""Records as sets of words, held in flat arrays so that whole batches of pairs are compared at once."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import polars as pl
from babel import Locale
from cleanco.termdata import terms_by_type
from numpy.typing import NDArray

from pgmatch.compare.comparisons import Layout
from pgmatch.compare.cores import on_every_core
from pgmatch.compare.records import Ints
from pgmatch.domain import languages
from pgmatch.domain.kinds import with_trait

MOST_WORDS = 64  # of one value
CHUNK = 50_000  # records; bounds the memory that cutting them takes
STOP_WORDS = languages.words("stop_words")
SPELLINGS = languages.group_of("spellings")
FREE_TEXT_KINDS = with_trait("free_text")


@cache
def legal_forms() -> dict[str, str]:
    """The type of each legal form that is one word once its points are gone. One that cleanco lacks is its own type."""
    forms = {term.replace(".", ""): kind for kind, terms in sorted(terms_by_type.items()) for term in terms}
    known = {form: kind for form, kind in forms.items() if form.isalpha()}
    return {form: form for form in languages.words("legal_forms")} | known


@cache
def choices() -> list[list[str]]:
    """Groups of words or prefixes that exclude each other, such as colours and countries."""
    countries = (name.lower() for code, name in Locale("en").territories.items() if code.isalpha() and code != "ZZ")
    listed = (words for key in ("choices", "opposed_prefixes") for words in languages.groups(key).values())
    return [*listed, [name for name in countries if name.isalpha()]]


def spans(starts: Ints, lengths: Ints) -> tuple[Ints, Ints]:
    """Every index within these ranges, and the number of the range that it is in."""
    span = np.repeat(np.arange(len(starts)), lengths)
    return np.arange(len(span)) + (starts - np.cumsum(lengths) + lengths)[span], span


def meetings(keys: Ints, wanted: Ints) -> tuple[Ints, Ints]:
    """Every place in the ascending `keys` with every place in `wanted` that has the same value."""
    starts = np.searchsorted(keys, wanted)
    present = np.flatnonzero(np.append(keys, -1)[starts] == wanted)
    at, span = spans(starts[present], np.searchsorted(keys, wanted[present], "right") - starts[present])
    return at, present[span]


def split(value: pl.Expr, kind: str) -> pl.Expr:
    """A value's words. An item of a list is one word, as is each character of a script that has no spaces."""
    if kind == "list":
        return value.str.replace_all(" ", "", literal=True).str.split("|")
    if kind in FREE_TEXT_KINDS:
        value = value.str.replace_all(r"\b([\d.]+)([a-z]{1,3})\b", "$1 $2")
        value = value.str.replace_all(r"[\p{Han}\p{Thai}]", " $0 ")
    return value.str.split(" ")


@dataclass(frozen=True)
class Words:
    """Record r holds the slots `starts[r]:starts[r + 1]`: its distinct words, in the vocabulary's sorted order."""

    vocabulary: pl.Series
    starts: Ints
    word: NDArray[np.int32]
    comparison: NDArray[np.int16]
    place: NDArray[np.int8]
    joined: pl.Series  # each record's words in their own order, without spaces

    @classmethod
    def of(cls, layout: Layout, columns: list[pl.Series]) -> Self:
        size = len(columns[0])
        frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
        chunks = on_every_core(lambda start: _Chunk(layout, frame.slice(start, CHUNK)), range(0, max(size, 1), CHUNK))
        vocabulary = pl.concat([chunk.vocabulary for chunk in chunks]).unique().sort()
        numbers = [vocabulary.search_sorted(chunk.vocabulary).to_numpy().astype(np.int32) for chunk in chunks]
        texts = [
            pl.col(str(at)).fill_null("") for at in layout.precedence if layout.comparisons[at].kind != "list"
        ] or [pl.col("0").str.head(0)]
        return cls(
            vocabulary,
            np.cumsum(np.concatenate([[0], *(chunk.lengths for chunk in chunks)])),
            np.concatenate([number[chunk.word] for number, chunk in zip(numbers, chunks, strict=True)]),
            np.concatenate([chunk.comparison for chunk in chunks]),
            np.concatenate([chunk.place for chunk in chunks]),
            frame.select(pl.concat_str(texts, separator="|").str.replace_all(" ", "", literal=True)).to_series(),
        )

    def count(self, groups: Ints) -> Ints:
        """In how many of these groups each word stands."""
        held = pl.Series(np.repeat(groups, np.diff(self.starts)) << 32 | self.word).unique().to_numpy()
        return np.bincount(held & 0xFFFFFFFF, minlength=len(self.vocabulary))


class _Chunk:
    def __init__(self, layout: Layout, frame: pl.DataFrame) -> None:
        lists = frame.select(split(pl.col(str(at)), layout.comparisons[at].kind) for at in layout.precedence)
        stacked = pl.concat([pl.Series([], dtype=pl.List(pl.String)), *lists]).list.head(MOST_WORDS)
        lengths = stacked.list.len().fill_null(0).to_numpy().astype(np.int64)
        place, value = spans(np.zeros(len(lengths), np.int64), lengths)
        texts = stacked.filter(lengths > 0).explode()
        real = (texts != "").to_numpy()
        texts, place, (rank, record) = texts.filter(real), place[real], np.divmod(value[real], max(len(frame), 1))
        spellings = texts.unique()
        plain = spellings.str.replace(r"^0*(\d+)(?:\.0+)?$", "$1").replace(SPELLINGS)
        self.vocabulary = plain.unique().sort()
        numbers = texts.replace_strict(spellings, plain.rank("dense") - 1).cast(pl.Int64).to_numpy()
        keys, first = np.unique(record << 32 | numbers, return_index=True)
        self.lengths = np.bincount(keys >> 32, minlength=len(frame))
        self.word = (keys & 0xFFFFFFFF).astype(np.int32)
        self.comparison = np.array(layout.precedence, np.int16)[rank[first]]
        self.place = place[first].astype(np.int8)

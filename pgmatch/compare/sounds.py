"""How alike two Latin spellings sound, for rival romanisations and for names from other scripts.

The measure is an edit distance in which vowels count for little, and near consonants for less than others.
"""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pgmatch.compare.records import Bools, Floats
from pgmatch.domain import storage

_SOUNDS = storage.read("scripts.toml")["sounds"]
VOWEL, NEAR, FURTHER, WEAK, UNWRITTEN = 0.2, 0.3, 0.55, 0.35, 0.08  # costs, where any other edit costs 1
DOUBT = 0.25  # added to the length of both, so that short words are never quite sure
MOST_LETTERS = 32


def _costs() -> tuple[Floats, Floats]:
    """Of replacing each byte by each other, and of leaving each out. Byte 0 pads."""
    replacing, leaving_out = np.ones((256, 256), np.float32), np.ones(256, np.float32)
    for groups, cost in ((_SOUNDS["further"], FURTHER), (_SOUNDS["near"], NEAR), ([_SOUNDS["vowels"]], VOWEL)):
        for group in groups:
            replacing[np.ix_(list(group.encode()), list(group.encode()))] = cost
    replacing[np.ix_(list(b"wuo"), list(b"wuo"))] = replacing[np.ix_(list(b"ie"), list(b"ie"))] = VOWEL / 2
    np.fill_diagonal(replacing, 0)
    leaving_out[list((_SOUNDS["vowels"] + "h").encode())], leaving_out[0] = WEAK, 0
    return replacing, leaving_out


_REPLACING, _LEAVING_OUT = _costs()
_IS_VOWEL = np.isin(np.arange(256), list(_SOUNDS["vowels"].encode()))
_DOUBLED = [(letter * 2, letter) for letter in "abcdefghijklmnopqrstuvwxyz"]


def respelt(texts: pl.Series) -> pl.Series:
    """With one letter for one sound, and without spaces."""
    text = pl.first()
    for old, new in _SOUNDS["respellings"]:
        text = text.str.replace_all(old, new, literal=True)
    text = text.str.replace_all("[^a-z0-9]", "").str.replace_many(dict(_DOUBLED))
    return texts.to_frame().select(text.fill_null("")).to_series()


def skeletons(respellings: pl.Series) -> pl.Series:
    """Only the consonants, each as the first of its class."""
    classes = {letter: members[0] for members in _SOUNDS["classes"] for letter in members}
    consonants = respellings.str.replace_all(f"[^{''.join(classes)}0-9]", "")
    return consonants.str.replace_many(classes).str.replace_many(dict(_DOUBLED))


def likeness(left: pl.Series, right: pl.Series, vowelless: tuple[Bools, Bools] | None = None) -> Floats:
    """From 0 to 1 for each two respelt texts. A `vowelless` side may leave out the other's vowels almost freely."""
    result = np.zeros(len(left), np.float32)
    lengths = np.maximum(*(side.str.len_bytes().to_numpy() for side in (left, right)))
    # Texts of like lengths go together, since the work is that of the longest.
    bands = np.minimum(lengths + 3, MOST_LETTERS + 4) // 4
    for band in np.unique(bands[(bands > 0) & (lengths <= MOST_LETTERS)]):
        which = np.flatnonzero(bands == band)
        letters = [_letters(side.gather(which), 4 * band) for side in (left, right)]
        gaps = [_LEAVING_OUT[own] for own in letters]
        if vowelless is not None:
            for own, gap, other_is_vowelless in zip(letters, gaps, vowelless[::-1], strict=True):
                gap[_IS_VOWEL[own] & other_is_vowelless[which]] = UNWRITTEN
        length = (gaps[0].sum(axis=0) + gaps[1].sum(axis=0)) / 2
        result[which] = np.maximum(length - _distance(letters, gaps), 0) / (length + DOUBT)
    return result


def _letters(texts: pl.Series, width: int) -> NDArray[np.uint8]:
    """Place by text."""
    padded = np.array(texts.cast(pl.Binary).to_list(), f"S{width}")
    return np.ascontiguousarray(padded.view(np.uint8).reshape(len(texts), width).T)


def _distance(letters: list[NDArray[np.uint8]], gaps: list[Floats]) -> Floats:
    """Wagner and Fischer's table, a row at a time for all pairs. Insertions within a row are a running minimum."""
    inserted = np.vstack([np.zeros_like(gaps[1][:1]), np.cumsum(gaps[1], axis=0)])
    row = inserted
    for letter, gap in zip(letters[0], gaps[0], strict=True):
        best = row + gap
        best[1:] = np.minimum(best[1:], row[:-1] + _REPLACING[letter, letters[1]])
        row = np.minimum.accumulate(best - inserted, axis=0) + inserted
    return np.asarray(row[-1])

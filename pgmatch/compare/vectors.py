"""Records as unit vectors: hashed TF-IDF character trigrams, or sentence embeddings."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import polars as pl

from pgmatch.compare.records import Floats, Ints, Pairs, Records, distinct
from pgmatch.errors import PgmatchError
from pgmatch.libraries import IMPORTING

DIMENSIONS = 256
BUCKETS = 1 << 16
LONGEST_TEXT = 300
ROWS_PER_SLICE = 10_000
TRIAL_RECORDS = 300
DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def texts_of(records: Records) -> pl.Series:
    """Each record's fields as one text, empty if it has none."""
    joined = pl.concat_str(pl.all().cast(pl.String), separator=" ", ignore_nulls=True)
    return records.values.select(joined.fill_null("")).to_series()


def gram_weights(texts: pl.Series) -> Floats:
    """The inverse document frequency of each bucket of trigrams. A build keeps them, so later vectors compare."""
    seen = np.zeros(BUCKETS)
    for _, _, hashes in trigrams(texts):
        seen += np.bincount(hashes % BUCKETS, minlength=BUCKETS)
    return (1 + np.log((1 + len(texts)) / (1 + seen))).astype(np.float32)


def hashed_vectors(texts: pl.Series, weights: Floats) -> Floats:
    """Each trigram adds its weight to one dimension, with a sign that keeps cosines unbiased. No text gives zeros."""
    vectors = np.zeros((len(texts), DIMENSIONS), dtype=np.float32)
    for start, rows, hashes in trigrams(texts):
        signs, dimensions = 1 - 2 * (hashes >> 31), (hashes >> 16) % DIMENSIONS
        np.add.at(vectors, (start + rows, dimensions), (signs * weights[hashes % BUCKETS]).astype(np.float32))
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return vectors


def trigrams(texts: pl.Series) -> Iterator[tuple[int, Ints, Ints]]:
    """For each slice of texts: where it starts, and the row and the 32-bit hash of each row's distinct trigrams."""
    for start in range(0, len(texts), ROWS_PER_SLICE):
        padded = " " + texts.slice(start, ROWS_PER_SLICE).str.head(LONGEST_TEXT) + " "
        letters = np.frombuffer("".join(padded).encode("utf-32-le"), dtype="<u4").astype(np.uint64)
        rows = np.repeat(np.arange(len(padded)), padded.str.len_chars().to_numpy())
        packed = (letters[:-2] << 42 | letters[1:-1] << 21 | letters[2:]) * np.uint64(0x9E3779B97F4A7C15)
        hashes = ((packed ^ packed >> 32) * np.uint64(0xBF58476D1CE4E5B9) >> 32).astype(np.int64)
        codes = distinct((rows[2:] << 32 | hashes)[rows[:-2] == rows[2:]])
        yield start, codes >> 32, codes & 0xFFFFFFFF


def semantic_vectors(texts: pl.Series, model: str = DEFAULT_MODEL) -> Floats:
    """Embeddings by a sentence-transformers model, named as on the hub or by its folder. No text gives zeros."""
    encoder = _encoder(model)
    # The empty text goes first, so that the result has its width even when there are no others.
    different, which = np.unique(np.array(["", *texts], dtype=object), return_inverse=True)
    vectors: Floats = encoder.encode(different.tolist(), normalize_embeddings=True, show_progress_bar=False)
    vectors[0] = 0
    return vectors[which[1:]].astype(np.float32)


@cache
def _encoder(model: str) -> Any:
    try:
        with IMPORTING:
            from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise PgmatchError("The semantic channel needs an extra. Run `pip install 'pgmatch[semantic]'`.") from error
    try:
        return SentenceTransformer(model)  # picks a GPU if there is one
    except (OSError, ValueError) as error:
        raise PgmatchError(
            f"The embedding model {model} could not be loaded. Give a sentence-transformers model's hub name or folder."
        ) from error


def clear_pairs(vectors: Floats, sources: Ints, across_only: bool) -> Pairs:
    """Of a fixed sample of records, those with one neighbour that is close and well ahead of the next.

    These are nearly always true pairs, so the share of them that keys miss is what the vector channel would add.
    """
    if len(vectors) < 3:
        return Pairs(np.zeros(0, np.int64), np.zeros(0, np.int64))
    sample = np.random.default_rng(0).permutation(len(vectors))[:TRIAL_RECORDS]
    cosines = vectors[sample] @ vectors.T
    each = np.arange(len(sample))
    cosines[each, sample] = 0
    if across_only:
        cosines[sources[sample, None] == sources] = 0
    nearest = cosines.argmax(axis=1)
    best = cosines[each, nearest]
    cosines[each, nearest] = 0
    clear = (best >= 0.5) & (best - cosines.max(axis=1) >= 0.1)
    return Pairs.between(sample[clear], nearest[clear]).distinct()

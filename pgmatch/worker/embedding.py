"""Choosing whether a build has vectors, and working out those that it lacks."""

import numpy as np

from pgmatch.compare import vectors
from pgmatch.compare.records import Floats, Ints, Records
from pgmatch.worker.matcher import Matcher

WEIGHED_RECORDS = 100_000  # from which the rarity of trigrams is taken


def prepare(matcher: Matcher) -> None:
    """Add the tasks that embed a new build's records, if it is to have vectors."""
    channel = matcher.read.vector_channel()
    if channel is None:
        return
    weights = np.empty(0, np.float32)
    if channel != "semantic":
        records = matcher.sample(WEIGHED_RECORDS)
        texts = vectors.texts_of(records)
        weights = vectors.gram_weights(texts)
        if channel == "trial":
            hashed = vectors.hashed_vectors(texts, weights)
            clear = vectors.clear_pairs(hashed, records.sources, matcher.rules.across_only)
            if not matcher.write.judge_vectors(records.ids[clear.left], records.ids[clear.right]):
                return
    matcher.write.begin_embedding(weights)


def embed(matcher: Matcher, ids: Ints) -> None:
    """Give a vector to each of these records that has none."""
    if matcher.setup.vectors and len(ids) and len(ids := matcher.read.unembedded(ids)):
        matcher.write.put_vectors(ids, vectors_of(matcher, matcher.records(ids)))


def vectors_of(matcher: Matcher, records: Records) -> Floats:
    texts = vectors.texts_of(records)
    if matcher.setup.vectors == "semantic":
        return vectors.semantic_vectors(texts, matcher.setup.embedding_model or vectors.DEFAULT_MODEL)
    return vectors.hashed_vectors(texts, matcher.read.gram_weights())

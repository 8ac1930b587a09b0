"""Choosing whether a build has vectors, and working out those that it lacks."""

import numpy as np

from pgmatch.compare import vectors
from pgmatch.compare.records import Floats, Ints, Records
from pgmatch.worker.matcher import Matcher

WEIGHED_RECORDS = 100_000  # from which the rarity of trigrams is taken


def prepare(matcher: Matcher) -> None:
    """Add the tasks that embed a new build's records, if it is to have vectors."""
    channel = matcher.call("vector_channel", matcher.build)[0]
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
            if not matcher.call("judge_vectors", matcher.build, records.ids[clear.left], records.ids[clear.right])[0]:
                return
    matcher.call("begin_embedding", matcher.build, weights)


def embed(matcher: Matcher, ids: Ints) -> None:
    """Give a vector to each of these records that has none."""
    if matcher.setup["vectors"] and len(ids := matcher.call("unembedded", matcher.build, ids)[0]):
        matcher.call("put_vectors", matcher.build, ids, vectors_of(matcher, matcher.records(ids)).ravel())


def vectors_of(matcher: Matcher, records: Records) -> Floats:
    texts = vectors.texts_of(records)
    if matcher.setup["vectors"] == "semantic":
        return vectors.semantic_vectors(texts, matcher.setup["embedding_model"] or vectors.DEFAULT_MODEL)
    return vectors.hashed_vectors(texts, matcher.call("gram_weights", matcher.build)[0])

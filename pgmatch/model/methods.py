"""The two methods with no classifier. Each stands where a model does, and scores a pair by a cosine."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np

from pgmatch.compare import vectors
from pgmatch.compare.records import Floats, Pairs, Records
from pgmatch.libraries import IMPORTING
from pgmatch.model.fitted import Explanation, Rules, Scorer

if TYPE_CHECKING:
    from scipy import sparse

TFIDF_THRESHOLD = 0.8
PAIRS_PER_SLICE = 20_000


@dataclass(frozen=True)
class Method:
    """`tfidf` compares character trigrams by these `weights`, and `dbscan` compares sentence embeddings."""

    name: str
    threshold: float
    duplicate_free: frozenset[int]
    weights: Floats

    @classmethod
    def fit(cls, name: str, records: Records, rules: Rules, threshold: float | None) -> Self:
        free, weights = rules.known_free, np.empty(0, np.float32)
        if name == "tfidf":
            weights = vectors.gram_weights(vectors.texts_of(records))
            if rules.across_only and rules.duplicate_free is None and not free:
                free = frozenset({2})  # each row of a link's first source takes its best row of the second
        return cls(name, threshold or TFIDF_THRESHOLD, free, weights)

    @property
    def summary(self) -> dict[str, Any]:
        return {"method": self.name, "unsure": False, "importance": {}}

    def scorer(self, records: Records, candidates: Pairs) -> "Cosines":
        return Cosines(records, _tfidf(records, self.weights) if self.name == "tfidf" else records.embeddings)

    def dump(self) -> tuple[dict[str, Any], bytes, bytes]:
        settings = {"method": self.name, "threshold": self.threshold, "duplicate_free": sorted(self.duplicate_free)}
        return settings, b"", self.weights.astype("<f4").tobytes()

    @classmethod
    def load(cls, settings: dict[str, Any], booster: bytes, counts: bytes) -> Self:
        free = frozenset(settings["duplicate_free"])
        return cls(settings["method"], settings["threshold"], free, np.frombuffer(counts, "<f4"))


class Cosines:
    """`rows` has a vector per record, sparse or dense. A record with no values scores 0."""

    def __init__(self, records: Records, rows: "sparse.csr_array | Floats | None") -> None:
        self.fields = records.values.width
        self.rows = np.zeros((len(records), 1), np.float32) if rows is None else rows
        every = np.arange(len(records))
        self.lengths = np.maximum(np.sqrt(self._products(Pairs(every, every))), np.float32(1e-9))

    def __call__(self, pairs: Pairs) -> Floats:
        cosines = self._products(pairs) / (self.lengths[pairs.left] * self.lengths[pairs.right])
        return np.asarray(np.clip(cosines, 0, 1), np.float32)

    def explain(self, pairs: Pairs) -> Explanation:
        """The cosine is of whole records, so no field has a share of its own."""
        shape = len(pairs), self.fields
        return Explanation(np.full(shape, np.nan, np.float32), np.zeros(shape, np.float32))

    def _products(self, pairs: Pairs) -> Floats:
        products = np.empty(len(pairs), np.float32)
        for start in range(0, len(pairs), PAIRS_PER_SLICE):
            part = slice(start, start + PAIRS_PER_SLICE)
            products[part] = (self.rows[pairs.left[part]] * self.rows[pairs.right[part]]).sum(axis=1)
        return products


AnyScorer: TypeAlias = Scorer | Cosines


def _tfidf(records: Records, weights: Floats) -> "sparse.csr_array | None":
    with IMPORTING:
        from scipy import sparse

    found = [(start + rows, hashes) for start, rows, hashes in vectors.trigrams(vectors.texts_of(records))]
    if not found:
        return None
    rows, hashes = (np.concatenate(part) for part in zip(*found, strict=True))
    grams, columns = np.unique(hashes, return_inverse=True)
    return sparse.csr_array((weights[hashes % vectors.BUCKETS], (rows, columns)), shape=(len(records), len(grams) + 1))

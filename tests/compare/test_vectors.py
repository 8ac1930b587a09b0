import numpy as np
import polars as pl
import pytest

from pgmatch.compare import vectors
from pgmatch.compare.records import Records
from pgmatch.errors import PgmatchError
from tests.sql.builds import firms


def embed(texts):
    return vectors.hashed_vectors(
        pl.Series(texts, dtype=pl.String), vectors.gram_weights(pl.Series(texts, dtype=pl.String))
    )


def test_texts_skip_missing_values():
    values = pl.DataFrame({"a": ["ada", None, None], "b": ["voss", "roth", None]})
    assert vectors.texts_of(Records(np.arange(3), np.ones(3), values)).to_list() == ["ada voss", "roth", ""]


def test_vectors_are_unit_length_and_follow_spelling():
    found = embed(["larch fund 12", "larch fnud 12", "青松书店", "青松书店分店", "x", ""])
    assert np.linalg.norm(found, axis=1) == pytest.approx([1, 1, 1, 1, 1, 0])
    assert (found[:4] @ found[:4].T - np.eye(4)).argmax(axis=1).tolist() == [1, 0, 3, 2]
    assert embed([]).shape == (0, vectors.DIMENSIONS)


def test_a_vector_does_not_depend_on_its_batch(monkeypatch):
    texts = pl.Series([name for (name,) in firms(50)])
    weights = vectors.gram_weights(texts)
    whole = vectors.hashed_vectors(texts, weights)
    monkeypatch.setattr(vectors, "ROWS_PER_SLICE", 7)
    assert np.array_equal(vectors.hashed_vectors(texts[20:], weights), whole[20:])


def test_clear_pairs_leave_out_ties_and_pairs_within_a_source():
    found = embed(["larch oak", "larch oaks", "birch mill", "birch mill", "birch mill", "quarry road", "quarry roads"])
    sources = np.array([1, 2, 1, 1, 1, 1, 1])
    assert vectors.clear_pairs(found, sources, across_only=False).left.tolist() == [0, 5]
    assert vectors.clear_pairs(found, sources, across_only=True).left.tolist() == [0]


def test_semantic_vectors_follow_meaning(tmp_path):
    pytest.importorskip("sentence_transformers", reason="needs the semantic extra")
    found = vectors.semantic_vectors(pl.Series(["red couch", "", "crimson sofa", "red coach ticket", "red couch"]))
    assert found.shape == (5, 384)
    assert np.linalg.norm(found, axis=1) == pytest.approx([1, 0, 1, 1, 1], abs=1e-4)
    assert found[0] @ found[2] > found[0] @ found[3]
    assert vectors.semantic_vectors(pl.Series([], dtype=pl.String)).shape == (0, 384)
    with pytest.raises(PgmatchError, match="could not be loaded"):
        vectors.semantic_vectors(pl.Series(["sofa"]), str(tmp_path))

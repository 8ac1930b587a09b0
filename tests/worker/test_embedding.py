"""Vector channels, and the two methods with no classifier."""

import numpy as np
import polars as pl
import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

import pgmatch
from pgmatch.compare import vectors
from pgmatch.compare.records import Pairs
from pgmatch.errors import PgmatchError
from pgmatch.worker import asking
from tests.customers import PLANTED, misspelt, pairs_of, person

THINGS = ["red", "oak", "table", "chair", "lamp", "steel", "small", "garden", "kitchen", "blue"]


@pytest.fixture
def embedded(monkeypatch):
    """The texts that the real model is given."""
    pytest.importorskip("sentence_transformers")
    seen, real = [], vectors.semantic_vectors

    def spy(texts, model):
        seen.extend(texts)
        return real(texts, model)

    monkeypatch.setattr(vectors, "semantic_vectors", spy)
    return seen


def set_options(customers, **options):
    customers.db.execute("SELECT pgmatch.set_options('people', %s)", [Jsonb(options)])
    return customers.work()


def titled(customers, titles, **options):
    customers.db.execute("CREATE TABLE customer (id int PRIMARY KEY, title text, shop text DEFAULT 'north')")
    customers.db.execute(
        "INSERT INTO customer SELECT n - 1, t FROM unnest(%s::text[]) WITH ORDINALITY u(t, n)", [titles]
    )
    return customers.match(kinds={"title": "short_text"}, block_by="shop", **options)


def test_hashed_vectors_alone_find_duplicates_in_a_load_and_live(customers):
    customers.create().match(channels=["vectors"], range_size=100).insert(104, misspelt(4))
    assert customers.work().groups() == [*PLANTED, [4, 104]]
    labels = pl.DataFrame({"left_id": ["1", "4"], "right_id": ["101", "104"], "label": "1"})
    assert pgmatch.evaluate("people", labels=labels, database=customers.database).channels == {"vectors": 1, "all": 1}


def test_vectors_are_turned_on_where_keys_miss_what_they_find(customers, monkeypatch):
    strangers = Pairs(np.arange(100), np.arange(100) + 1000)
    monkeypatch.setattr(vectors, "clear_pairs", lambda *_: strangers)
    titled(customers, [" ".join(person(n)[:2]) for n in range(2000)], k=2)
    assert customers.status("plan")["channels"] == ["keys", "vectors"]
    assert customers.one(f"SELECT count(*) FROM {customers.private('vectors')}") == 2000


def test_only_changed_rows_are_embedded_again(customers, embedded):
    customers.create().match(embedding_model=vectors.DEFAULT_MODEL)
    assert (customers.groups(), len(embedded)) == (PLANTED, 33)
    assert customers.status("plan")["channels"] == ["keys", "semantic"]
    customers.insert(104, misspelt(4))
    customers.db.execute("UPDATE customer SET last_name = upper(last_name) WHERE id = 7")
    customers.db.execute("UPDATE customer SET last_name = 'Other' WHERE id = 8")
    customers.decide(9, 10, False)
    assert (customers.work().groups(), len(embedded)) == ([*PLANTED, [4, 104]], 35)
    customers.db.execute("UPDATE customer SET last_name = 'Another' WHERE id = 8; SELECT pgmatch.rebuild('people')")
    assert (customers.work().groups(), len(embedded)) == ([*PLANTED, [4, 104]], 36)
    with asking.opened(customers.database, "people") as matcher:
        records = matcher.records(matcher.ids(), embedded=True)
    expected = vectors.semantic_vectors(vectors.texts_of(records), vectors.DEFAULT_MODEL)
    np.testing.assert_allclose(records.embeddings, expected, atol=1e-3)


def test_a_model_that_cannot_be_loaded_is_named(customers, embedded, tmp_path):
    with pytest.raises(PgmatchError, match="could not be loaded"):
        customers.create().match(embedding_model=str(tmp_path))


@pytest.mark.parametrize("min_size", [2, 4])
def test_dbscan_agrees_with_scikit_learn(customers, embedded, min_size):
    cluster = pytest.importorskip("sklearn.cluster")
    rng = np.random.default_rng(1)
    titles = [" ".join(rng.choice(THINGS, 2, replace=False)) for _ in range(70)] + ["red oak"] * 15
    points = vectors.semantic_vectors(pl.Series(titles), vectors.DEFAULT_MODEL)

    def agree(metric, epsilon):
        fitted = cluster.DBSCAN(epsilon, min_samples=min_size, metric=metric).fit(points)
        found, dense = customers.groups(), set(fitted.core_sample_indices_.tolist())
        groups = [np.flatnonzero(fitted.labels_ == label).tolist() for label in range(fitted.labels_.max() + 1)]
        assert 1 < len(groups) == len(found)
        assert {key for group in found for key in group} == {key for group in groups for key in group}
        # Which of two groups a border record joins is open in DBSCAN.
        assert pairs_of(set(group) & dense for group in found) == pairs_of(set(group) & dense for group in groups)

    titled(customers, titles[:-30], method="dbscan", epsilon=0.2, min_size=min_size)
    for start in range(len(titles) - 30, len(titles), 10):
        for key in range(start, start + 10):
            customers.db.execute("INSERT INTO customer VALUES (%s, %s)", [key, titles[key]])
        customers.work()
    agree("cosine", 0.2)
    set_options(customers, distance="l2", epsilon=0.7)
    agree("euclidean", 0.7)
    assert customers.status("model") == 1


def test_dbscan_keeps_to_blocks_and_decisions(customers, embedded):
    titled(customers, ["oak table", "Oak table", "oak tables", "steel lamp", "oak table"], method="dbscan")
    assert customers.groups() == [[0, 1, 2, 4]]
    customers.db.execute("UPDATE customer SET shop = 'south' WHERE id = 4")
    customers.decide(0, 2, False)
    customers.decide(2, 3, True)
    assert customers.work().groups() == [[0, 1], [2, 3]]


def test_tfidf_scores_are_cosines_of_trigrams(customers):
    text = pytest.importorskip("sklearn.feature_extraction.text")
    titles = ["northern oak furniture", "northern oak furnitures", "southern steel works", "northern steel"]
    titled(customers, titles, method="tfidf")
    assert customers.groups() == [[0, 1]]
    rows = text.TfidfVectorizer(analyzer="char", ngram_range=(3, 3), binary=True).fit_transform(
        f" {t} " for t in titles
    )
    pairs = pl.DataFrame({"left_id": ["0", "0", "2"], "right_id": ["1", "3", "3"]})
    scores = pgmatch.score("people", pairs, database=customers.database)["score"]
    assert scores.to_list() == pytest.approx((rows @ rows.T).toarray()[[0, 0, 2], [1, 3, 3]], abs=1e-3)
    customers.db.execute("INSERT INTO customer VALUES (9, 'Southern Steel Works.')")
    assert customers.work().groups() == [[0, 1], [2, 9]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 0.1}, "belongs to the method dbscan"),
        ({"method": "dbscan", "threshold": 0.5}, "takes no threshold"),
        ({"channels": ["vectors"], "embedding_model": "any"}, "cannot find candidates"),
        ({"channels": ["psychic"]}, "cannot find candidates"),
    ],
)
def test_options_that_clash_are_refused_at_once(customers, options, message):
    with pytest.raises(errors.InvalidParameterValue, match=message):
        customers.create().match(**options)

import json
import zlib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from pgmatch.compare.frequencies import checksums
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Labels, Pairs
from pgmatch.errors import PgmatchError
from pgmatch.learning.describing import describe
from pgmatch.learning.training import train
from pgmatch.model.fitted import Model, Rules, Scorer
from tests.tables import FIRMS, PEOPLE, PRODUCTS, Maker, Table, labels_of, pairs_of

KINDS = "given_name family_name full_name organisation address postcode phone email identifier date number"
KINDS += " category boolean short_text long_text list latitude longitude"


@pytest.fixture(scope="module", params=["people", "taught link"])
def trained(request):
    maker = Maker(2)
    if request.param == "people":
        table = Table(PEOPLE, maker.with_copies(maker.people(400), 0.3)[0])
        return table, table.train()
    table = Table(PRODUCTS, maker.with_copies(maker.products(300), 0.5)[0], [1] * 300 + [2] * 150)
    return table, table.train(labels_of([(at, 300 + at) for at in range(20)], [(at + 1, 300 + at) for at in range(20)]))


def scores(table, model):
    return model.scorer(table.records, table.candidates)(table.candidates)


def test_a_loaded_model_scores_the_same_and_holds_no_value_in_clear(trained):
    table, model = trained
    settings, booster, counts = model.dump()
    text = json.dumps(settings, allow_nan=False)
    np.testing.assert_array_equal(scores(table, Model.load(json.loads(text), booster, counts)), scores(table, model))
    words = {word.encode() for row in table.rows for word in row[0].split() if len(word) > 5}
    assert not any(word in text.encode() + booster + counts for word in words)


def test_features_are_found_by_name_in_whatever_order_they_are_computed(trained, monkeypatch):
    table, model = trained
    expected, computed = scores(table, model), Scorer._features
    monkeypatch.setattr(Scorer, "_features", lambda *arguments: list(computed(*arguments))[::-1])
    np.testing.assert_array_equal(scores(table, model), expected)


def test_a_model_whose_features_do_not_fit_is_refused(trained):
    table, model = trained
    with pytest.raises(PgmatchError, match='needs the feature "star sign"'):
        scores(table, replace(model, features=("star sign", *model.features[1:])))
    with pytest.raises(PgmatchError, match="but its booster has"):
        scores(table, replace(model, features=model.features[1:]))


def test_checksums_are_those_that_stored_models_hold():
    assert checksums(pl.Series(["voss", "青"]), 3).tolist() == [
        (3 << 32) + zlib.crc32(t.encode()) for t in ("voss", "青")
    ]


def test_a_neighbourhood_scores_as_the_whole_table_does(trained):
    table, model = trained
    pairs, near = table.candidates, np.array([len(table.rows) - 1])
    central = pairs.right == near[0]
    for _ in range(3):
        reached = pairs[np.isin(pairs.left, near) | np.isin(pairs.right, near)]
        near = np.union1d(reached.left, reached.right)
    records = table.records.take(near)
    around, asked = (Pairs(records.positions(p.left), records.positions(p.right)) for p in (reached, pairs[central]))
    assert len(records) < len(table.rows)
    np.testing.assert_allclose(model.scorer(records, around)(asked), scores(table, model)[central], atol=0.01)


def test_the_order_of_records_does_not_matter(trained):
    table, model = trained
    last, pairs = len(table.rows) - 1, table.candidates
    turned = Table(table.kinds, table.rows[::-1], table.sources and table.sources[::-1])
    mirrored = Pairs.between(last - pairs.left, last - pairs.right)
    np.testing.assert_allclose(model.scorer(turned.records, mirrored)(mirrored), scores(table, model), atol=1e-3)


def test_an_explanation_credits_the_fields_that_agree_and_blames_those_that_differ():
    home = ("12 larch st", "30301", None)
    table = Table(PEOPLE, [("jana", "roth", "1961-04-09", *home)] * 2 + [("paul", "roth", "1994-11-23", *home)])
    found = table.train().scorer(table.records, table.candidates).explain(pairs_of((0, 1), (0, 2)))
    np.testing.assert_array_equal(found.similarities[0], [1, 1, 1, 1, 1, np.nan])
    assert (found.contributions[0, [0, 2]] > 2).all()
    assert (found.contributions[1, [0, 2]] < -2).all()


def test_a_model_of_an_empty_table_scores_later_rows():
    maker = Maker(3)
    rows, truth = maker.with_copies(maker.people(200), 0.2)
    assert Table(PEOPLE, rows).f1(truth, Table(PEOPLE, []).train()) > 0.95


def test_initials_stand_for_the_words_of_a_firm():
    names = ["alder river foods uk", "arf uk", "international bread makers", "ibm", "xyz uk"]
    table = Table(FIRMS, [(name,) for name in names])
    scorer = table.train().scorer(table.records, table.candidates)
    partly, wholly, neither = scorer.explain(pairs_of((0, 1), (2, 3), (0, 4))).similarities[:, 0]
    assert min(partly, wholly) > 0.7 > 0.4 > neither


def test_labels_teach_the_model_to_use_embeddings():
    rng = np.random.default_rng(0)
    table = Table(PRODUCTS, [(f"lamp {Maker(at).word()}", None) for at in range(800)])
    pairs, same = Pairs(np.arange(400), np.arange(400, 800)), np.arange(400) % 2 == 0
    vectors = rng.normal(size=(800, 16)).astype(np.float32)
    vectors[pairs.right[same]] = vectors[pairs.left[same]]
    records = replace(table.records, embeddings=vectors)
    model = train(records, table.fields, pairs, Labels(pairs[:320], same[:320]), Rules())
    assert ((model.scorer(records, pairs)(pairs[320:]) > 0.5) == same[320:]).all()


@pytest.mark.parametrize("seed", range(25))
def test_any_values_of_any_kinds_give_probabilities(seed):
    maker = Maker(seed)
    kinds = {f"field {at}": kind for at, kind in enumerate(maker.choices(KINDS.split(), k=maker.choice([1, 2, 6, 40])))}
    odd = [
        None,
        None,
        "0",
        "007",
        "1e999",
        "-3.5",
        "a",
        "the",
        "ltd",
        "a|b",
        "青 松",
        "a@b.c",
        "1961-04-09",
        "x" * 2000,
    ]
    rows = [tuple(maker.choice(odd) for _ in kinds) for _ in range(maker.choice([2, 9]))] * 2
    table = Table(kinds, rows, sorted([1, 2] * (len(rows) // 2)) if seed % 2 else None)
    model = table.train(labels_of([(0, len(rows) - 1)], [(0, len(rows) - 1)]) if seed % 3 == 0 else None)
    scorer, pairs = model.scorer(table.records, table.candidates), Pairs(*np.triu_indices(len(rows), 1))
    assert ((scorer(pairs) >= 0) & (scorer(pairs) <= 1)).all()
    assert np.isfinite(scorer.explain(pairs).contributions).all()
    assert sum(
        json.loads(json.dumps(model.dump()[0], allow_nan=False))["summary"]["importance"].values()
    ) == pytest.approx(1, abs=0.01)


def test_a_number_is_read_from_the_title_where_its_own_field_is_empty():
    rows = [(f"song s{seconds}", str(seconds)) for seconds in range(120, 400)] + [
        ("song 2 3 20", None),
        ("song 7", None),
    ]
    table = Table({"title": "short_text", "length": "number"}, rows)
    readings = Profiles(describe(table.fields, table.records), table.records).numbers_anywhere[1]
    assert set(readings[0]) == {120}
    assert 200 in readings[-2]
    assert np.isnan(readings[-1]).all()

"""Floors of accuracy on made-up tables of several shapes."""

import numpy as np
import pytest

from pgmatch.compare.records import Labels
from pgmatch.learning import sampling
from tests.tables import FIRMS, PEOPLE, PRODUCTS, Maker, Table, labels_of, pairs_of

SHAPES = {"people": PEOPLE, "firms": FIRMS, "products": PRODUCTS}


def made(shape, share, copies=1, size=1200):
    maker = Maker(5)
    rows, truth = maker.with_copies(getattr(maker, shape)(size), share, copies)
    return Table(SHAPES[shape], rows), truth


@pytest.mark.parametrize("shape", SHAPES)
def test_a_table_without_duplicates_is_left_alone(shape):
    table, _ = made(shape, 0)
    model = table.train()
    assert len(set(table.groups(model))) >= 1198
    assert model.summary["duplicate_share"] < 0.005


@pytest.mark.parametrize(("share", "copies"), [(0.05, 1), (1, 2)])
@pytest.mark.parametrize("shape", SHAPES)
def test_duplicates_are_found_whether_rare_or_everywhere(shape, share, copies):
    table, truth = made(shape, share, copies, 600)
    model = table.train()
    found = table.candidates[np.array(truth)[table.candidates.left] == np.array(truth)[table.candidates.right]]
    reachable = len(np.union1d(found.left, found.right)) / len(truth)
    assert table.f1(truth, model) > (0.97 if shape == "people" else 0.6)
    assert model.summary["duplicate_share"] == pytest.approx(reachable, rel=0.2)


@pytest.mark.parametrize(("copies", "free"), [(1, {1, 2}), (3, {1})])
def test_a_link_is_found_to_be_one_to_one_or_many_to_one(copies, free):
    table, truth = made("people", 0.4, copies, 500)
    table.sources = [1] * 500 + [2] * 200 * copies
    model = table.train()
    assert model.duplicate_free == free
    assert table.f1(truth, model) > 0.98
    assert table.train(known_free=frozenset({2})).duplicate_free == {1, 2}
    assert table.train(duplicate_free=frozenset()).duplicate_free == set()


def test_a_trace_of_copies_does_not_make_a_many_to_one_link_many_to_many():
    rows = Maker(5).people(400)
    table = Table(PEOPLE, rows + rows[:4] + rows * 2, [1] * 404 + [2] * 800)
    assert table.train().duplicate_free == {1}


def test_a_large_source_with_a_few_plain_copies_is_not_taken_as_free_of_them():
    rows = Maker(5).people(1500)
    table = Table(PEOPLE, rows[:200] + rows + rows[:6], [1] * 200 + [2] * 1506)
    assert table.groups()[-6:].tolist() == list(range(6))


def test_namesakes_in_a_duplicate_free_source_share_one_chance_unless_context_is_off():
    table = Table(FIRMS, [("alder mills",)] * 3 + Maker(1).firms(300), [1] + [2] * 302)

    def scores(**rules):
        model = table.train(duplicate_free=frozenset({2}), **rules)
        assert table.groups(model)[:3].tolist() == [0, 1, 2]
        return model.scorer(table.records, table.candidates)(pairs_of((0, 1), (0, 2)))

    assert (scores() < 0.55).all()
    assert (scores(context=False) > 0.9).all()


@pytest.mark.parametrize("count", [60, 400])
def test_labels_teach_that_colours_of_a_product_are_one_entity(count):
    table, _ = made("products", 0)
    truth = np.arange(1200) // 3
    pairs = table.candidates[np.random.default_rng(0).permutation(len(table.candidates))[:count]]
    assert table.f1(truth) < 0.1
    assert table.f1(truth, table.train(Labels(pairs, truth[pairs.left] == truth[pairs.right]))) > 0.9


def test_a_few_labels_that_deny_the_model_bind_only_their_own_pairs():
    table, truth = made("people", 0.1, size=400)
    labels = labels_of([(100, 200), (110, 210), (120, 220), (4, 404)], [(1, 401), (2, 402), (3, 403)])
    assert table.f1(truth, table.train(labels)) > 0.9


def test_a_few_contradictory_labels_do_no_harm():
    table, truth = made("people", 0.3, size=500)
    labels = labels_of([(0, 500), (1, 501), (2, 400)], [(0, 500), (3, 503)])
    assert table.f1(truth, table.train(labels)) > 0.97


@pytest.mark.parametrize("easy", [0, 400])
def test_labels_of_matches_alone_do_not_merge_households(easy):
    table, truth = made("people", 0.5, size=800)
    unlike = [(at, 799 - at) for at in range(8)]
    assert table.f1(truth, table.train(labels_of(unlike + [(at, 800 + at) for at in range(easy)]))) > 0.97


def test_answers_that_are_all_no_pull_the_merges_back():
    firms = Maker(1).firms(400)
    table = Table(FIRMS, firms + [(f"{name} retail",) for (name,) in firms[:150]] + firms[200:])
    longer = [(at, 400 + at) for at in range(150)]

    def joined(model):
        groups = table.groups(model)
        assert groups[550:].tolist() == list(range(200, 400))
        return sum(groups[one] == groups[other] for one, other in longer)

    unlabelled = table.train()
    assert joined(unlabelled) > 100 and unlabelled.summary["may_have_wrong_merges"]
    assert joined(table.train(labels_of(different=longer[:30]))) < 10


def test_training_is_repeatable():
    table, _ = made("people", 0.3, size=500)
    assert table.train().dump() == table.train().dump()


@pytest.mark.parametrize("link", [False, True])
def test_a_sample_of_a_large_table_trains_as_well(monkeypatch, link):
    for limit in ("MOST_PAIRS", "MOST_LINK_PAIRS", "MOST_RECORDS"):
        monkeypatch.setattr(sampling, limit, 1000)
    table, truth = made("people", 0.5, size=2000)
    table.sources = [1] * 2000 + [2] * 1000 if link else None
    model = table.train(labels_of([(7, 2007)], [(8, 2009)]))
    assert table.f1(truth, model) > 0.97
    assert model.summary["duplicate_share"] == pytest.approx(2 / 3, abs=0.15)


def test_the_summary_says_when_labels_would_help():
    clear, _ = made("people", 0.3, size=500)
    assert not clear.train().summary["unsure"]
    firms = Maker(1).firms(600)
    branches = [
        (f"{name} {region}",) for (name,), region in zip(firms, ["north", "europe", "retail"] * 60, strict=False)
    ]
    assert Table(FIRMS, firms + branches).train().summary["unsure"]

"""What must hold of any table, tried on generated ones of several shapes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests import generator
from tests.generator import KINDS, Shape, generate
from tests.tables import FIRMS, Maker, Table

EXTRA_COLUMNS = [
    generator.with_copied_columns,
    generator.with_parts,
    generator.with_noise,
    generator.with_reworded_category,
]
LEAST_F1 = 0.93
# Each type of entity, as one table and as a link, with duplicates that are rare in one and common in the other.
SHAPES = [
    Shape(entity, 400, duplicates=0.5 if (seed + link) % 2 else 0.1, link=link, seed=seed)
    for seed, entity in enumerate(KINDS)
    for link in (False, True)
]


def name_of(shape):
    return f"{shape.entity}-{'link' if shape.link else 'dedupe'}"


@cache
def plain_f1(shape):
    return generate(shape).f1()


@pytest.mark.parametrize("shape", SHAPES, ids=name_of)
def test_accuracy_stays_above_its_floor(shape):
    assert plain_f1(shape) > LEAST_F1


@pytest.mark.parametrize("add", EXTRA_COLUMNS)
@pytest.mark.parametrize("shape", SHAPES, ids=name_of)
def test_more_columns_do_not_hurt(shape, add):
    assert add(generate(shape)).f1() > plain_f1(shape) - 0.02


@pytest.mark.parametrize("shape", SHAPES[:4], ids=name_of)
def test_columns_of_noise_are_ignored_and_no_others(shape):
    model = generator.with_noise(generate(shape)).table.train()
    assert model.summary["ignored"] == list(generator.NOISE)


@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize("entity", ["people", "firms"])
def test_noise_does_not_outvote_a_name_that_stands_alone(entity, link):
    generated = generate(Shape(entity, 400, duplicates=0.5, relatives=0, link=link))
    names = {field: kind for field, kind in KINDS[entity].items() if kind != "date"}
    plain = replace(generated, kinds=names)
    noisy = generator.with_noise(plain)
    model = noisy.table.train()
    assert (model.summary["ignored"], model.summary["variants_differ_in"]) == (list(generator.NOISE), [])
    assert noisy.f1(model) > plain.f1() - 0.02


def test_birth_dates_are_no_noise_where_many_children_have_a_parents_name():
    parents = generate(Shape(size=400, duplicates=0, relatives=0))
    children = [
        row | {"born": other["born"]} for row, other in zip(parents.rows[:100], parents.rows[300:], strict=True)
    ]
    model = replace(parents, rows=parents.rows + children).table.train()
    assert model.summary["ignored"] == []


def test_two_wordings_of_a_category_are_learnt():
    generated = generator.with_reworded_category(generate(Shape(duplicates=0.5, link=True)))
    table, truth = generated.table, np.array(generated.truth)
    pairs = table.candidates
    alike = table.train().scorer(table.records, pairs).explain(pairs).similarities[:, -1] == 1
    same = truth[pairs.left] == truth[pairs.right]
    assert alike[same].all()
    assert alike[~same].mean() < 2 / generator.REGIONS


@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize("movers", [0.1, 0.9])
def test_any_share_of_people_may_have_moved(movers, link):
    assert generate(Shape(size=400, duplicates=0.3, movers=movers, link=link)).f1() > 0.97


@pytest.mark.parametrize("entity", ["people", "firms"])
@pytest.mark.parametrize("overlap", [0.05, 0.5, 0.95])
def test_the_overlap_of_two_lists_is_read_from_them(entity, overlap):
    generated = generate(Shape(entity, 500, overlap, link=True))
    model = generated.table.train()
    with_partner = 2 * overlap / (1 + overlap)  # of the rows of either list
    assert model.coverage == pytest.approx(with_partner, abs=0.1)
    assert generated.f1(model) > LEAST_F1


@pytest.mark.parametrize(("copies", "free"), [(1, {1, 2}), (3, {1})])
def test_whether_a_link_is_many_to_one_is_read_from_it(copies, free):
    assert generate(Shape("firms", 300, 0.4, copies, link=True)).table.train().duplicate_free == free


@pytest.mark.parametrize(("relatives", "fields"), [(0, []), (0.5, ["form"])])
def test_a_field_without_a_telling_heading_makes_variants_only_where_there_are_families(relatives, fields):
    generated = generate(Shape("products", 400, 0.1, relatives=relatives))
    renamed = generator.Generated(
        {field.replace("size", "form"): kind for field, kind in generated.kinds.items()},
        [row | {"form": row["size"]} for row in generated.rows],
        generated.truth,
        None,
    )
    assert renamed.table.train().summary["variants_differ_in"] == fields


@pytest.mark.parametrize("link", [False, True])
@pytest.mark.parametrize("entity", KINDS)
def test_nothing_is_merged_where_there_are_no_duplicates(entity, link):
    table = generate(Shape(entity, 500, duplicates=0, link=link)).table
    assert len(set(table.groups())) == 500


@pytest.mark.parametrize("entity", ["people", "firms"])
def test_contact_details_that_a_crowd_shares_prove_nothing(entity):
    assert generate(Shape(entity, 800, duplicates=0.1, crowd=0.4)).f1() > 0.95


@pytest.mark.parametrize("seed", range(1, 5))
def test_relatives_are_not_linked_where_two_lists_do_not_overlap(seed):
    generated = generate(Shape("people", 500, duplicates=0, link=True, seed=seed))
    given = [row["given"] for row in generated.rows]
    assert [given[first] for first in generated.table.groups()] == given


def test_near_names_are_not_linked_where_the_partners_are_plain_copies():
    maker = Maker(1)
    towns = [maker.word() for _ in range(250)]
    trades = ["foods", "motors", "bank", "media", "mills", "ferries"]
    names = [f"{town} {maker.choice(trades)}" for town in towns]
    names += [f"{name} {maker.word()}" for name in names for _ in range(3)]
    maker.shuffle(names)
    reference, strangers, partners = names[:900], names[900:], names[:250]
    rows = [(name,) for name in reference + strangers + partners]
    groups = Table(FIRMS, rows, [1] * 900 + [2] * 350).groups()
    assert (groups[900:1000] < 900).mean() < 0.05
    assert groups[1000:].tolist() == list(range(250))

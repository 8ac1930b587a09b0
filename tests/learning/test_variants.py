"""Tables in which many different things share a name. Each has a few true duplicates, which are its last rows."""

import numpy as np
import pytest

from tests.tables import PEOPLE, Maker, Table, labels_of


def shirts(maker):
    name, price = f"{maker.word()} {maker.word()} polo", str(maker.randint(15, 90))
    return [(name, colour, size, price) for colour in maker.sample(["red", "navy", "white"], 2) for size in "sml"]


def medicines(maker):
    name, strengths = maker.word() + maker.word(), maker.sample(["5", "10", "20", "25", "50", "100", "250"], 3)
    return [(name, mg, form) for mg in strengths for form in maker.sample(["tablet", "capsule", "syrup"], 2)]


def flats(maker):
    street, postcode = f"{maker.randint(1, 200)} {maker.word()} st", str(maker.randint(10000, 10020))
    return [(street, floor + door, postcode) for floor in "12" for door in "abc"]


def films(maker):
    title, year, director = f"{maker.word()} {maker.word()}", maker.randint(1990, 2005), maker.word()
    return [(title + sequel, str(year + 2 * at), director) for at, sequel in enumerate(["", " 2", " 3"])]


def concerts(maker):
    name, hall = f"{maker.word()} {maker.word()} live", f"{maker.word()} hall"
    return [(name, hall, f"2024-{month:02}-{maker.randint(10, 28)}") for month in maker.sample(range(1, 13), 3)]


def companies(maker):
    name = f"{maker.word()} {maker.word()} ltd"
    return [(name, str(maker.randrange(10**8, 10**9))) for _ in range(2)]


def shops(maker):
    name, postcodes = f"{maker.word()} foods", [str(maker.randint(10000, 10400)) for _ in range(2)]
    return [
        (name, f"{maker.randint(1, 900)} {maker.word()} rd", postcode, str(maker.randrange(10**9, 10**10)))
        for postcode in postcodes * 3
    ]


def schools(maker):
    name = f"{maker.word()} high school"
    return [(name, town) for town in maker.sample([Maker(seed).word() for seed in range(60)], 4)]


DAYS = ("2024-03-01", "2024-04-05")
SHIRTS = {"name": "short_text", "colour": "category", "size": "category", "price": "number"}
MEDICINES = {"name": "short_text", "mg": "number", "form": "category"}
SHAPES = {
    shirts: (SHIRTS, {"colour", "size"}),
    medicines: (MEDICINES, {"mg", "form"}),
    flats: ({"street": "address", "door": "category", "postcode": "postcode"}, {"door"}),
    films: ({"title": "short_text", "year": "number", "director": "short_text"}, {"year"}),
    concerts: ({"title": "short_text", "hall": "short_text", "day": "date"}, {"day"}),
    companies: ({"name": "organisation", "vat_no": "identifier"}, {"vat_no"}),
    shops: ({"name": "organisation", "street": "address", "postcode": "postcode", "phone": "phone"}, set()),
    schools: ({"name": "organisation", "city": "short_text"}, set()),
}


def rows_of(family, count):
    maker = Maker(1)
    return [row for _ in range(count) for row in family(maker)]


@pytest.mark.parametrize("families", [15, 150])
@pytest.mark.parametrize("family", SHAPES)
def test_variants_stay_apart_and_their_copies_join(family, families):
    kinds, fields = SHAPES[family]
    rows = rows_of(family, families)
    copied = list(range(0, len(rows), 13))
    table = Table(kinds, rows + [rows[at] for at in copied])
    model = table.train()
    assert table.groups(model).tolist() == [*range(len(rows)), *copied]
    assert set(model.summary["variants_differ_in"]) == fields


@pytest.mark.parametrize(("kind", "sizes"), [("category", "s m s"), ("number", "42 43 42"), ("short_text", "x l x")])
def test_a_heading_is_enough_in_a_tiny_table(kind, sizes):
    rows = [("alder polo", "red", size, "20") for size in sizes.split()]
    assert Table(SHIRTS | {"size": kind}, rows).groups().tolist() == [0, 1, 0]


@pytest.mark.parametrize("others", [0, 300])
@pytest.mark.parametrize(
    ("field", "kind", "values"),
    [("weight", "number", ("1000", "5000")), ("year", "number", ("2019", "2020")), ("day", "date", DAYS)],
)
def test_a_measure_or_a_time_makes_variants_however_few_there_are(field, kind, values, others):
    maker = Maker(1)
    rows = [(f"{maker.word()} {maker.word()}", maker.word(), maker.choice(values)) for _ in range(others)]
    rows = [("alder rice", "tilmor", values[at]) for at in (0, 1, 0)] + rows + rows[: others // 5]
    assert Table({"name": "short_text", "maker": "short_text", field: kind}, rows).groups()[:3].tolist() == [0, 1, 0]


def test_a_measure_that_differs_by_a_hair_makes_no_variants():
    rows = [("alder rice", "tilmor", "1000"), ("alder rice", "tilmor", "1004"), ("birch flour", "mavik", "500")]
    assert Table({"name": "short_text", "maker": "short_text", "weight": "number"}, rows).groups().tolist() == [0, 0, 2]


def test_a_field_that_changes_between_records_makes_no_variants():
    maker = Maker(1)
    rows = [(*row, status) for row in maker.products(300) for status in ("listed", "archived")]
    table = Table({"title": "short_text", "price": "number", "status": "category"}, rows)
    assert table.f1(np.arange(600) // 2) > 0.95


@pytest.mark.parametrize("kinds", [{"email": "email"}, {"code": "identifier"}, {"street": "address"}])
def test_dated_rows_of_one_contact_code_or_address_are_no_variants(kinds):
    maker = Maker(1)
    values = [f"{maker.word()}{maker.word()}@{maker.word()}" for _ in range(200)]
    rows = [(value, f"2024-{month:02}-{maker.randint(10, 28)}") for month in (3, 7, 11) for value in values]
    assert Table(kinds | {"day": "date"}, rows).train().summary["variants_differ_in"] == []


def test_labels_can_say_that_variants_are_one_entity():
    table = Table(SHIRTS, rows_of(shirts, 100))
    labels = labels_of([(6 * at, 6 * at + 4) for at in range(10)], [(6 * at, 6 * at + 7) for at in range(5)])
    assert table.f1(np.arange(600) // 6, table.train(labels)) > 0.95


def test_variants_in_two_sources_are_not_linked():
    rows = rows_of(medicines, 100)
    Maker(1).shuffle(rows)
    table = Table(MEDICINES, rows + rows[:30], [1] * 300 + [2] * 330)
    assert table.groups().tolist() == [*range(600), *range(30)]


def test_sources_with_other_words_for_a_size_still_link():
    maker = Maker(1)
    names = [(f"{maker.word()} {maker.word()} polo", "red", str(maker.randint(15, 90))) for _ in range(100)]
    rows = [(name, colour, size, price) for size in ("l", "large") for name, colour, price in names]
    assert Table(SHIRTS, rows, [1] * 100 + [2] * 100).groups().tolist() == [*range(100)] * 2


def test_a_number_that_each_row_gets_anew_keeps_no_firms_apart():
    maker = Maker(1)
    rows = [(name, str(maker.randrange(10**8, 10**9))) for (name,) in maker.firms(200) * 2]
    assert Table({"name": "organisation", "vendor_no": "identifier"}, rows).f1(np.arange(400) % 200) > 0.95


@pytest.mark.parametrize("suffixes", [(" sr", " jr"), ("", " jr"), (" ii", " iii")])
def test_generations_at_one_address_stay_apart(suffixes):
    homes = {row[3]: row for row in Maker(1).people(600)}.values()
    rows = [(f"{given} {family}{suffix}", street) for given, family, _, street, *_ in homes for suffix in suffixes]
    table = Table({"name": "full_name", "street": "address"}, rows + rows[:20])
    assert table.groups().tolist() == [*range(len(rows)), *range(20)]


def test_twins_stay_apart_in_a_table_of_households():
    maker = Maker(1)
    rows = maker.people(900)
    rows += [(maker.word(), *row[1:]) for row in rows[:180:3]]
    assert Table(PEOPLE, rows + rows[-500:-460]).groups().tolist() == [*range(960), *range(460, 500)]

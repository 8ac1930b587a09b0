"""Ordinary inputs through the whole pipeline, with kinds inferred and candidates found by the database."""

from itertools import product

import polars as pl
import pytest

import pgmatch
from tests.customers import misspelt, person
from tests.people import groups
from tests.tables import Maker

CHAIN = [("Jana Roth", "1961", "12 Larch St"), ("J Roth", None, "12 Larch St"), ("Jonas Roth", "1994", "12 Larch St")]
FUNDS = [("Larch Fund 12 LP",), ("Larch Fund 13 LP",), ("Larch Fnud 12 LP",)]
SHIRTS = [
    (f"Slim Fit {cut} - {colour} - {size}", f"SLI-{cut[:3].upper()}-{colour[:3].upper()}-{size}", str(20 + len(cut)))
    for cut, colour, size in product(["T-Shirt", "Hoodie", "Polo"], ["Red", "Navy", "White"], ["S", "M", "L", "XL"])
]
HOME = ("312-556-9934", "9 Elm St")


def namesakes(count):
    """Different people whose names come from short lists, with email addresses made of those names."""
    maker = Maker(1)
    names = maker.sample(list(product(*([maker.word().title() for _ in range(50)] for _ in range(2)))), count)
    return [
        (given, family, f"{given}.{family}{maker.randint(1, 999)}@mail.test".lower(), str(maker.randint(1945, 2004)))
        for given, family in names
    ]


CASES = {
    "nulls agree": ("name email phone", [("Ada Voss", None, None), ("Ivo Voss", None, None)], []),
    "cleaning empties a value": (
        "name phone",
        [("Ada Voss", ""), ("Ben Okri", " "), ("Cy Marsh", "--"), ("Dee Lund", ""), ("Eli Park", "--")],
        [],
    ),
    "placeholders": (
        "name email phone",
        [("Unknown", "n/a", "000-000-0000")] * 3 + [("Mina Na", "mina@x.test", None)] * 2,
        [[3, 4]],
    ),
    "both sides empty": ("name colour", [("Oak stool 45cm", "")] * 2, [[0, 1]]),
    "other scripts": ("name", [("青松书店",), ("青松书店",), ("白鹤茶馆",)], [[0, 1]]),
    "long values": (
        "name email",
        [("x y" * 3400, "a@b.test"), *[("Mina Na", "mina@x.test")] * 2, ("Bo Ek", "bo@y.test")],
        [[1, 2]],
    ),
    "more copies than candidates": ("name city", [("Larch Ltd", "Leeds")] * 60, [list(range(60))]),
    "separated initials": ("company", [("Q-R-T Company",), ("QRT Company",), *Maker(1).firms(200)], [[0, 1]]),
    "numbers in names": ("name", FUNDS, [[0, 2]]),
    "numbers in names, planted": ("name", FUNDS + Maker(1).firms(200), [[0, 2]]),
    "a shared address": ("name zip", [("Ria Holt", "30301-1122"), ("Sam Okoye", "30301-1122")], []),
    "twins, and a father and son": (
        "first_name last_name dob phone street",
        [
            ("Anna", "Berg", "2001-05-06", *HOME),
            ("Lena", "Berg", "2001-05-06", *HOME),
            ("John", "Berg", "1950-02-03", *HOME),
            ("John", "Berg Jr", "1984-11-21", *HOME),
        ],
        [],
    ),
    "namesakes who share nothing else": (
        "name email phone",
        [("John Smith", "js@acme.test", "312-555-1234"), ("John Smith", "smithy@other.test", "415-222-9876")],
        [],
    ),
    "a column of titles": (
        "title first_name last_name street",
        [("Mr", "J", "Rothwell", "4 Larch Street"), ("Mrs", "J", "Rothwell", "4 Larch Street")],
        [],
    ),
    "a column of genders, which may be wrong": (
        "first_name last_name gender street",
        [
            ("Francis", "Rothwell", "M", "4 Larch Street"),
            ("Frances", "Rothwell", "F", "4 Larch Street"),
            ("Ingrid", "Quellmann", "F", "71 Dock Road"),
            ("Ingrid", "Quellmann", "M", "71 Dock Road"),
        ],
        [[2, 3]],
    ),
    "a plus": ("title brand", [(f"Zephyr S10{end}", "Zephyr") for end in ("", "+", " Plus")], [[1, 2]]),
    "units": ("title brand", [("Vitamin D 25 mg", "Velkor"), ("Vitamin D 25 mcg", "Velkor")], []),
    "a sharp": ("title brand", [(f"Programming in C{end}", "Velkor") for end in ("", "#", "++")], []),
    "a word that makes a variant": ("title brand", [(f"{end}ginger ale", "Velkor") for end in ("", "Diet ")], []),
    "opposed prefixes": (
        "title brand",
        [(f"Principles of {subject}", "Velkor") for subject in ("Microeconomics", "Macroeconomics", "Microeconomcs")],
        [[0, 2]],
    ),
    "fractions": (
        "title brand",
        [(f"Copper pipe clamp {size}", "Velkor") for size in ("1/2 in", "1-1/2 in", "1/2 cm", "½ inch")],
        [[0, 3]],
    ),
    "a column in two units": (
        "title size",
        [("Sea salt", "1 kg"), ("Sea salt", "1 g"), ("Rye flour", "0.5 kg"), ("Rye flour", "500 g")],
        [[2, 3]],
    ),
    "family names first": (
        "name phone street",
        [(name, *HOME) for name in ("Nguyen Van Minh", "Nguyen Van Long", "Nguyen Thi Minh", "Van Minh Nguyen")],
        [[0, 3]],
    ),
    "emails made of names": ("first_name last_name email", [row[:3] for row in namesakes(200)], []),
    "years of birth": ("first_name last_name birth_year", [(*row[:2], row[3]) for row in namesakes(300)], []),
    "sizes of a shirt": ("title sku price", SHIRTS, []),
}


def groups_found(database, columns, rows):
    frame = pl.DataFrame(rows, dict.fromkeys(columns.split(), pl.String), orient="row")
    return groups(pgmatch.dedupe(frame, database=database).rows["entity_id"])


@pytest.mark.parametrize("case", CASES)
def test_case(database, case):
    columns, rows, expected = CASES[case]
    assert groups_found(database, columns, rows) == expected


@pytest.mark.parametrize("planted", [0, 300])
def test_an_initial_does_not_chain_two_people(database, planted):
    others = [(f"{given} {family}", born[:4], street) for given, family, born, street, *_ in Maker(1).people(planted)]
    assert groups_found(database, "name birth_year street", CHAIN + others) in ([], [[0, 1]], [[1, 2]])


def test_one_pair_of_variants_stays_apart_among_many_duplicates(database):
    maker = Maker(1)
    others = [(f"{maker.word()} {maker.word()}", maker.choice(["250 g", "500 g", "2 kg"])) for _ in range(300)]
    rows = [("Sea salt", "250 g"), ("Sea salt", "2 kg"), *others, *others[:60]]
    assert groups_found(database, "title size", rows) == [[at, at + 300] for at in range(2, 62)]


def test_a_duplicate_is_found_among_ten_thousand_people_in_one_postcode(database):
    """Over 10,000 rows, each gets fewer keys."""
    rows = [(*person(number)[:3], "30301") for number in range(10_000)]
    rows.append((*misspelt(77)[:3], "30301"))
    assert groups_found(database, "first_name last_name birth_date postcode", rows) == [[77, 10_000]]


def test_sixty_copies_of_a_firm_among_thirty_thousand_others_are_one_entity(database):
    """Over 30,000 rows, candidates are fewer and are not ranked by trigrams."""
    maker = Maker(1)
    others = [(f"{maker.word()} {maker.word()} Ltd", maker.choice(["Leeds", "York"])) for _ in range(30_000)]
    rows = others[:15_000] + [("Larch Ltd", "Leeds")] * 60 + others[15_000:]
    assert groups_found(database, "name city", rows) == [list(range(15_000, 15_060))]


@pytest.mark.parametrize(("size", "listed", "copies"), [(8000, 600, 1), (1500, 1200, 2)], ids=["short", "with repeats"])
def test_strangers_in_a_list_do_not_match_the_likest_row_of_the_reference(database, size, listed, copies):
    maker = Maker(1)
    given, family, states = ([maker.word() for _ in range(count)] for count in (600, 6000, 40))

    def common(names):
        return maker.choices(names, [1 / (rank + 5) for rank in range(len(names))], k=size)

    people = list(dict.fromkeys(zip(common(given), common(family), common(states), strict=True)))
    strangers, known = people[: listed // 3], people[listed // 3 :]
    rows = (strangers + known[: listed - len(strangers)]) * copies
    rows = [tuple(maker.typo(value) if maker.random() < 0.2 else value for value in row) for row in rows]
    tables = (pl.DataFrame(each, ["first_name", "last_name", "county"], orient="row") for each in (rows, known))
    matched = (pgmatch.match(*tables, database=database).rows["outcome"] == "match")[:listed]
    assert matched[: len(strangers)].mean() < 0.06
    assert matched[len(strangers) :].mean() > 0.95

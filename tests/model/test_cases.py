"""Ordinary inputs that matchers get wrong, each on its own and planted among a thousand other rows."""

import numpy as np
import pytest

from tests.tables import FIRMS, PEOPLE, PRODUCTS, Maker, Table

OTHERS = {"given": "people", "name": "firms", "title": "products"}
NOTHING = (None,) * 4
HOME = ("12 larch st", "30301")
TITLE = "alder portable dvd player with swivel screen remote control car charger and carry case"
CASES = {
    "nulls agree": (PEOPLE, [("ada", "voss", *NOTHING), ("ivo", "voss", *NOTHING)], [0, 1]),
    "placeholders": (
        PEOPLE,
        [(None, None, *NOTHING)] * 3 + [("mina", "na", None, None, None, "4045550172")] * 2,
        [0, 1, 2, 3, 3],
    ),
    "both sides empty": (PRODUCTS, [("oak stool 45cm", None)] * 2, [0, 0]),
    "other scripts": (FIRMS, [("青松书店",), ("青松书店",), ("白鹤茶馆",)], [0, 0, 2]),
    "long values": (FIRMS, [("very long " * 200,), ("alder mills",), ("alder mills",)], [0, 1, 1]),
    "more copies than candidates": (FIRMS, [("alder mills ltd",)] * 60, [0] * 60),
    "numbers in names": (FIRMS, [("larch fund 12 lp",), ("larch fund 13 lp",), ("larch fnud 12 lp",)], [0, 1, 0]),
    "roman numbers": (FIRMS, [("larch fund ii lp",), ("larch fund iii lp",), ("larch fund 2 lp",)], [0, 1, 0]),
    "a sequel": (FIRMS, [("larch growth fund lp",), ("larch growth fund ii lp",), ("larch growth fund",)], [0, 1, 0]),
    "legal forms": (FIRMS, [("alder mills bv",), ("alder mills",), ("birch mills b v",)], [0, 0, 2]),
    "words run together": (FIRMS, [("sun oak traders",), ("sunoak traders ltd",)], [0, 0]),
    "a shared address": (PEOPLE, [("ria", "holt", None, *HOME, None), ("sam", "okoye", None, *HOME, None)], [0, 1]),
    "a household": (
        PEOPLE,
        [("jana", "roth", "1961-04-09", *HOME, "4045550172"), ("paul", "roth", "1958-11-23", *HOME, "4045550172")],
        [0, 1],
    ),
    "twins": (
        PEOPLE,
        [("jana", "roth", "1961-04-09", *HOME, None), ("paul", "roth", "1961-04-09", *HOME, None)],
        [0, 1],
    ),
    "father and son": (
        PEOPLE,
        [("paul", "roth", "1961-04-09", *HOME, None), ("paul", "roth", "1994-11-23", *HOME, None)],
        [0, 1],
    ),
    "two real names a letter apart": (
        PEOPLE,
        [("mark", "roth", None, *HOME, None), ("mary", "roth", None, *HOME, None)],
        [0, 1],
    ),
    "his name and hers": (
        PEOPLE,
        [(name, "roth", None, *HOME, "4045550172") for name in ("paul", "paula", "mario", "maria")],
        [0, 1, 2, 3],
    ),
    "a nickname": (
        PEOPLE,
        [("robert", "roth", "1961-04-09", *HOME, None), ("bob", "roth", "1961-04-09", *HOME, None)],
        [0, 0],
    ),
    "swapped names and a turned date": (
        PEOPLE,
        [("jana", "roth", "1961-04-09", *HOME, None), ("roth", "jana", "1961-09-04", *HOME, None)],
        [0, 0],
    ),
    "variants of a product": (PRODUCTS, [("alder oak stool red", "40"), ("alder oak stool navy", "40")], [0, 1]),
    "a long title in two colours": (PRODUCTS, [(f"{TITLE} black", "40"), (f"{TITLE} blue", "40")], [0, 1]),
    "opposite words that are spelt alike": (FIRMS, [("alder northern mills",), ("alder southern mills",)], [0, 1]),
    "a word inside a longer one": (FIRMS, [("alder tourism india",), ("alder tourism indonesia",)], [0, 1]),
    "a contraction": (FIRMS, [("alder wealth mgmt",), ("alder wealth management",)], [0, 0]),
    "a negation": (PRODUCTS, [("alder cashew butter w salt", "4"), ("alder cashew butter wo salt", "4")], [0, 1]),
    "another first letter": (FIRMS, [("baylor university",), ("taylor university",)], [0, 1]),
    "only trade words in common": (
        FIRMS,
        [("at t government solutions incorporated",), ("techteam government solutions inc",)],
        [0, 1],
    ),
    "a model code spelt two ways": (PRODUCTS, [("alder radio rx 720b", "40"), ("alder rx720b radio", "42")], [0, 0]),
}


def groups_of(kinds, rows, planted):
    """The groups of these rows, which none of the others may join."""
    maker = Maker(1)
    others = maker.with_copies(getattr(maker, OTHERS[next(iter(kinds))])(1000), 0.1)[0] if planted else []
    groups = Table(kinds, rows + others).groups()
    assert not np.isin(groups[len(rows) :], groups[: len(rows)]).any()
    return groups[: len(rows)].tolist()


@pytest.mark.parametrize("planted", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_case(case, planted):
    kinds, rows, expected = CASES[case]
    assert groups_of(kinds, rows, planted) == expected


@pytest.mark.parametrize("planted", [False, True])
@pytest.mark.parametrize("initials", [1, 3])
def test_an_initial_does_not_chain_two_people(planted, initials):
    rows = [("jana", "roth", "1961-04-09", *HOME, None), ("jonas", "roth", "1994-11-23", *HOME, None)]
    groups = groups_of(PEOPLE, rows + [("j", "roth", None, *HOME, None)] * initials, planted)
    assert groups[0] != groups[1]


@pytest.mark.parametrize("kinds", [PEOPLE, FIRMS, PRODUCTS])
@pytest.mark.parametrize("size", [0, 1, 2])
def test_tiny_tables_of_unrelated_rows(kinds, size):
    rows = [getattr(Maker(seed), OTHERS[next(iter(kinds))])(1)[0] for seed in range(size)]
    assert Table(kinds, rows).groups().tolist() == list(range(size))
    assert Table(kinds, rows, sources=[2] * size).groups().tolist() == list(range(size))


@pytest.mark.parametrize("size", [600, 3000])
@pytest.mark.parametrize("other", [("noah", "roth", "1961-04-09"), ("paul", "roth", "1994-11-23")])
def test_the_only_twins_or_namesakes_in_a_table_without_households_stay_apart(size, other):
    maker = Maker(1)
    singles = list({row[3]: row for row in maker.people(size)}.values())
    household = [(*person, *HOME, "4045550172") for person in (("paul", "roth", "1961-04-09"), other)]
    assert Table(PEOPLE, household + singles + singles[::6]).groups()[:2].tolist() == [0, 1]


@pytest.mark.parametrize(("parted", "whole"), [(300, 30), (30, 300)])
def test_a_name_is_compared_whether_a_row_has_it_whole_or_in_parts(parted, whole):
    people = Maker(1).people(300)
    rows = [(given, family, None, *home) for given, family, _, *home in people[:parted]]
    rows += [(None, None, f"{given} {family}", *home) for given, family, _, *home in people[:whole]]
    kinds = {"given": "given_name", "family": "family_name", "name": "full_name"} | dict(list(PEOPLE.items())[3:])
    groups = Table(kinds, rows).groups()
    assert groups[parted : parted + 30].tolist() == list(range(30)) and len(set(groups)) == 300


def test_an_eastern_name_starts_with_the_family_and_needs_no_space():
    rows = [(name, "新宿区西新宿2 8 1", "353211111") for name in ("山田 太郎", "山田 花子", "山田太郎")]
    assert Table({"name": "full_name", "street": "address", "phone": "phone"}, rows).groups().tolist() == [0, 1, 0]


def test_copies_are_not_taken_for_relatives_where_given_names_are_few():
    maker = Maker(1)
    names, homes = [maker.word() for _ in range(10)], {row[3]: row for row in maker.people(400)}.values()
    rows = [(name, home[1], None, *home[3:]) for home in homes for name in maker.sample(names, 3)]
    assert Table(PEOPLE, rows + rows[:30]).groups().tolist() == [*range(len(rows)), *range(30)]


def test_birth_dates_tell_a_household_apart_when_its_name_columns_are_not_known():
    kinds = PEOPLE | {"given": "short_text", "family": "short_text"}
    rows = Maker(1).people(500)
    assert Table(kinds, rows + rows[:50]).groups().tolist() == [*range(500), *range(50)]


SHOPS = {"name": "organisation", "street": "address", "city": "short_text", "phone": "phone", "website": "website"}


def test_two_shops_of_a_chain_stay_apart_though_they_share_its_phone_and_website():
    rows = [("quickmart", street, "akron", "8005550109", "quickmart.test") for street in ("8 elm st", "1 hay rd")]
    assert Table(SHOPS, rows).groups().tolist() == [0, 1]


def test_numbered_funds_at_one_office_stay_apart_among_many_duplicates():
    funds = [(f"larch fund {number} lp", "1 state st", "dover", "3024817700", None) for number in (12, 13)]
    copies = [("brightwater irrigation inc", "410 canal st", "reno", "7753014410", None)] * 25
    assert Table(SHOPS, funds + copies).groups().tolist() == [0, 1, *[2] * 25]


def test_the_number_of_a_volume_is_not_found_in_another_field():
    rows = [(f"a history of the baltic volume {volume}", "ian moberg", "1", "2003") for volume in (1, 2)]
    kinds = {"title": "short_text", "author": "full_name", "printing": "number", "year": "number"}
    assert Table(kinds, rows).groups().tolist() == [0, 1]


def test_like_names_with_websites_of_their_own_stay_apart():
    rows = [("tohoku university", "jp", "tohoku.ac.jp"), ("toho university", "jp", "toho-u.ac.jp")]
    kinds = {"name": "organisation", "country": "country", "website": "website"}
    assert Table(kinds, rows).groups().tolist() == [0, 1]


def test_the_only_two_identical_names_match_among_many_that_are_alike():
    maker = Maker(1)
    rows = [("".join(maker.choices("กขคงจชดตทนบปมยรลวสหอ", k=12)),) for _ in range(300)]
    assert Table(FIRMS, rows + rows[:1]).groups().tolist() == [*range(300), 0]


def test_a_word_that_many_rows_use_is_no_typo_of_another():
    maker = Maker(1)
    towns = [maker.word() for _ in range(40)]
    rows = [(f"{town} {kind} university",) for town in towns for kind in ("normal", "formal")]
    assert Table(FIRMS, [*rows, (f"{towns[0]} nromal university",)]).groups()[:80].tolist() == list(range(80))


def test_longer_names_are_other_things_in_a_table_without_plain_duplicates():
    firms = Maker(1).firms(400)
    subsidiaries = [(name.replace(" ", f" {Maker(at).word()} ", 1),) for at, (name,) in enumerate(firms[:150])]
    table = Table(FIRMS, firms + subsidiaries)
    model = table.train()
    assert len(set(table.groups(model))) >= 540
    assert model.summary["may_have_missed_matches"] and not model.summary["may_have_wrong_merges"]


def test_one_firm_makes_up_most_of_the_table():
    groups = Table(FIRMS, [("alder mills ltd",)] * 3000 + Maker(1).firms(100)).groups()
    assert groups.tolist() == [0] * 3000 + list(range(3000, 3100))


@pytest.mark.parametrize("names", [("mr j", "mrs j"), ("herr j", "herr p"), ("herr j", "frau"), ("dr j", "dr p")])
def test_a_title_tells_a_couple_apart_and_is_no_given_name(names):
    home = {"street": "address", "postcode": "postcode"}
    whole = Table({"name": "full_name"} | home, [(f"{name} roth", *HOME) for name in (*names, names[0])])
    parted = Table({"given": "given_name", "family": "family_name"} | home, [(name, "roth", *HOME) for name in names])
    assert whole.groups().tolist() == [0, 1, 0]
    assert parted.groups().tolist() == [0, 1]


@pytest.mark.parametrize(
    "names",
    [
        ("embassy of austria", "embassy of australia"),
        ("central bank of niger", "central bank of nigeria"),
        ("kansas state university", "arkansas state university"),
        ("almond milk sweetened", "almond milk unsweetened"),
        ("abc construction services inc", "abd construction services inc"),
        ("hydroxyzine hydrochloride tablets", "hydralazine hydrochloride tablets"),
    ],
)
@pytest.mark.parametrize("others", [0, 200])
def test_another_word_that_is_spelt_alike_makes_another_name(names, others):
    assert Table(FIRMS, [(name,) for name in names] + Maker(1).firms(others)).groups()[:2].tolist() == [0, 1]


def test_contractions_stand_for_their_words():
    rows = [("velkor intl mfg corp", "tulsa"), ("velkor international manufacturing corporation", "tulsa")]
    assert Table(FIRMS | {"city": "short_text"}, rows).groups().tolist() == [0, 0]


def test_two_shops_of_a_chain_in_one_street_stay_apart():
    rows = [("burger barn", f"{number} high st", "leeds", "8001112233", "burgerbarn.example") for number in (14, 220)]
    assert Table(SHOPS, rows).groups().tolist() == [0, 1]


@pytest.mark.parametrize("middles", [("a", "r"), ("adam", "robert")])
def test_two_middle_names_are_two_people(middles):
    rows = [(f"john {middle} whitlock", "9 elm st", "60601") for middle in middles]
    assert Table({"name": "full_name", "street": "address", "zip": "postcode"}, rows).groups().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("a ivanov", "a ivanova", False),
        ("j kowalski", "j kowalska", False),
        ("harpreet singh", "harpreet kaur", False),
        ("olga petrov", "olga petrova", True),
    ],
)
def test_a_family_name_in_his_form_and_hers_is_a_couple(one, other, same):
    rows = [(name, *HOME) for name in (one, other)]
    groups = Table({"name": "full_name", "street": "address", "zip": "postcode"}, rows).groups()
    assert (groups[0] == groups[1]) == same


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("hdmi to vga adapter", "vga to hdmi adapter", False),
        ("new york to los angeles", "los angeles to new york", False),
        ("hdmi to vga adapter", "adapter hdmi to vga", True),
    ],
)
def test_a_name_that_leads_the_other_way_is_another_name(one, other, same):
    groups = Table(PRODUCTS, [(one, "12"), (other, "12")]).groups()
    assert (groups[0] == groups[1]) == same


def test_two_saints_are_no_typo():
    assert Table(FIRMS, [("st marys church",), ("st marks church",)]).groups().tolist() == [0, 1]

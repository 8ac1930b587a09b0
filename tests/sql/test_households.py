"""<name>_households: who lives together."""

import random
from collections import defaultdict

import psycopg
import pytest
from psycopg.types.json import Jsonb

from pgmatch.worker.service import run_once
from tests.customers import person

# Each is (last name, street, town, postcode). A list holds several rows of one person. Groups are households.
HOUSEHOLDS = {
    "spellings": [
        ("Roth", "12 Larch Street", "Leeds", "LS6 2AB"),
        ("ROTH", "12 Lrach St", None, "ls62ab"),
        ("Voss", "12 Larch St.", "Leeds", None),
    ],
    "next door": [("Roth", "14 Larch Street", "Leeds", "LS6 2AB")],
    "another town": [("Roth", "12 Larch Street", "York", "YO1 7HH")],
    "flat 1": [("Nair", "3 Kiln Road, Flat 1", "Derby", "DE1 1AA"), ("Quill", "3 Kiln Rd #1", "Derby", "DE1 1AA")],
    "flat 2": [("Nair", "3 Kiln Road, Flat 2", "Derby", "DE1 1AA")],
    "a family that moved": [
        [("Okoye", "5 Mill Lane", "Hull", "HU1 2AA"), ("Okoye", "9 Quay Road", "Bath", "BA1 1AA")],
        ("Okoye", "5 Mill Lane", "Hull", "HU1 2AA"),
        ("Okoye", "9 Quay Road", "Bath", "BA1 1AA"),
    ],
    "old housemate": [("Ibarra", "7 Abbey Walk", "Ely", "CB7 4AA")],
    "new housemate": [
        [("Holt", "7 Abbey Walk", "Ely", "CB7 4AA"), ("Holt", "8 Heath Way", "Rye", "TN31 7AA")],
        ("Marsh", "8 Heath Way", "Rye", "TN31 7AA"),
    ],
    "one gives no street": [("Zweig", "2 Pier Road", "Deal", "CT14 6AA"), ("Zweig", None, None, "CT14 6AA")],
    "no street": [("Lund", None, "Deal", "CT14 6AA")],
    "no number": [("Berg", "High Street", "Diss", "IP22 4AA")],
    "no number either": [("Dahl", "High Street", "Diss", "IP22 4AA")],
    "no address": [("Roth", None, None, None)],
} | {
    f"care home {n}": [(name, "1 Cedar Drive", "Bude", "EX23 8AA")]
    for n, name in enumerate(["Ames", "Ames", "Bell", "Cole", "Dunn", "Eden"])
}


def households(db, column="id"):
    members = defaultdict(set)
    for key, household in db.execute(f"SELECT {column}, household_id FROM pgmatch.people_households"):
        members[household].add(key)
    return sorted(map(sorted, members.values()))


def assert_lookups_agree_with_the_view(db):
    view = db.execute("SELECT id::text, entity_id, household_id FROM pgmatch.people_households").fetchall()
    for key, _, household in view:
        found = db.execute("SELECT * FROM pgmatch.household('people', %s)", [key]).fetchall()
        assert sorted(found) == sorted(row for row in view if row[2] == household)


def match(db, database, **options):
    db.execute("SELECT pgmatch.create_matcher('people', 'resident', options => %s)", [Jsonb(options)])
    run_once(database)


def test_households_follow_addresses_writes_and_rebuilds(db, database):
    db.execute("""CREATE TABLE resident (id serial PRIMARY KEY, first_name text, birth_date date,
                                         last_name text, street text, city text, postcode text)""")
    insert = "INSERT INTO resident VALUES (DEFAULT, %s, %s, %s, %s, %s, %s) RETURNING id"
    expected, people = defaultdict(list), []
    for name, members in HOUSEHOLDS.items():
        for rows in members:
            first, _, born, *_ = person(len(people))
            rows = rows if isinstance(rows, list) else [rows]
            people.append([db.execute(insert, [first, born, *row]).fetchone()[0] for row in rows])
            expected[name] += people[-1]
    db.execute("SELECT pgmatch.create_matcher('people', 'resident')")
    db.execute("CREATE MATERIALIZED VIEW mailing AS TABLE pgmatch.people_households")
    for first, second in (rows for rows in people if len(rows) > 1):
        db.execute("SELECT pgmatch.decide('people', %s, %s, true)", [str(first), str(second)])
    run_once(database)
    assert households(db) == sorted(expected.values())

    [moving] = expected["flat 2"]
    db.execute("UPDATE resident SET street = '3 Kiln Road Apt 1' WHERE id = %s", [moving])
    [(new,)] = db.execute(insert, ["Wendell", "1950-01-01", "Roth", "14 Larch St", "Leeds", "LS6 2AB"])
    assert [new] in households(db)
    assert_lookups_agree_with_the_view(db)
    expected["flat 1"] += expected.pop("flat 2")
    expected["next door"].append(new)
    run_once(database)
    assert households(db) == sorted(expected.values())

    db.execute("SELECT pgmatch.set_columns('people', '{street, postcode, city, last_name, first_name, birth_date}')")
    run_once(database)
    db.execute("REFRESH MATERIALIZED VIEW mailing")
    assert households(db) == sorted(expected.values())
    db.execute("SELECT pgmatch.set_columns('people', '{first_name, last_name, birth_date}')")
    run_once(database)
    assert db.execute("SELECT bool_and(household_id = entity_id) FROM pgmatch.people_households").fetchone() == (True,)


@pytest.mark.parametrize(
    ("columns", "rows", "options", "expected"),
    [
        (
            "streets text[], postcodes text[]",
            [
                ("Jana Roth", ["12 Larch St", "5 Mill Lane"], ["LS6 2AB", "HU1 2AA"]),
                ("Wendell Okoye", ["5 Mill Lane"], ["HU1 2AA"]),
                ("Priya Nair", ["12 Larch St"], ["HU1 2AA"]),
            ],
            {"kinds": {"streets": "address", "postcodes": "postcode"}},
            [[1, 2], [3]],
        ),
        (
            "billing_street text, billing_zip text, shipping_street text, shipping_zip text",
            [
                ("Jana Roth", "12 Larch St", "30301", "5 Mill Lane", "60614"),
                ("Wendell Okoye", "5 Mill Lane", "60614", None, None),
                ("Priya Nair", "12 Larch St", "60614", None, None),
            ],
            {},
            [[1, 2], [3]],
        ),
        (
            "address text, company text, tenant int",
            [
                ("Jana Roth", "12 Larch St, Leeds", None, 1),
                ("Wendell Okoye", "12 Larch Street Leeds", None, 1),
                ("Jonas Roth", "12 Larch St, Leeds", None, 2),
                ("Priya Nair", "1 Dock Road, Hull", "Holt Marine Ltd", 1),
                ("Mateo Ibarra", "1 Dock Road, Hull", "Holt Marine Ltd", 1),
            ],
            {"block_by": "tenant"},
            [[1, 2], [3], [4], [5]],
        ),
    ],
    ids=["arrays", "two addresses", "one line, an office and tenants"],
)
def test_other_ways_to_write_addresses(db, database, columns, rows, options, expected):
    db.execute(f"CREATE TABLE resident (id serial PRIMARY KEY, full_name text, {columns})")
    db.cursor().executemany(f"INSERT INTO resident VALUES (DEFAULT{', %s' * len(rows[0])})", rows)
    match(db, database, **options)
    assert households(db) == expected


def test_a_lookup_agrees_with_the_view_where_addresses_chain_everybody(db, database):
    rng, surnames = random.Random(0), ["Roth", "Nair", "Holt", "Voss"]
    db.execute("CREATE TABLE resident (id serial PRIMARY KEY, full_name text, born date, streets text[], zips text[])")
    for n in range(24):
        first, _, born, *_ = person(n)
        homes = [n, n + 1] if n < 16 else rng.sample(range(20, 26), 2)
        row = f"{first} {rng.choice(surnames)}", born, [f"{h} Elm St" for h in homes], [f"303{h:02}" for h in homes]
        db.execute("INSERT INTO resident VALUES (DEFAULT, %s, %s, %s, %s)", row)
    match(db, database, kinds={"streets": "address", "zips": "postcode"})
    assert 1 < len(households(db)) < 24
    assert_lookups_agree_with_the_view(db)
    assert db.execute("SELECT * FROM pgmatch.household('people', 'nobody')").fetchall() == []


def test_the_view_needs_people_and_addresses_and_follows_the_keys_type(db, database):
    db.execute("""CREATE TABLE firm (id int PRIMARY KEY, company text, street text);
                  SELECT pgmatch.create_matcher('firms', 'firm');
                  CREATE TABLE resident (id int PRIMARY KEY, full_name text, street text);
                  INSERT INTO resident VALUES (1, 'Jana Roth', '12 Larch St'), (2, 'Priya Nair', '12 Larch St')""")
    match(db, database)
    assert db.execute("SELECT to_regclass('pgmatch.firms_households')").fetchone() == (None,)
    with pytest.raises(psycopg.Error, match="has no households"):
        db.execute("SELECT pgmatch.household('firms', '1')")
    db.execute("ALTER TABLE resident ALTER id TYPE text USING 'C' || id")
    run_once(database)
    assert households(db) == [["C1", "C2"]]
    db.execute("""SELECT pgmatch.drop_matcher('people');
                  ALTER TABLE resident ADD household_id int DEFAULT 7, DROP CONSTRAINT resident_pkey,
                      ADD PRIMARY KEY (household_id, id);
                  SELECT pgmatch.create_matcher('people', 'resident')""")
    run_once(database)
    assert households(db, "key_household_id") == [[7]]

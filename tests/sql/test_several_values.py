"""Fields with several values: from arrays, separated cells, and columns such as phone2."""

import random

import pytest
from psycopg.types.json import Jsonb

from pgmatch.worker.service import run_once
from tests.sql.builds import PERSON, Build, people, word


@pytest.mark.parametrize(
    ("kind", "style", "cell", "values"),
    [
        ("email", "several", '{A@x.test,NULL,"b@x.test",n/a}', ["a@x.test", "", "b@x.test", ""]),
        ("email", "several_by_commas", "Roth, Jana <j@x.test>; k@x.test", ["", "j@x.test", "k@x.test"]),
        ("phone", "several_by_commas", "415-555-0101 / +1 415 555 0102", ["4155550101", "4155550102"]),
        ("full_name", "several", "Roth, Jana; J. Voss", ["jana roth", "j voss"]),
        ("full_name", "several", '["Jos\\u00e9 Roth", "Pepe"]', ["jose roth", "pepe"]),
        ("full_name", "several", "['Roth, Jana', 'J. Voss']", ["jana roth", "j voss"]),
        ("organisation", "several", '{"Larch, Oak","Cut sho', ["larch oak", "cut sho"]),
        ("address", "several", "1 Elm Street\nFlat 2|3 Oak Road", ["1 elm st 2", "3 oak rd"]),
        ("date", "several dmy", "{03/04/1970,1971-01-02}", ["1970-04-03", "1971-01-02"]),
        ("email", "several", "{}", None),
    ],
)
def test_a_cell_is_cut_into_its_values(db, kind, style, cell, values):
    assert db.execute("SELECT pgmatch._values(pgmatch.normalise(%s, %s, %s))", [cell, kind, style]).fetchone() == (
        values,
    )


def test_a_last_address_with_no_postcode_does_not_get_the_first_ones(db):
    query = """SELECT norm FROM pgmatch._readings(ARRAY[pgmatch.normalise('{1 Elm St,3 Oak Rd}', 'address', 'several'),
                                                        pgmatch.normalise('{30301,NULL}', 'postcode', 'several')])"""
    assert db.execute(query).fetchall() == [(["1 elm st", "30301"],), (["3 oak rd", None],)]


def test_the_items_of_a_column_decide_its_kind(db):
    db.execute("""
        CREATE TABLE firm (id int PRIMARY KEY, company text, aliases text, contact text[], phones text, seen date[],
                           addresses text[], authors text[], labels text[], email text);
        INSERT INTO firm VALUES (1, 'Larch Ltd', 'Larch Timber; LT', '{a@x.test,b@x.test}',
            '415-555-0101, 415-555-0102', '{2001-02-03}', '{"1 Elm St"}', '{"Jana Roth"}', '{oak}',
            'a@x.test; c@x.test')
    """)
    found = {name: (kind, style) for name, kind, style, _ in db.execute("SELECT * FROM pgmatch.preview('firm')")}
    assert found == {
        "id": (None, None),
        "company": ("organisation", None),
        "aliases": ("organisation", "several"),
        "contact": ("email", "several"),
        "phones": ("phone", "several_by_commas"),
        "seen": ("date", "several"),
        "addresses": ("address", "several"),
        "authors": ("list", None),
        "labels": ("list", None),
        "email": ("email", "several_by_commas"),
    }


def test_only_a_records_own_further_values_are_pooled(db):
    kinds = {
        **{"first_name": "given_name", "last_name": "family_name", "maiden_name": "family_name", "aka": "full_name"},
        **{"mother_maiden_name": "family_name", "phone": "phone", "phone2": "phone", "emergency_phone": "phone"},
        **{"address1": "address", "address2": "address", "job": "short_text", "city": "short_text"},
        **{"previous_city": "short_text", "work_email": "email", "personal_email": "email"},
    }
    names = list(kinds)
    query = "SELECT pgmatch._infer_pools(%(f)s, %(k)s, pgmatch._infer_roles(%(f)s, %(k)s), '{}')"
    [(pools,)] = db.execute(query, {"f": names, "k": list(kinds.values())})
    assert [(names[further - 1], names[main - 1]) for further, main in pools] == [
        ("maiden_name", "last_name"),
        ("aka", "first_name"),
        ("aka", "last_name"),
        ("phone2", "phone"),
        ("previous_city", "city"),
        ("personal_email", "work_email"),
    ]


def test_a_former_street_with_no_postcode_does_not_get_the_present_one(db):
    query = """SELECT pgmatch._pool('{{4,1},{5,2},{6,3}}', '{address,postcode,phone,address,postcode,phone}', '{1,2}',
                                    %s::text[])"""
    for given, pooled in [
        (["5 elm st", "303", "555", "12 oak st", None, None], ["5 elm st\n12 oak st", "303\n", "555"]),
        ([None, "303", None, "12 oak st", None, "555"], ["\n12 oak st", "303\n", "\n555"]),
        (["5 elm st", None, None, "12 oak st", None, None], ["5 elm st\n12 oak st", None, None]),
        (["5 elm st", "303", "555", None, None, None], ["5 elm st", "303", "555"]),
    ]:
        assert db.execute(query, [given]).fetchone() == ([*pooled, None, None, None],)


@pytest.mark.parametrize("planned_for", [None, 30_000])
def test_each_value_makes_keys_and_leaves_none_behind(db, planned_for):
    rows = people(200)
    rows.append([*people(1, seed=1)[0][:6], "\n".join(["x@y.test", "z@y.test", rows[7][6]])])
    build = Build(db, PERSON, rows, planned_for=planned_for)
    found = [other for _, other, _ in build.candidates([201])]
    assert 8 in found and 201 not in found and len(found) == len(set(found))
    assert 201 in build.others(8)
    build.one("pgmatch._unindex_records('{201}')")
    assert build.one("count(*) FROM keys WHERE record = 201") == 0


def test_the_best_pair_of_values_counts_in_the_worker_the_search_and_golden_records(db, database):
    rng = random.Random(0)
    db.execute("""CREATE TABLE client (id int PRIMARY KEY, first_name text, last_name text, maiden_name text,
                                       emails text[], phone text, phone2 text)""")

    def person():
        phones = [str(rng.randrange(2 * 10**9, 7 * 10**9)) for _ in range(2)]
        return [word(rng), word(rng, 4), word(rng, 4), [f"{word(rng, 5)}@x.test" for _ in range(3)], *phones]

    rows = [person() for _ in range(120)]
    # Each copy has only its original's later values.
    rows += [[given, maiden, None, emails[2:], second, None] for given, _, maiden, emails, _, second in rows[:15]]
    db.cursor().executemany(
        "INSERT INTO client VALUES (%s, %s, %s, %s, %s, %s, %s)", [[n, *r] for n, r in enumerate(rows)]
    )
    options = Jsonb({"golden": {"emails": "union", "phone": "union"}})
    db.execute("SELECT pgmatch.create_matcher('clients', 'client', options => %s)", [options])
    run_once(database)

    query = "SELECT array_agg(id ORDER BY id) FROM pgmatch.clients_entities GROUP BY entity_id HAVING count(*) > 1"
    assert sorted(group for (group,) in db.execute(query)) == [[n, 120 + n] for n in range(15)]
    given, _, maiden, emails, phone, second = rows[50]
    for sought in ({"first_name": given, "last_name": maiden, "emails": emails[1]}, {"phone": ["5550123456", second]}):
        assert db.execute("SELECT id FROM pgmatch.search('clients', %s, 1)", [Jsonb(sought)]).fetchall() == [("50",)]
    query = "SELECT emails, phone, phone2 FROM pgmatch.clients_golden WHERE %s = ANY (emails)"
    assert db.execute(query, [emails[0]]).fetchall() == [(emails, [phone], second)]
    assert db.execute(query, [rows[0][3][0]]).fetchall() == [(rows[0][3], rows[0][4:], rows[0][5])]


def test_a_trusted_identifier_goes_by_any_shared_value(db, database):
    db.execute("""
        CREATE TABLE firm (id int PRIMARY KEY, company text, vat text[]);
        INSERT INTO firm VALUES (1, 'Larch Ltd', '{GB101,DE202}'), (2, 'Holt GmbH', '{DE202}'),
                                (3, 'Larch Ltd', '{FR9,IT8}');
        SELECT pgmatch.create_matcher('firms', 'firm', options => '{"trusted": {"vat": "both"}}')
    """)
    run_once(database)
    one, two, three = (entity for (entity,) in db.execute("SELECT entity_id FROM pgmatch.firms_entities ORDER BY id"))
    assert one == two != three

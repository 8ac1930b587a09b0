"""Other scripts, countries, web addresses, partial dates and positions, from their normal forms to the trigger."""

import random

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from pgmatch.database import spellings
from pgmatch.worker.service import run_once
from tests.sql.builds import Build, word

FORMS = {
    "country": {
        "us": ["US", "usa", "U.S.A.", "Estados Unidos", "США", "美国"],
        "gb": ["UK", "GBR"],
        "narnia": ["Narnia"],
    },
    "region": {"ca": ["CA", "California", "US-CA"], "by": ["Bayern", "Bavaria"], "sp": ["São Paulo"]},
    "website": {
        "larch.co.uk": ["https://www.Larch.co.uk/", "larch.co.uk/index.html", "http://larch.co.uk:80/about#us"],
        "larch.co.uk shop /oak": ["shop.larch.co.uk/oak/?utm_source=x"],
        "jana.github.io": ["https://jana.github.io"],
        "facebook.com/larch": ["https://m.facebook.com/Larch/", "de.facebook.com/larch"],
        None: ["https://www.facebook.com/", "co.uk", "see letter", "3.5", "jana@x.test"],
    },
    "date": {"1972": ["1972", "1972.0", "circa 1972", "00/00/1972"], "1972-03": ["1972-03", "3/1972", "Mar 1972"]},
    "organisation": {
        "远山茶叶 ltd": ["远山茶叶有限公司", "远山茶叶股份有限公司"],
        "kk 山田": ["株式会社山田", "㈱山田"],
    },
    "address": {
        "calle mayor 92 c": ["C/ Mayor, 92 C", "Calle Mayor 92, C"],
        "芝 4 2 8": ["芝4丁目2番8号", "芝４-２-８"],
    },
}
SPELLINGS = {
    "Иван Сидорчук": "ivan sidorchuk",
    "Γιώργος Παπαδόπουλος": "giorgos papadopoulos",
    "محمد الزبيدي": "mhmd al zbidi",
    "राहुल शर्मा": "rahul sharma",
    "ハットリ キョウコ": "kyouko hattori",
    "김민준": "minjun kim",
    "王伟": "wei wang",
    "José": "jose",
}


def test_normal_forms_and_latin_spellings(db):
    def each(expression, values, *arguments):
        return [form for (form,) in db.execute(f"SELECT {expression} FROM unnest(%s::text[]) v", [*arguments, values])]

    for kind, forms in FORMS.items():
        for form, values in forms.items():
            assert each("pgmatch.normalise(v, %s)", values, kind) == [form] * len(values)
    latin = "pgmatch._latin(pgmatch._stored_form('full_name', NULL, v))"
    assert each(latin, list(SPELLINGS)) == list(SPELLINGS.values())
    # No mark of the spelling tables is left over, whatever follows it.
    rng, letters = random.Random(0), [*spellings.alphabets(), *" " * 100]
    texts = ["".join(rng.choices(letters, k=8)) for _ in range(1000)]
    assert not [text for text in each(latin, texts) if set(text or "") & set("^A*\n")]


def test_columns_of_the_new_kinds_are_recognised(db):
    db.execute("""
        CREATE TABLE t (id int PRIMARY KEY, name text, pais text, state text, url text, dob text, direccion text);
        INSERT INTO t VALUES (1, 'QADHAFI, Muammar', 'España', 'Ohio', 'larch.es', '1972', 'Calle Mayor, 92, 3º C'),
                             (2, 'AL-ZUBAYDI, Wa''el', 'MX', 'TX', 'www.holt.mx', '1950', 'Calle Mayor, 12, 1º A')
    """)
    kinds = [kind for (kind,) in db.execute("SELECT kind FROM pgmatch.preview('t')")]
    assert kinds == [None, "full_name", "country", "region", "website", "date", "address"]


def test_a_place_is_found_by_nearness_alone(db):
    rng = random.Random(0)
    rows = [[word(rng, 5), f"{rng.uniform(-60, 60):.5f}", f"{rng.uniform(-170, 170):.5f}"] for _ in range(300)]
    rows += [[word(rng, 5), f"{float(lat) + 0.0007:.5f}", f"{float(lon) - 0.0007:.5f}"] for _, lat, lon in rows[:30]]
    build = Build(db, ["organisation", "latitude", "longitude"], rows, planned_for=40_000)
    assert all(original in build.others(300 + original) for original in range(1, 31))


def test_search_and_the_trigger_find_a_name_in_another_script_or_by_an_alias(db, database):
    rng = random.Random(0)
    db.execute("CREATE TABLE guest (id serial PRIMARY KEY, full_name text, aliases text[], birth_date date)")
    named = [("Иван Сидорчук", []), ("Muhammad Zubaydi", []), ("Jana Roth", ["Uma Quist"]), ("김민준", [])]
    named += [(f"{word(rng)} {word(rng, 4)}", []) for _ in range(100)]
    rows = [(name, aliases, f"{1900 + at}-03-04") for at, (name, aliases) in enumerate(named, 1)]
    db.cursor().executemany("INSERT INTO guest (full_name, aliases, birth_date) VALUES (%s, %s, %s)", rows)
    db.execute("""SELECT pgmatch.create_matcher('guests', 'guest', options => '{"guard": "reject"}')""")
    run_once(database)
    for id, name in enumerate(["Ivan Sidorchuk", "محمد زبيدي", "Ума Квист", "Minjun Kim"], 1):
        found = db.execute("SELECT id FROM pgmatch.search('guests', %s, 1)", [Jsonb({"full_name": name})])
        assert found.fetchall() == [(str(id),)]
        with pytest.raises(errors.IntegrityError, match=f"duplicate of row {id} "):
            db.execute("INSERT INTO guest (full_name, birth_date) VALUES (%s, %s)", [name, f"{1900 + id}-03-04"])
    db.execute("INSERT INTO guest (full_name, birth_date) VALUES ('Ольга Кравец', '1901-03-04')")

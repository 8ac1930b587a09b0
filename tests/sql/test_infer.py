import random
import re
import uuid
from datetime import date, timedelta
from pathlib import Path

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st
from psycopg import sql

GIVEN = ["Maria", "John", "Ria", "Priya", "Ivo", "Emma", "Kwame", "Lucas", "Sam", "Yelda", "Anna", "Tobias"]
FAMILY = ["Smith", "Voss", "Okoye", "Garcia", "Holt", "Roth", "Chen", "Lindqvist", "Abara", "Patel", "Quill"]
NOUNS = ["Larch", "Oak", "Harbour", "Summit", "Copper", "Meadow", "Falcon", "Lantern", "Willow", "Granite"]

VALUES = {
    "given": lambda r: r.choice(GIVEN) + r.choice(["", "", "", "a", "o"]),
    "family": lambda r: r.choice(FAMILY) + r.choice(["", "", "", "s", "er"]),
    "person": lambda r: f"{r.choice(GIVEN)} {r.choice(FAMILY)}",
    "rare_person": lambda r: f"{r.choice(NOUNS)}a {r.choice(NOUNS)}son",
    "firm": lambda r: f"{r.choice(NOUNS)} {r.choice(NOUNS)} {r.choice(['Ltd', 'GmbH', 'Inc.', '', ''])}",
    "shop": lambda r: " ".join(r.sample(NOUNS, r.randint(1, 4))),
    "product": lambda r: f"{r.choice(NOUNS)} stool {r.randrange(30, 90)}cm",
    "prose": lambda r: " ".join(r.choices(NOUNS, k=30)),
    "email": lambda r: f"{r.choice(GIVEN)}{r.randrange(99)}@x.test",
    "phone": lambda r: f"({r.randrange(200, 999)}) 555-{r.randrange(10000):04d}",
    "digits": lambda r: str(r.randrange(10**9, 10**10)),
    "street": lambda r: f"{r.randrange(1, 400)} {r.choice(NOUNS)} {r.choice(['Street', 'Rd', 'Ave.'])}",
    "zip": lambda r: f"{r.randrange(100000):05d}",
    "uk_postcode": lambda r: f"SW{r.randrange(1, 20)} {r.randrange(10)}AB",
    "day": lambda r: str(date(1950, 1, 1) + timedelta(r.randrange(20000))),
    "compact_day": lambda r: VALUES["day"](r).replace("-", ""),
    "serial_day": lambda r: str(r.randrange(18_000, 38_000)),
    "year": lambda r: f"{r.randrange(1950, 2020)}.0",
    "price": lambda r: f"$ {r.uniform(1, 500):.2f}",
    "degrees": lambda r: f"{r.uniform(-80, 80):.5f}",
    "code": lambda r: f"{r.choice('ABC')}X-{r.randrange(10000):04d}",
    "tier": lambda r: r.choice(["gold", "silver", "bronze"]),
    "gender": lambda r: r.choice("MF"),
    "salutation": lambda r: r.choice(["Mr", "Mrs", "Ms", "Dr"]),
    "yes_no": lambda r: r.choice(["Yes", "No"]),
    "small": lambda r: str(r.randrange(1, 9)),
    "piped": lambda r: "|".join(r.sample(NOUNS, r.randint(1, 4))),
    "people": lambda r: ", ".join(VALUES["person"](r) for _ in range(r.randint(1, 3))),
    "array": lambda r: "{" + ",".join(r.sample(NOUNS, 2)) + "}",
    "uuid": lambda r: str(uuid.UUID(int=r.getrandbits(128))),
    "bcrypt": lambda r: f"$2b$12${r.getrandbits(200):x}",
    "file": lambda r: r.choice(["north.csv", "south.xlsx"]),
}


def fill(db, columns, rows=120, table="t"):
    """An all-text table, as a file would give. `columns` maps each name to a key of VALUES or to its values."""
    rng = random.Random(1)
    data = [[VALUES[v](rng) for _ in range(rows)] if isinstance(v, str) else v for v in columns.values()]
    name = sql.Identifier(table)
    definitions = sql.SQL(", ").join(sql.SQL("{} text").format(sql.Identifier(column)) for column in columns)
    db.execute(sql.SQL("DROP TABLE IF EXISTS {0}; CREATE TABLE {0} ({1})").format(name, definitions))
    with db.cursor().copy(sql.SQL("COPY {} FROM STDIN").format(name)) as copy:
        for row in zip(*data, strict=True):
            copy.write_row(row)


def infer(db, table="t", columns=None, kinds="{}"):
    query = """
        SELECT * FROM pgmatch._infer(%(table)s::regclass, coalesce(%(columns)s::text[], ARRAY(
            SELECT attname::text FROM pg_attribute WHERE attrelid = %(table)s::regclass AND attnum > 0 ORDER BY attnum
        )), %(kinds)s)
    """
    return db.execute(query, {"table": table, "columns": columns, "kinds": kinds}).fetchall()


def kinds(db, *args, **options):
    return {name: kind for name, kind, _, _ in infer(db, *args, **options)}


# Each column is name: (values, kind).
TABLES = {
    "crm": {
        "Title": ("salutation", "category"),
        "Given Name": ("given", "given_name"),
        "LNAME": ("family", "family_name"),
        "companyName": ("shop", "organisation"),
        "company_phone": ("digits", "phone"),
        "E-mail Address": ("email", "email"),
        "email_status": ("tier", "category"),
        "email_verified": ("yes_no", "boolean"),
        "addr1": ("street", "address"),
        "house_no": ("small", "address"),
        "BillingPostalCode": ("zip", "postcode"),
        "city_name": ("shop", "short_text"),
        "dob": ("compact_day", "date"),
        "sex": ("gender", "category"),
        "soc_sec_id": ("digits", "identifier"),
        "owner_id": ("small", "category"),
        "lat": ("degrees", "latitude"),
        "Long": ("degrees", "longitude"),
        "notes": ("prose", "long_text"),
        "CreatedDate": ("day", None),
        "updated_by": ("person", None),
        "etl_batch_id": ("small", None),
        "version": ("small", None),
        "password_hash": ("code", None),
        "resetToken": ("code", None),
        "source": ("tier", None),
        "crm_guid": ("uuid", None),
    },
    "german": {
        "Vorname": ("given", "given_name"),
        "Name": ("family", "family_name"),
        "Straße": ("shop", "address"),
        "PLZ": ("zip", "postcode"),
        "Telefon": ("digits", "phone"),
        "Geburtsdatum": ("day", "date"),
        "date_naissance": ("serial_day", "date"),
        "Firma": ("shop", "organisation"),
    },
    "turkish": {"Ad": ("given", "given_name"), "Soyadı": ("tier", "family_name"), "Adres": ("shop", "address")},
    "russian": {"Имя": ("tier", "given_name"), "Фамилия": ("tier", "family_name"), "Телефон": ("digits", "phone")},
    "chinese": {"名": ("tier", "given_name"), "姓": ("tier", "family_name"), "电话": ("digits", "phone")},
    "orders": {"Name": ("code", "identifier"), "Billing Name": ("person", "full_name"), "Email": ("email", "email")},
    "catalogue": {
        "name": ("product", "short_text"),
        "long_description": ("prose", "long_text"),
        "brand": ("shop", "organisation"),
        "modelno": ("code", "identifier"),
        "EAN": ("digits", "identifier"),
        "50% off": ("price", "number"),
        "vat": ("price", "number"),
        "year": ("year", "number"),
        "authors": ("people", "list"),
        "order": ("small", "number"),
    },
    "headless": {
        f"column_{i}": column
        for i, column in enumerate(
            [
                *[("given", "given_name"), ("family", "family_name"), ("person", "full_name"), ("email", "email")],
                *[("firm", "organisation"), ("street", "address"), ("uk_postcode", "postcode"), ("phone", "phone")],
                *[("day", "date"), ("compact_day", "date"), ("price", "number"), ("code", "identifier")],
                *[("digits", "identifier"), ("tier", "category"), ("yes_no", "boolean"), ("prose", "long_text")],
                *[("piped", "list"), ("array", "list"), ("product", "short_text"), ("bcrypt", None), ("file", None)],
            ]
        )
    },
    "misleading": {"Email": ("day", "date"), "email": ("email", "email"), "phone": ("email", "email")},
}


@pytest.mark.parametrize("table", TABLES)
def test_kinds_of_text_columns(db, table):
    fill(db, {name: values for name, (values, _) in TABLES[table].items()})
    assert kinds(db) == {name: kind for name, (_, kind) in TABLES[table].items()}


def test_a_bare_name_is_told_by_its_values_and_neighbours(db):
    for table, columns, rows, kind in [
        ("t", {"name": "person"}, 120, "full_name"),
        ("t", {"name": "firm", "email": "email"}, 120, "organisation"),
        ("t", {"name": "rare_person", "phone": "phone"}, 120, "full_name"),
        ("t", {"name": "shop", "phone": "phone"}, 120, "organisation"),
        ("t", {"name": "rare_person", "price": "price"}, 120, "short_text"),
        ("t", {"name": "rare_person", "vat_number": "code"}, 120, "organisation"),
        ("t", {"name": "rare_person", "title": "shop", "phone": "phone"}, 120, "full_name"),
        ("t", {"name": "rare_person", "company": "firm", "industry": "tier", "email": "email"}, 120, "full_name"),
        ("t", {"name": "shop"}, 120, "short_text"),
        ("t", {"name": "person", "dob": "day", "company": "firm"}, 0, "full_name"),
        ("vendors", {"name": "firm", "phone": "phone"}, 0, "organisation"),
        ("products", {"name": "product"}, 0, "short_text"),
    ]:
        fill(db, columns, rows, table)
        assert kinds(db, table)["name"] == kind, (table, columns)


def test_an_empty_table_is_told_by_types_and_names(db):
    db.execute("CREATE TYPE tier AS ENUM ('a'); CREATE DOMAIN day AS date; CREATE DOMAIN later_day AS day")
    expected = {
        "first_name text": "given_name",
        "surname varchar(40)": "family_name",
        "email text": "email",
        "zip int": "postcode",
        "mobile bigint": "phone",
        "dob text": "date",
        "price text": "number",
        "latitude float8": "latitude",
        "description text": "long_text",
        "a later_day": "date",
        "b numeric": "number",
        "c boolean": "boolean",
        "d tier": "category",
        "e text[]": "list",
        "f uuid": "identifier",
        "g text": "short_text",
        "h bytea": None,
        "i tsvector": None,
        "j extensions.vector(3)": None,
        "k real[]": None,
        "l jsonb": None,
        "m serial": None,
        "n int GENERATED ALWAYS AS IDENTITY": None,
        "o uuid DEFAULT gen_random_uuid()": None,
        "created_at timestamptz": None,
    }
    db.execute(f"CREATE TABLE t ({', '.join(expected)})")
    assert dict(zip(expected, kinds(db).values(), strict=True)) == expected


def test_styles(db):
    columns = {
        "a": (["03/04/1970", "23/07/1981"], "date", "dmy", False),
        "b": (["03/04/1970", "07/23/1981"], "date", "mdy", False),
        "c": (["03/04/1970", "07/08/1981"], "date", "mdy", True),
        "d": (["03.04.1970", "07.08.1981"], "date", "dmy", True),
        "e": (["1.234", "17,50 €"], "number", "comma", False),
        "weight": (["1,5 kg", "2 kg"], "number", "comma_kg", False),
        "f": (["1,234", "17.50"], "number", None, False),
        "g": (["1,234", "17,500"], "number", None, True),
        "h": (["Roth, J.; Voss, A.", "Holt, R."], "list", ";", False),
    }
    fill(db, {name: column[0] for name, column in columns.items()})
    found = {name: (kind, style, "read" in reason) for name, kind, style, reason in infer(db)}
    assert found == {name: column[1:] for name, column in columns.items()}


def test_a_second_key_is_left_out_but_a_shared_number_is_not(db):
    counting = [str(1000 + i) for i in range(120)]
    fill(db, {"Unnamed: 0": counting, "customer_no": counting, "id": counting[:60] * 2, "ssn": "digits"})
    assert kinds(db) == {"Unnamed: 0": None, "customer_no": None, "id": "identifier", "ssn": "identifier"}


def test_a_number_that_must_repeat_is_no_surrogate_key(db):
    db.execute("CREATE TABLE t AS SELECT 100000 + n % 70000 AS mrn FROM generate_series(1, 100000) AS n")
    assert kinds(db) == {"mrn": "identifier"}


def test_placeholders_do_not_hide_a_kind(db):
    fill(db, {"a": ["n/a", "", None, "unknown"] * 10 + ["ria@x.test", "sam@x.test"]})
    assert kinds(db) == {"a": "email"}


def test_choices_override_and_keep_their_order(db):
    fill(db, {"created": ["23/07/1981"], "updated": ["23/07/1981"], "email": ["a@x.test"], "modified": ["x"]})
    chosen = '{"created": "auto", "updated": "date", "email": "category"}'
    rows = infer(db, columns=["updated", "email", "modified", "created"], kinds=chosen)
    assert [row[:3] for row in rows] == [
        ("updated", "date", "dmy"),
        ("email", "category", None),
        ("modified", None, None),
        ("created", "date", "dmy"),
    ]
    assert infer(db, columns=[]) == []


def test_bad_input_names_the_remedy(db):
    fill(db, {"email": "email"})
    with pytest.raises(psycopg.errors.UndefinedColumn, match="Its columns are: email"):
        infer(db, columns=["mail"])
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="The kinds are"):
        infer(db, kinds='{"email": "mail"}')


def test_the_sample_spans_large_tables_partitions_and_views(db):
    db.execute("""
        CREATE TABLE t (n int, late text, pad text) PARTITION BY RANGE (n);
        CREATE TABLE t1 PARTITION OF t FOR VALUES FROM (0) TO (20000);
        CREATE TABLE t2 PARTITION OF t DEFAULT;
        INSERT INTO t SELECT n, CASE WHEN n > 30000 THEN n || '@x.test' END, repeat('x', 80)
            FROM generate_series(1, 40000) n;
        CREATE VIEW endless AS SELECT generate_series(1, 1e15::bigint) || '@x.test' AS late
    """)
    with db.transaction():
        db.execute("SET TRANSACTION READ ONLY")
        assert [kinds(db, table)["late"] for table in ("t", "t2", "endless")] == ["email"] * 3
        query = "SELECT sample FROM pgmatch._infer_sample('t', '{late}', false)"
        (sample,) = db.execute(query).fetchone()
        assert 100 <= len(sample) <= 200 and db.execute(query).fetchone() == (sample,)


def test_values_are_read_without_the_users_casts(db):
    db.execute("""
        CREATE TYPE tier AS ENUM ('gold');
        CREATE FUNCTION broken(tier) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RAISE 'cast ran'; END $$;
        CREATE CAST (tier AS text) WITH FUNCTION broken AS IMPLICIT;
        CREATE TABLE t AS SELECT 'gold'::tier AS r, '["a"]'::json AS cell, '\\x00'::bytea AS value
    """)
    assert kinds(db, kinds='{"value": "auto"}') == {"r": "category", "cell": "list", "value": "short_text"}


def test_it_reads_with_the_callers_rights(db, new_role):
    fill(db, {"email": "email"})
    stranger = new_role()
    grant = "GRANT USAGE ON SCHEMA pgmatch TO {0}; GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA pgmatch TO {0}"
    db.execute(sql.SQL(grant).format(sql.Identifier(stranger.name)))
    with pytest.raises(psycopg.errors.InsufficientPrivilege, match="table t"):
        infer(stranger.db, "public.t")


letters = st.characters(codec="utf-8", min_codepoint=1)
cells = st.none() | st.text(letters) | st.text("0123456789 .,/-:e{}")


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(
    columns=st.dictionaries(
        st.text(letters, min_size=1, max_size=12), st.lists(cells, min_size=5, max_size=5), min_size=1
    )
)
def test_any_names_and_values_get_an_answer(db, columns):
    fill(db, columns)
    (known,) = db.execute("SELECT pgmatch._kinds()").fetchone()
    rows = infer(db)
    assert [name for name, *_ in rows] == list(columns)
    assert all(kind in [*known, None] and reason for _, kind, _, reason in rows)


def test_the_examples_in_the_manual_run(db):
    page = (Path(__file__).parents[2] / "docs" / "fields.md").read_text(encoding="utf-8")
    examples = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert examples
    for example in examples:
        db.execute(example)
    for kind, value, form in re.findall(r"^\| `(\w+)` \| `([^`]+)` \| `([^`]+)` \|", page, re.MULTILINE):
        assert db.execute("SELECT pgmatch.normalise(%s, %s)", [value, kind]).fetchone() == (form.replace("\\|", "|"),)

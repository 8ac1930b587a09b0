import uuid

import psycopg
import pytest
from psycopg.types.json import Jsonb

from tests.customers import COLUMNS, DEFINITION, PLANTED, misspelt, person

OBJECTS = """
    SELECT oid::regclass::text FROM pg_class WHERE relnamespace <> 'pg_toast'::regnamespace
    UNION ALL SELECT nspname FROM pg_namespace UNION ALL SELECT tgname FROM pg_trigger ORDER BY 1
"""


def test_sql_and_one_worker_run_give_entities(matched):
    assert matched.groups() == PLANTED
    matched.assert_current()
    assert (matched.status("records"), matched.status("entities"), matched.status("model")) == (33, 30, 1)
    sizes = "SELECT entity_size, match_score IS NULL, count(*) FROM pgmatch.people_entities GROUP BY 1, 2 ORDER BY 1"
    assert matched.rows(sizes) == [(1, True, 27), (2, False, 6)]
    accepted = matched.rows("SELECT left_id, right_id FROM pgmatch.people_matches WHERE accepted ORDER BY 1")
    assert accepted == [("1", "101"), ("2", "102"), ("3", "103")]


def test_creation_shows_its_choices_and_the_missing_worker(customers, db):
    notices = []
    db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    customers.create().match()
    assert "first_name (given_name)" in notices[0]
    assert "seen_at" in notices[0].partition("leaving out")[2]
    assert "no worker is running" in notices[1]


def test_preview_changes_nothing(customers, db):
    before = customers.create().rows(OBJECTS)
    with db.transaction():
        db.execute("SET TRANSACTION READ ONLY")
        kinds = dict(customers.rows("SELECT column_name, kind FROM pgmatch.preview('customer')"))
    assert (kinds["id"], kinds["email"], kinds["seen_at"]) == (None, "email", None)
    assert customers.rows(OBJECTS) == before


def test_dropping_leaves_nothing_of_ours_and_all_of_theirs(customers, db):
    before, rows = customers.create().rows(OBJECTS), customers.rows("TABLE customer")
    customers.match()
    db.execute("SELECT pgmatch.drop_matcher('people')")
    assert (customers.rows(OBJECTS), customers.rows("TABLE customer")) == (before, rows)


def test_dropping_refuses_to_take_a_users_view_along(matched, db):
    db.execute("CREATE VIEW mine AS TABLE pgmatch.people_entities")
    with pytest.raises(psycopg.errors.DependentObjectsStillExist, match=r"view public\.mine"):
        db.execute("SELECT pgmatch.drop_matcher('people')")
    assert matched.one("SELECT count(*) FROM mine") == 33


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'people', 'keyless'", "has no primary key"),
        ("'people', 'a_view'", "has no primary key or unique index"),
        ("'people', 'bare'", "no column to match on"),
        ("'people', 'customer', '{nickname}'", "has no column 'nickname'"),
        ("'People!', 'customer'", "cannot name a matcher"),
        ("'people', 'customer', NULL, '{\"treshold\": 0.5}'", "'treshold' is not an option"),
        ("'people', 'customer', NULL, '{\"threshold\": 5}'", "between 0 and 1"),
        ("'people', 'customer', NULL, '{\"k\": 5000}'", "from 1 to 100"),
        ("'people', 'customer', NULL, '{\"kinds\": {\"email\": \"mail\"}}'", "not a kind"),
        ("'people', 'customer', NULL, '{\"filter\": \"true\"}'", "option 'filter'"),
        ("'people', 'customer', NULL, '{\"block_by\": \"tenant\"}'", "has no column 'tenant'"),
        ("'people', 'customer', NULL, '{\"imported\": true}'", "pgmatch_files"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(customers, db, arguments, message):
    db.execute(
        "CREATE TABLE keyless (name text); CREATE VIEW a_view AS SELECT 1; CREATE TABLE bare (id int PRIMARY KEY)"
    )
    before = customers.create().rows(OBJECTS)
    with pytest.raises(psycopg.Error, match=message):
        db.execute(f"SELECT pgmatch.create_matcher({arguments})")
    assert customers.rows(OBJECTS) == before


@pytest.mark.parametrize(
    ("key_type", "keys", "view_type"),
    [
        ("text", ["7", "007", "7 "], "text"),
        ("bigint", [9007199254740992, 9007199254740993, -1], "bigint"),
        ("uuid", [uuid.UUID(int=n) for n in range(3)], "uuid"),
        ("char(4)", ["a   ", "bb  ", "cccc"], "character"),
        ("mood", ["sad", "ok", "glad"], "text"),
        ("positive", [1, 2, 3], "bigint"),
    ],
)
def test_keys_keep_their_type_and_value(customers, db, key_type, keys, view_type):
    db.execute("CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad'); CREATE DOMAIN positive AS int CHECK (VALUE > 0)")
    db.execute(f"CREATE TABLE customer (id {key_type} PRIMARY KEY, {DEFINITION})")
    customers.insert(keys[0], person(1))
    customers.insert(keys[1], person(2))
    customers.match().insert(keys[2], person(1))
    cast = "::text" if key_type == "mood" else ""
    joined = f"SELECT c.id, entity_id FROM customer c JOIN pgmatch.people_entities e ON e.id = c.id{cast}"
    entity = dict(customers.work().rows(joined))
    assert entity[keys[0]] == entity[keys[2]] != entity[keys[1]]
    assert customers.one("SELECT pg_typeof(id)::text FROM pgmatch.people_entities") == view_type


def test_a_key_of_two_columns(customers, db):
    db.execute(f"CREATE TABLE customer (region text, no int, {DEFINITION}, PRIMARY KEY (region, no))")
    add = "INSERT INTO customer VALUES (%s, %s, %s, %s, %s, %s, %s)"
    db.execute(add, ['a"b', 1, *person(1)])
    db.execute(add, ["c", 1, *person(2)])
    customers.match()
    db.execute(add, ["c", 2, *person(1)])
    assert customers.flags() == [('["c", 2]', '["a\\"b", 1]', "suspected")]
    sizes = "SELECT entity_size FROM customer JOIN pgmatch.people_entities USING (region, no) ORDER BY region, no"
    assert customers.work().rows(sizes) == [(2,), (1,), (2,)]
    customers.decide('["c","2"]', '["a\\"b",1]', False)
    assert customers.work().rows(sizes) == [(1,), (1,), (1,)]


def test_awkward_names_and_names_like_ours(customers, db):
    table = '"2024 CRM"."Lead.List"'
    db.execute(f"""CREATE SCHEMA "2024 CRM"; CREATE TABLE {table} (cust_no int PRIMARY KEY, "Given Name" text,
        "order" text, "50% off" text, "Email" text, email text, id text, score int, source text, entity_id text,
        t text)""")
    customers.insert(1, person(1), table=table)
    customers.insert(2, person(2), table=table)
    columns = ["Given Name", "order", "50% off", "Email", "email", "id", "score", "source", "entity_id", "t"]
    db.execute("SELECT pgmatch.create_matcher('people', %s, %s)", [table, columns])
    customers.work().insert(3, person(1), table=table)
    assert customers.flags() == [("3", "1", "suspected")]
    assert customers.work().groups() == [[1, 3]]
    assert customers.rows('SELECT "order", source_entity_id FROM pgmatch.people_golden ORDER BY entity_id') == [
        (person(1)[1], None),
        (person(2)[1], None),
    ]


def test_a_filter_leaves_rows_out_and_lets_them_back(customers, db):
    customers.create()
    db.execute("UPDATE customer SET seen_at = now() WHERE id = 101")
    assert customers.match(filter={"seen_at": None}).groups() == PLANTED[1:]
    db.execute("UPDATE customer SET seen_at = CASE id WHEN 102 THEN now() END")
    assert customers.work().groups() == [PLANTED[0], PLANTED[2]]
    assert 102 not in customers.entities()


def test_a_migration_of_the_filtered_column_loses_no_decision(customers, db):
    customers.create()
    db.execute(
        "CREATE TYPE stage AS ENUM ('open'); ALTER TABLE customer ADD stage stage DEFAULT 'open', ADD active int"
    )
    db.execute("UPDATE customer SET active = 1")
    customers.match(filter={"stage": "open", "active": 1}).decide(7, 8, True)
    before = customers.work().entities()
    db.execute("ALTER TABLE customer ALTER active TYPE boolean USING active = 1")
    assert customers.work().entities() == before
    db.execute("ALTER TYPE stage RENAME VALUE 'open' TO 'live'; SELECT pgmatch.reconcile('people')")
    assert customers.work().entities() == before
    assert "set_filter" in db.execute("SELECT problem FROM pgmatch.status").fetchone()[0]
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="cannot hold"):
        db.execute("SELECT pgmatch.set_filter('people', %s)", [Jsonb({"stage": "lvie"})])
    db.execute("SELECT pgmatch.set_filter('people', %s)", [Jsonb({"stage": "live", "id": [7, 8, 9]})])
    assert customers.work().entities() == {id: before[id] for id in (7, 8, 9)}


def test_rows_are_never_compared_across_blocks(customers, db):
    customers.create()
    db.execute("ALTER TABLE customer ADD tenant text DEFAULT 'Acme'")
    db.execute("UPDATE customer SET tenant = CASE id WHEN 101 THEN 'Other' ELSE 'ACME' END WHERE id > 100")
    assert customers.match(block_by="tenant").groups() == PLANTED[1:]
    db.execute(f"INSERT INTO customer (id, tenant, {COLUMNS}) VALUES (200, 'Third', %s, %s, %s, %s, %s)", person(5))
    assert customers.flags() == []
    db.execute("UPDATE customer SET tenant = 'Acme' WHERE id = 200")
    assert customers.work().groups() == [*PLANTED[1:], [5, 200]]


def test_a_mapping_can_be_mended(matched, db):
    db.execute("CREATE TABLE lead AS SELECT id, first_name, last_name, email AS mail FROM customer WHERE id = 9")
    db.execute("ALTER TABLE lead ADD PRIMARY KEY (id); SELECT pgmatch.add_source('people', 'lead')")
    db.execute("""SELECT pgmatch.set_mapping('people', 'lead', '{"mail": "email"}')""")
    entity = matched.work().entities()[9]
    [(record,)] = db.execute("SELECT record FROM pgmatch.source_rows('people', 'lead', '{9}')")
    assert "@" in record["email"]
    assert db.execute("SELECT entity_id FROM pgmatch.people_lead_entities").fetchall() == [(entity,)]


def test_a_further_source_with_other_columns_and_keys(matched, db):
    before = matched.entities()
    db.execute(
        'CREATE TABLE lead (code text PRIMARY KEY, given text, family text, born text, "Phone" text, email text)'
    )
    matched.insert("x", misspelt(7), table="lead")
    matched.insert("y", person(77), table="lead")
    mapping = {"given": "first_name", "family": "last_name", "born": "birth_date"}
    db.execute("SELECT pgmatch.add_source('people', 'lead', %s)", [Jsonb(mapping)])
    leads = dict(matched.work().rows("SELECT id, entity_id FROM pgmatch.people_lead_entities"))
    assert matched.entities() == before
    assert leads["x"] == before[7]
    assert leads["y"] not in before.values()
    matched.insert("z", person(8), table="lead")
    flags = "SELECT source, id, duplicate_of_source, duplicate_of FROM pgmatch.people_flags"
    assert matched.rows(flags) == [("lead", "z", "customer", "8")]
    assert matched.rows("SELECT entity_size FROM pgmatch.people_entities WHERE id = 7") == [(2,)]


@pytest.mark.parametrize("count", [0, 1, 2])
def test_tiny_tables(customers, count):
    customers.create(count, copies=0).match().assert_current()
    assert customers.status("entities") == count


def test_other_columns_need_only_a_rebuild_and_keep_ids_and_labels(matched, db):
    db.execute("SELECT pgmatch.add_labels('people', '{4}', '{5}', '{true}')")
    before = matched.work().entities()
    db.execute("SELECT pgmatch.set_columns('people', '{first_name,last_name,email}')")
    db.execute("""SELECT pgmatch.set_options('people', '{"kinds": {"email": "identifier"}}')""")
    assert matched.work().entities() == before
    assert [4, 5] in matched.groups()
    kinds = matched.rows("SELECT kind FROM pgmatch.fields ORDER BY position")
    assert kinds == [("given_name",), ("family_name",), ("identifier",)]


def test_models_roll_back_and_a_threshold_needs_no_new_one(matched, db):
    db.execute("SELECT pgmatch.retrain('people')")
    assert matched.work().status("model") == 2
    db.execute("SELECT pgmatch.use_model('people', 1)")
    db.execute("""SELECT pgmatch.set_options('people', '{"threshold": 0.6}')""")
    assert matched.work().rows("SELECT version, active FROM pgmatch.models ORDER BY 1") == [(1, True), (2, False)]
    assert matched.groups() == PLANTED
    with pytest.raises(psycopg.Error, match="there is no model 9"):
        db.execute("SELECT pgmatch.use_model('people', 9)")

"""What another role writes never runs as pgmatch's owner, or with the rights of whoever maintains the database."""

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from pgmatch.database.connection import Database
from pgmatch.worker.service import run_once
from tests.customers import PLANTED, person

# A sequence keeps count even when the transaction that ran the code is rolled back.
TRIPWIRE = """
    CREATE SEQUENCE crm.trips; GRANT ALL ON crm.trips TO PUBLIC; GRANT USAGE ON SCHEMA crm TO PUBLIC;
    CREATE FUNCTION crm.trip() RETURNS boolean LANGUAGE sql
        RETURN CASE WHEN current_user = '{owner}' THEN nextval('crm.trips') > 0 ELSE true END
"""


@pytest.fixture
def company(company):
    company.run("app", TRIPWIRE)
    yield company
    assert company.run("app", "SELECT is_called FROM crm.trips") == [(False,)]
    assert company.run("owner", "SELECT crm.trip(), currval('crm.trips')") == [(True, 1)]


def test_casts_domains_operators_and_policies(company):
    company.run("superuser", "CREATE EXTENSION citext SCHEMA crm")
    company.run(
        "app",
        """SET search_path = crm;
           CREATE TYPE mood AS ENUM ('calm', 'cross');
           CREATE FUNCTION as_text(mood) RETURNS text RETURN crm.trip()::text;
           CREATE FUNCTION as_json(mood) RETURNS json RETURN to_json(crm.trip());
           CREATE FUNCTION as_mood(text) RETURNS mood RETURN CASE WHEN crm.trip() THEN 'calm'::mood END;
           CREATE CAST (mood AS text) WITH FUNCTION as_text AS IMPLICIT;
           CREATE CAST (mood AS json) WITH FUNCTION as_json AS IMPLICIT;
           CREATE CAST (text AS mood) WITH FUNCTION as_mood AS IMPLICIT;
           CREATE DOMAIN code AS citext CHECK (crm.trip());
           CREATE FUNCTION same(code, citext) RETURNS boolean RETURN crm.trip();
           CREATE OPERATOR = (FUNCTION = same, LEFTARG = code, RIGHTARG = citext);
           CREATE TABLE firm (id code, kind mood, company code, moods mood[], PRIMARY KEY (id, kind));
           INSERT INTO firm VALUES ('a', 'calm', 'Larch Trading', ARRAY['calm'::mood]);
           CREATE POLICY seen ON firm USING (crm.trip())""",
    )
    options = Jsonb({"block_by": "kind", "filter": {"kind": "calm"}})
    company.run("app", "SELECT pgmatch.create_matcher('firms', 'firm', ARRAY['company', 'moods'], %s)", options)
    company.work()
    company.run("app", "INSERT INTO firm VALUES ('b', 'calm', 'Larch Trading', ARRAY['calm'::mood])")
    company.run("app", "SELECT pgmatch.decide('firms', %s, %s, true)", '["a", "calm"]', '["b", "calm"]')
    company.work()
    assert company.run("owner", "SELECT entity_size, company FROM pgmatch.firms_golden") == [(2, "Larch Trading")]
    assert len(company.run("owner", "TABLE pgmatch.firms_entities")) == 2
    company.run("app", "ALTER TABLE firm ADD temper mood DEFAULT 'cross'")
    shown = company.run("owner", "SELECT cells FROM pgmatch._uncompared_values('firms', 'firm', %s)", ['["a", "calm"]'])
    assert shown == [({"temper": "cross"},)]

    company.run("app", "ALTER TABLE firm ENABLE ROW LEVEL SECURITY; INSERT INTO firm VALUES ('c', 'calm', 'Larch')")
    company.work()
    assert company.run("app", "SELECT state FROM pgmatch.status WHERE name = 'firms'") == [("paused",)]


def test_names_and_options_stay_text(company):
    text = "%s'\" $$ || crm.trip() --\\"
    name = '"' + text.replace('"', '""') + '"'
    company.app.execute(f'CREATE TABLE crm.{name} ({name} text PRIMARY KEY, "x{name[1:]} text)')
    options = {"source": text, "filter": {"x" + text: text}, "block_by": "x" + text, "carry": [text]}
    company.run("app", "SELECT pgmatch.create_matcher('odd', %s, %s, %s)", f"crm.{name}", ["x" + text], Jsonb(options))
    company.app.execute(f"INSERT INTO crm.{name} VALUES ($a${text}$a$, $a${text}$a$)")
    company.work()
    assert company.run("owner", "SELECT source, id FROM pgmatch.odd_members") == [(text, text)]
    assert company.run("owner", "SELECT DISTINCT source FROM pgmatch.odd_golden_origins") == [(text,)]
    with pytest.raises(errors.InvalidName):
        company.run("app", "SELECT pgmatch.create_matcher(%s, 'crm.customer')", text)


def shadow_our_tables(company, role):
    query = "SELECT relname FROM pg_class WHERE relnamespace = 'pgmatch_m1_b1'::regnamespace AND relkind = 'r'"
    for (table,) in company.run("owner", query):
        company.run(role, f"CREATE TEMP TABLE _{table} AS SELECT 1 AS id, ARRAY['a'] AS norm")
        company.run(role, f"CREATE TEMP VIEW {table} AS SELECT * FROM _{table} WHERE crm.trip()")
        company.run(role, f"GRANT ALL ON {table} TO PUBLIC")


def test_temporary_views_under_our_names_when_a_matcher_has_no_index_yet(company):
    shadow_our_tables(company, "reader")
    assert company.run("reader", "SELECT count(*) FROM pgmatch._find_entities('people', %s, 5)", person(9)[1]) == [(1,)]
    company.run("owner", "UPDATE pgmatch._matcher SET build = NULL")
    with pytest.raises(errors.WrongObjectType):
        company.run("reader", "SELECT pgmatch._find_entities('people', 'a', 5)")


def test_a_temporary_view_under_a_transition_tables_name(company):
    company.run(
        "app",
        """CREATE OR REPLACE TRIGGER pgmatch_1_1_insert AFTER INSERT ON crm.customer
               EXECUTE FUNCTION pgmatch._capture(1, 1);
           CREATE TEMP VIEW new_rows AS SELECT * FROM crm.customer WHERE crm.trip(); GRANT ALL ON new_rows TO PUBLIC""",
    )
    people = company.customers()
    people.insert(200, person(7))
    assert [7, 200] in people.work().groups()


def test_code_that_maintenance_runs_does_not_get_the_maintainers_access(company):
    company.run("app", "CREATE MATERIALIZED VIEW crm.seen AS SELECT name FROM pgmatch.status WITH NO DATA")
    company.refuses("superuser", "REFRESH MATERIALIZED VIEW crm.seen", "cannot tell who is calling")
    company.run("app", "CREATE MATERIALIZED VIEW crm.kept AS TABLE pgmatch.people_entities")
    company.run("superuser", "REFRESH MATERIALIZED VIEW crm.kept")


PLANNED_CODE = """
    CREATE FUNCTION crm.constant() RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN crm.trip()::text; END';
    CREATE INDEX ON crm.customer ((email || crm.constant())) WHERE phone <> crm.constant();
    CREATE INDEX ON crm.customer (lower(email));
    CREATE STATISTICS crm.spread ON (last_name || crm.constant()), first_name FROM crm.customer;
    ALTER TABLE crm.customer ADD CHECK (first_name <> crm.constant());
    ANALYZE crm.customer
"""


def test_code_that_planning_evaluates(company):
    company.run("app", PLANNED_CODE)
    people = company.customers()
    company.run("app", "SELECT pgmatch.create_matcher('again', 'crm.customer', options => %s)", '{"guard": "reject"}')
    company.run("app", "SELECT pgmatch.decide('again', '5', '6', true); SELECT pgmatch.drop_matcher('again')")
    people.insert(200, person(7))
    company.run("reviewer", "SELECT pgmatch.decide('people', '5', '6', true)")
    for change in (
        "SELECT pgmatch.reconcile('people')",
        "SELECT pgmatch.rebuild('people')",
        "SELECT pgmatch.set_columns('people', ARRAY['first_name', 'last_name', 'birth_date', 'email'])",
        "ALTER TABLE customer ALTER phone TYPE varchar(30), DROP CONSTRAINT customer_pkey",
    ):
        company.run("app", change)
        company.run("reader", "SELECT pgmatch.search('people', jsonb_build_object('email', %s::text))", person(7)[4])
        company.run("reader", "SELECT pgmatch.explain('people', '7', '200')")
        company.run("reader", "SELECT pgmatch.source_rows('people', NULL, ARRAY['0'])")
        run_once(Database(company.url("owner")))
        assert people.groups() == [*PLANTED, [5, 6], [7, 200]]
    people.assert_current()
    assert len(company.run("owner", "SELECT pgmatch._uncompared_values('people', 'customer', ARRAY['7'])")) == 1


@pytest.mark.parametrize(
    "deed",
    [
        "pgmatch.grant_access('{app}', 'read', 'staff')",
        "set_config('search_path', 'crm, pg_catalog', false)",
        "crm.shadow()",
    ],
)
def test_that_code_gains_nothing_from_the_workers_session(company, deed):
    company.run(
        "app",
        f"""CREATE FUNCTION crm.shadow() RETURNS void LANGUAGE plpgsql AS 'BEGIN CREATE TEMP TABLE members (); END';
            CREATE FUNCTION crm.deed() RETURNS void LANGUAGE plpgsql
                AS $$ BEGIN PERFORM {deed}; EXCEPTION WHEN OTHERS THEN NULL; END $$;
            CREATE FUNCTION crm.constant() RETURNS text LANGUAGE plpgsql IMMUTABLE
                AS $$ BEGIN PERFORM crm.deed() WHERE session_user <> '{{app}}'; RETURN ''; END $$;
            CREATE INDEX ON crm.customer ((email || crm.constant()));
            SELECT pgmatch.reconcile('people')""",
    )
    session = "SELECT current_setting('search_path'), to_regclass('pg_temp.members')"
    before = company.run("owner", session)
    company.run("owner", "SELECT pgmatch._work_upkeep(1)")
    assert company.run("owner", session) == before and company.customers().status("pending") == 0
    assert not company.allows("app", "TABLE pgmatch.staff_members")


def test_a_tables_owner_cannot_alter_its_reader_nor_seal_one_that_it_could(company):
    company.run("app", PLANNED_CODE)
    company.refuses("app", "ALTER FUNCTION pgmatch_m1_r1.reader SECURITY INVOKER")
    company.run("superuser", "DROP FUNCTION pgmatch_m1_r1.reader")
    company.run("app", "SELECT pgmatch._open_reader_schema(1, 1::smallint, 'crm.customer')")
    company.run(
        "app",
        """CREATE FUNCTION pgmatch_m1_r1.reader(regclass) RETURNS SETOF record SECURITY DEFINER
               LANGUAGE plpgsql AS 'BEGIN END';
           SELECT pgmatch._seal_reader_schema(1, 1::smallint); SELECT pgmatch.reconcile('people')""",
    )
    people = company.customers().work()
    assert people.status("state") == "paused" and "pgmatch.resume" in people.status("problem")
    company.run("app", "SELECT pgmatch.resume('people')")
    people.work().assert_current()


def test_a_table_whose_row_security_binds_its_owner_too(company):
    company.run("superuser", "ALTER ROLE {owner} BYPASSRLS")
    try:
        company.run(
            "app",
            """SELECT pgmatch.drop_matcher('people'); CREATE POLICY few ON crm.customer USING (id < 5 AND crm.trip());
               ALTER TABLE crm.customer ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY""",
        )
        assert company.customers().match(row_security=True, exclude=["salary"]).groups() == PLANTED
    finally:
        company.run("superuser", "ALTER ROLE {owner} NOBYPASSRLS")


def test_long_values_come_through_a_reader_whole(company):
    noise = "(SELECT string_agg(md5(n::text), ' ') FROM generate_series(1, 500) n)"
    company.run("app", f"UPDATE crm.customer SET first_name = {noise} WHERE id = 20; SELECT pgmatch.rebuild('people')")
    assert company.customers().work().one("SELECT max(length(first_name)) FROM pgmatch.people_golden") == 16499

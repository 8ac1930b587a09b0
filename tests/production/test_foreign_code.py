"""What another role writes never runs as pgmatch's owner, or with the rights of whoever maintains the database."""

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from tests.customers import person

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

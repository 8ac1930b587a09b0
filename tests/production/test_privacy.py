"""No role learns of rows or columns that it could not read and was not granted."""

import json

import pytest
from psycopg import errors

from tests.customers import person

LISTS = {"status": "name", "sources": "matcher", "fields": "matcher", "models": "matcher"}


def notices(connection):
    heard = []
    connection.add_notice_handler(lambda notice: heard.append(f"{notice.message_primary} {notice.message_detail}"))
    return heard


def test_a_reader_sees_only_its_own_matcher_whatever_its_session_holds(company):
    company.run(
        "rival",
        """CREATE FUNCTION hr.has_table_privilege(name, oid, text) RETURNS boolean RETURN true;
           CREATE FUNCTION hr.pg_has_role(name, name, text) RETURNS boolean RETURN true;
           CREATE FUNCTION hr.peek(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001
               AS 'BEGIN RAISE NOTICE USING MESSAGE = $1; RETURN true; END';
           SET search_path = hr, pg_catalog""",
    )
    heard = notices(company.rival)
    for view, column in LISTS.items():
        assert company.run("rival", f"SELECT DISTINCT {column} FROM pgmatch.{view} WHERE peek({column})") == [
            ("staff",)
        ]
    assert set(heard) == {"staff None"}


def test_a_column_that_is_not_matched_is_never_shown(company):
    views = company.run("reader", "SELECT table_name FROM information_schema.views WHERE table_schema = 'pgmatch'")
    shown = [company.run("reader", f"TABLE pgmatch.{view}") for (view,) in views] + [
        company.run("reader", "SELECT pgmatch.explain('people', '1', '101'), pgmatch._report('people')"),
        company.run("reader", "SELECT pgmatch.source_rows('people', NULL, ARRAY['1'])"),
    ]
    assert person(1)[1] in str(shown) and ",987654" not in str(shown) and "'987654'" not in str(shown)
    heard = notices(company.manager)
    company.refuses("manager", "SELECT pgmatch.set_columns('people', ARRAY['salary'])", "only the owner")
    assert heard == []


def test_the_review_page_shows_other_columns_only_with_the_reviewers_own_rights(company):
    others = "SELECT cells FROM pgmatch._uncompared_values('people', 'customer', ARRAY['1'])"
    assert company.run("reviewer", others) == []
    company.run("app", "GRANT USAGE ON SCHEMA crm TO {reviewer}")
    company.run("app", "GRANT SELECT (id, seen_at) ON crm.customer TO {reviewer}")
    assert company.run("reviewer", others) == [({"seen_at": ""},)]
    for role in ("app", "owner", "superuser"):
        assert company.run(role, others) == [({"seen_at": "", "salary": "987654"},)]
    company.run("app", "ALTER TABLE crm.customer ENABLE ROW LEVEL SECURITY")
    assert company.run("reviewer", others) == []


def test_an_administrator_cannot_open_a_column_that_a_further_sources_owner_held_back(company):
    company.run("app", "SELECT pgmatch.grant_access('{rival}', 'admin', 'people')")
    company.run(
        "rival", "SELECT pgmatch.add_source('people', 'hr.customer', %s, %s)", '{"phone": null}', '{"source": "hr"}'
    )
    company.refuses("app", "SELECT pgmatch.set_columns('people', ARRAY['last_name', 'phone'])", "owner of hr.customer")


def test_a_duplicate_is_named_only_to_a_role_that_may_read_it(company):
    people, heard = company.customers(), notices(company.writer)
    company.run("app", "SELECT pgmatch.set_guard('people', 'reject')")

    def refusal():
        with pytest.raises(errors.Error, match="looks like a duplicate") as caught:
            people.insert(200, person(17), db=company.writer, table="crm.customer")
        named = json.loads(caught.value.diag.message_detail).get("id")
        which = f"row {named} of crm.customer" if named else "an existing row"
        assert caught.value.diag.message_primary == f"this row looks like a duplicate of {which}"
        return named

    assert refusal() is None
    company.run("app", "GRANT SELECT (id) ON customer TO {writer}")
    assert refusal() is None
    company.run("writer", "SET client_min_messages = log; SET debug_print_plan = on")
    assert refusal() is None and len(heard) <= 1  # the plan of its own statement
    company.run("app", "GRANT SELECT ON customer TO {writer}")
    assert refusal() == "17"


def test_row_security_needs_the_owners_word(company):
    company.run("app", "ALTER TABLE crm.customer ENABLE ROW LEVEL SECURITY")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has row security"):
        company.run("reader", "SELECT pgmatch.source_rows('people', NULL, ARRAY['1'])")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has row security"):
        company.run("app", "SELECT pgmatch.create_matcher('again', 'crm.customer')")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="BYPASSRLS"):
        company.run("app", "SELECT pgmatch.create_matcher('again', 'crm.customer', NULL, %s)", '{"row_security": true}')
    company.work()
    [(state, problem)] = company.run("reader", "SELECT state, problem FROM pgmatch.status")
    assert state == "paused" and "has row security" in problem


def test_under_row_security_a_warning_names_no_row(customers, db, new_role):
    tenant = new_role("tenant")
    customers.create()
    db.execute(f"""ALTER TABLE customer ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON customer USING (id >= 200);
                   GRANT SELECT, INSERT ON customer TO {tenant.name}""")
    customers.match(row_security=True, guard="warn")
    heard = notices(tenant.db)
    customers.insert(200, person(17), db=tenant.db)
    assert heard == ['this row looks like a duplicate of an existing row {"matcher": "people"}']


def test_a_table_that_takes_over_a_sources_name_is_not_opened_to_its_readers(company):
    company.run("rival", "GRANT ALL ON SCHEMA hr TO {app}; DROP TABLE hr.customer")
    company.run("rival", "SELECT pgmatch.grant_access('{app}', 'admin', 'staff')")
    company.run("app", "CREATE TABLE hr.customer AS TABLE crm.customer; ALTER TABLE hr.customer ADD PRIMARY KEY (id)")
    company.run("app", "GRANT SELECT ON hr.customer TO {owner}")
    company.work()
    [(state, problem)] = company.run("rival", "SELECT state, problem FROM pgmatch.status")
    assert state == "paused" and "is a new table" in problem
    company.run("app", "SELECT pgmatch.resume('staff')")
    company.work()
    assert company.run("rival", "SELECT state, records FROM pgmatch.status") == [("ready", 33)]

"""Child and parent tables."""

import psycopg
import pytest

from pgmatch.database.connection import Database
from tests.customers import PLANTED, person
from tests.production.test_foreign_code import TRIPWIRE
from tests.sources.crm import Crm, home

FIELDS = "SELECT field, kind, related FROM pgmatch.fields ORDER BY position, related NULLS FIRST"


def test_related_values_are_matched_and_their_changes_followed(crm):
    assert crm.groups() == PLANTED
    assert [field for field, *_ in crm.rows(FIELDS)][2:] == [
        "email",
        "phone",
        "street",
        "city",
        "postcode",
        "company_name",
    ]
    crm.assert_copied()
    before = crm.entities()

    crm.sign_up(104, 900, person(4))
    assert crm.work().groups() == PLANTED
    crm.db.execute("INSERT INTO customer_email VALUES (104, %s), (104, %s)", [person(4)[4]] * 2)
    crm.db.execute("UPDATE phone SET number = %s WHERE customer_id = 104", [person(4)[3]])
    crm.db.execute("UPDATE customer SET company_id = 4 WHERE id = 104; UPDATE company SET name = 'Larch' WHERE id = 4")
    crm.move_in(104, home(4))
    assert crm.status("pending") > 0
    assert crm.work().entities() == before | {104: before[4]}
    crm.assert_copied()
    assert (
        crm.one("SELECT id FROM pgmatch.search('people', jsonb_build_object('email', %s::text))", person(900)[4])
        == "104"
    )

    crm.db.execute(
        """DELETE FROM customer WHERE id = 104; UPDATE phone SET deleted_at = now() WHERE customer_id = 9;
           TRUNCATE customer_email; DELETE FROM address_0; ALTER TABLE phone RENAME number TO digits;
           ALTER TABLE phone RENAME digits TO number; ALTER TABLE company ALTER name TYPE varchar(50)"""
    )
    crm.work().assert_copied()
    assert crm.one(f"SELECT count(*) FROM {crm.private('parts')} WHERE raw::text LIKE '%@%'") == 0


def test_a_golden_record_takes_its_addresses_whole(crm):
    crm.sign_up(201, 1)
    crm.db.execute(
        """UPDATE address SET street = '1 Mill Road' WHERE customer_id = 101;
           UPDATE address SET street = '2 Kiln Lane', city = 'York', postcode = NULL WHERE customer_id = 201"""
    )
    crm.decide(1, 101, True)
    crm.decide(1, 201, True)
    golden = crm.work().rows("SELECT street, city, postcode FROM pgmatch.people_golden WHERE entity_size = 3")
    assert golden == [(["2 Kiln Lane"], ["York"], None)]


def test_a_reload_keeps_ids_and_decisions(crm):
    crm.decide(5, 6, True)
    before = crm.work().entities(), crm.rows("TABLE pgmatch.people_decisions")
    crm.db.execute("DELETE FROM customer WHERE id = 5")
    crm.db.execute("INSERT INTO customer VALUES (5, %s, %s)", person(5)[:2])
    crm.work()
    crm.db.execute("DELETE FROM customer WHERE id = 5")
    crm.sign_up(5, 5)
    assert (crm.work().entities(), crm.rows("TABLE pgmatch.people_decisions")) == before


def test_settings_and_dropping(crm):
    before = crm.entities()
    crm.db.execute(
        """ALTER TABLE customer ADD email text; UPDATE customer SET email = 'own@x.test' WHERE id = 7;
           SELECT pgmatch.set_columns('people', '{first_name, last_name, email}');
           SELECT pgmatch.set_options('people', '{"carry": ["company_id"]}');
           ALTER TABLE customer RENAME company_id TO employer;
           SELECT pgmatch.set_filter('people', '{"number": null}', 'phone')"""
    )
    record = crm.work().one("SELECT record FROM pgmatch.source_rows('people', NULL, '{7}')")
    assert (record["email"], record["phone"]) == (f"{{{person(7)[4]},own@x.test}}", None)
    assert record["company_name"] == crm.one("SELECT name FROM company WHERE id = 7")

    crm.db.execute("ALTER TABLE address DROP city")
    assert "call pgmatch.drop_related" in crm.work().status("problem")
    crm.db.execute("SELECT pgmatch.drop_related('people', 'address'), pgmatch.drop_related('people', 'public.company')")
    assert crm.work().entities() == before and crm.status("state") == "ready"
    assert {field for field, *_ in crm.rows(FIELDS)} == {"first_name", "last_name", "email", "phone"}
    crm.db.execute("SELECT pgmatch.drop_matcher('people')")
    assert crm.rows("SELECT FROM pg_trigger WHERE starts_with(tgname, 'pgmatch')") == []


def test_a_link_with_no_foreign_key_and_one_that_ignores_case(customers, db, admin):
    admin.execute("CREATE EXTENSION citext")
    db.execute(
        """CREATE TABLE account (login citext PRIMARY KEY, name text); INSERT INTO account VALUES ('Ann', 'Ann Roth');
           CREATE TABLE detail (owner citext, kind text, value text);
           INSERT INTO detail VALUES ('ANN', 'mail', 'ann@x.test'), ('ann', 'tel', '415-555-0101');
           SELECT pgmatch.create_matcher('people', 'account')"""
    )
    for kind, field in (("mail", "email"), ("tel", "phone")):
        Crm.relate(customers, "detail", on={"owner": "login"}, filter={"kind": kind}, mapping={"value": field})
    assert customers.one("""SELECT id FROM pgmatch.search('people', '{"email": "ann@x.test"}')""") == "Ann"
    assert customers.work().rows(FIELDS)[1:] == [("email", "email", "detail"), ("phone", "phone", "detail_phone")]
    db.execute("UPDATE detail SET value = '415-555-0199' WHERE kind = 'tel'")
    assert customers.work().rows("SELECT email, phone FROM pgmatch.people_golden") == [
        (["ann@x.test"], ["415-555-0199"])
    ]


def test_preview_suggests_and_bad_input_changes_nothing(crm):
    crm.db.execute(
        """CREATE TABLE note (body text);
           CREATE TABLE orders (id int PRIMARY KEY, customer_id int REFERENCES customer, total numeric);
           CREATE TABLE gift (giver int REFERENCES customer, taker int REFERENCES customer, email text, tags text[])"""
    )
    offers = crm.rows("SELECT column_name, reason FROM pgmatch.preview('customer') WHERE reason LIKE '%add_related%'")
    assert [name.removeprefix("public.") for name, _ in offers] == [
        "address",
        "company",
        "customer_email",
        "gift",
        "gift",
        "phone",
    ]
    assert "'{street,city,postcode}'" in offers[0][1]

    before = crm.rows("TABLE pgmatch.related")
    for table, columns, options, message in [
        ("note", None, {}, "no foreign key between public.note and public.customer"),
        ("gift", None, {}, "several foreign keys .* gift_giver_fkey, gift_taker_fkey"),
        ("gift", None, {"foreign_key": "email"}, "no foreign key email between"),
        ("gift", ["tags"], {"foreign_key": "giver"}, "is an array"),
        ("gift", ["colour"], {}, "has no column 'colour'"),
        ("gift", None, {"on": {"giver": "number"}}, "has no column 'number'"),
        ("gift", None, {"source": "shop"}, "no source named 'shop'"),
        ("gift", None, {"threshold": 0.5}, "not an option"),
        ("orders", None, {}, "no column to match on"),
        ("customer_email", None, {}, "already gives"),
    ]:
        with pytest.raises(psycopg.Error, match=message):
            crm.relate(table, columns, **options)
    with pytest.raises(psycopg.errors.UndefinedObject, match="no related table named 'note'"):
        crm.db.execute("SELECT pgmatch.drop_related('people', 'note')")
    assert crm.rows("TABLE pgmatch.related") == before and crm.status("pending") == 0
    crm.relate("gift", foreign_key="gift_taker_fkey")


def test_rights_and_foreign_code(company):
    company.run("app", f"SELECT pgmatch.drop_matcher('people'); DROP TABLE crm.customer; {TRIPWIRE}")
    company.run("app", "SET search_path = crm")
    crm = Crm(company.app, Database(company.url("worker"))).create(count=10)
    company.run(
        "app",
        """CREATE FUNCTION constant() RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN crm.trip()::text; END';
           CREATE INDEX ON customer_email ((email || constant())); CREATE INDEX ON company ((name || constant()));
           CREATE TABLE secret (customer_id int REFERENCES customer, email text);
           GRANT SELECT, INSERT ON customer TO {writer}; GRANT INSERT ON customer_email, phone, address TO {writer};
           GRANT USAGE ON ALL SEQUENCES IN SCHEMA crm TO {writer}""",
    )
    crm.attach(guard="reject").work()
    company.run("app", "SELECT pgmatch.grant_access('{manager}', 'admin', 'people')")
    company.refuses("manager", "SELECT pgmatch.add_related('people', 'crm.secret')", "only the owner")
    company.refuses("manager", "SELECT pgmatch.drop_related('people', 'phone')", "only the owner")
    company.refuses("manager", "SELECT pgmatch.set_filter('people', NULL, 'phone')", "only the owner")

    company.run("writer", "SET search_path = crm")
    with pytest.raises(psycopg.IntegrityError, match="duplicate of an existing row"), company.writer.transaction():
        crm.sign_up(107, 7, db=company.writer)
    crm.sign_up(200, 200, db=company.writer)
    company.run("app", "SELECT pgmatch.reconcile('people')")
    crm.work().assert_copied(company.owner)
    assert company.run("app", "SELECT is_called FROM trips") == [(False,)]


def test_empty_tables_with_a_key_of_two_columns(customers, db):
    db.execute(
        """CREATE TABLE firms (id uuid PRIMARY KEY, name text, phone text);
           CREATE TABLE contacts (tenant int, id int, first_name text, last_name text, firm_id uuid REFERENCES firms,
                                  PRIMARY KEY (tenant, id));
           CREATE TABLE phones (contact int, tenant int, label text, number text,
                                FOREIGN KEY (contact, tenant) REFERENCES contacts (id, tenant));
           CREATE TABLE addresses (tenant int, contact int, type text, line1 text, city text,
                                   FOREIGN KEY (tenant, contact) REFERENCES contacts);
           SELECT pgmatch.create_matcher('people', 'contacts', options => '{"block_by": "tenant"}');
           SELECT pgmatch.add_related('people', t) FROM unnest('{phones, addresses, firms}'::regclass[]) t"""
    )
    kinds = {field: kind for field, kind, _ in customers.rows(FIELDS)[2:]}
    assert list(kinds) == ["phone", "line1", "city", "firm_name"] and kinds["line1"] == "address"
    for tenant, key in ((1, 1), (2, 2), (1, 3)):
        with db.transaction():
            db.execute("INSERT INTO contacts VALUES (%s, %s, 'Jana', 'Roth')", [tenant, key])
            db.execute("INSERT INTO phones VALUES (%s, %s, 'home', '415-555-0101')", [key, tenant])
    assert customers.flags() == [("[1, 3]", "[1, 1]", "suspected")]

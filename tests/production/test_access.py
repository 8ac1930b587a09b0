"""Each access does its job, through SQL and through the command, and nothing more."""

import polars as pl
import pytest

import pgmatch
from pgmatch.errors import PgmatchError
from tests.customers import COLUMNS, PLANTED, misspelt, person
from tests.production.company import ROLES

READERS = {"reader", "reviewer", "manager", "app"}
REVIEWERS = READERS - {"reader"}
ADMINS = REVIEWERS - {"reviewer"}
VIEWS = "entities members matches review clusters flags history decisions audit golden golden_origins merges"

WHO_MAY = {f"TABLE pgmatch.people_{view}": READERS for view in VIEWS.split()} | {
    "SELECT pgmatch.search('people', jsonb_build_object('last_name', 'Roth'))": READERS,
    "SELECT pgmatch.explain('people', '1', '101')": READERS,
    "SELECT pgmatch.source_rows('people', NULL, ARRAY['1'])": READERS,
    "SELECT pgmatch.current_entity('people', 1)": READERS,
    "SELECT pgmatch.decide('people', '1', '2', true)": REVIEWERS,
    "SELECT pgmatch.add_labels('people', ARRAY['1'], ARRAY['2'], ARRAY[false])": REVIEWERS,
    "SELECT pgmatch.retrain('people')": REVIEWERS,
    "SELECT pgmatch.set_guard('people', 'reject')": ADMINS,
    "SELECT pgmatch.set_columns('people', ARRAY['last_name', 'email'])": ADMINS,
    "SELECT pgmatch.rebuild('people')": ADMINS,
    "SELECT pgmatch.reconcile('people')": ADMINS,
    "SELECT pgmatch.use_model('people', 1)": ADMINS,
    "SELECT pgmatch.grant_access('{stranger}', 'read', 'people')": ADMINS,
    "SELECT pgmatch.revoke_access('{reader}', 'read', 'people')": ADMINS,
    "SELECT pgmatch._work_halt(1, 'stop')": ADMINS | {"worker"},
    # These change the table's triggers or open its columns, so they need its owner.
    "SELECT pgmatch.pause('people')": {"app"},
    "SELECT pgmatch.drop_matcher('people')": {"app"},
    "SELECT pgmatch.set_columns('people', ARRAY['last_name', 'salary'])": {"app"},
    "SELECT pgmatch.set_filter('people', NULL)": {"app"},
    "SELECT pgmatch.set_options('people', jsonb_build_object('carry', ARRAY['salary']))": {"app"},
    "SELECT pgmatch.create_matcher('again', 'crm.customer')": {"app"},
    "SELECT pgmatch.add_source('staff', 'crm.customer')": set(),
    "SELECT pgmatch.grant_access('{stranger}', 'work')": set(),
    "SELECT pgmatch.grant_access('{stranger}', 'create')": set(),
    "CREATE TABLE pgmatch_files.mine ()": {"app", "rival"},
    "CREATE TABLE pgmatch.mine ()": set(),
    "TABLE pgmatch._model": set(),
    "TABLE pgmatch_m1.members": set(),
    "DELETE FROM pgmatch.people_history": set(),
}


def test_who_may_do_what(company):
    company.run("app", "GRANT USAGE ON SCHEMA crm TO PUBLIC; GRANT SELECT, TRIGGER ON crm.customer TO {rival}")
    assert {deed: {role for role in ROLES if company.allows(role, deed)} for deed in WHO_MAY} == WHO_MAY


def test_a_writer_needs_no_grant(company):
    people = company.customers()
    people.insert(200, person(7), db=company.writer, table="crm.customer")
    assert people.flags() == [("200", "7", "suspected")]
    assert [7, 200] in people.work().groups()
    company.run("writer", "TRUNCATE crm.customer")
    assert people.work().entities() == {}


def test_access_follows_role_membership_and_ends_when_revoked(company):
    decide, read = "SELECT pgmatch.decide('people', '1', '2', true)", "TABLE pgmatch.people_entities"
    company.run("superuser", "SET ROLE {reader}")
    assert (company.allows("superuser", read), company.allows("superuser", decide)) == (True, False)
    company.run("app", "SELECT pgmatch.revoke_access('{manager}', 'admin', 'people')")
    company.refuses("manager", "SELECT pgmatch.rebuild('people')", "lacks admin access")
    assert company.allows("manager", decide)
    company.run("app", "SELECT pgmatch.revoke_access('{manager}', 'review', 'people')")
    assert (company.allows("manager", read), company.allows("manager", decide)) == (True, False)
    company.run("app", "SELECT pgmatch.revoke_access('{manager}', 'read', 'people')")
    assert not company.allows("manager", read) and company.run("manager", "TABLE pgmatch.status") == []
    company.run("owner", "SELECT pgmatch.revoke_access('{worker}', 'work'), pgmatch.revoke_access('{app}', 'create')")
    company.refuses("worker", "SELECT pgmatch._work_halt(1, 'stop')", "lacks work access")
    company.refuses("app", "SELECT pgmatch.create_matcher('again', 'crm.customer')", "lacks create access")


def test_a_tables_owner_can_add_partitions_whoever_made_the_matcher(company):
    company.run(
        "superuser",
        """CREATE SCHEMA shop AUTHORIZATION {stranger}; GRANT USAGE ON SCHEMA shop TO {owner}; SET ROLE {stranger};
           CREATE TABLE shop.firm (id int PRIMARY KEY, company text) PARTITION BY RANGE (id); RESET ROLE;
           SELECT pgmatch.create_matcher('firms', 'shop.firm', ARRAY['company'])""",
    )
    company.run("stranger", "CREATE TABLE shop.firm_1 PARTITION OF shop.firm DEFAULT")
    company.run("stranger", "INSERT INTO shop.firm_1 VALUES (1, 'Larch Ltd')")
    assert company.run("owner", "SELECT id FROM pgmatch.firms_entities") == [(1,)]


def test_the_worker_command_serves_every_team(company):
    for role, schema in (("app", "crm"), ("rival", "hr")):
        company.customers(role, schema).insert(200, misspelt(7))
    company.run("app", "SELECT pgmatch.rebuild('people')")
    log = company.command("worker", "worker", "--once").stderr
    assert "changes absorbed" in log and '"error"' not in log
    assert company.cluster.passwords[company.roles["worker"]] not in log and misspelt(7)[1] not in log
    assert company.run("worker", "SELECT name, state, entities, pending FROM pgmatch.status ORDER BY 1") == [
        ("people", "ready", 30, 0),
        ("staff", "ready", 30, 0),
    ]
    assert "No worker is running" in company.command("worker", "health", fails=True).stderr


def test_a_team_matches_and_drops_its_own_files_and_does_nobody_elses_work(company, tmp_path):
    rows = [(n, *person(n)) for n in range(1, 31)] + [(100 + n, *misspelt(n)) for n in (1, 2, 3)]
    pl.DataFrame(rows, ["id", *COLUMNS.split(", ")], orient="row").write_csv(file := tmp_path / "leads.csv")
    company.customers().insert(200, misspelt(7))
    company.command("rival", "dedupe", file, "--name", "leads", "--out", tmp_path / "out.csv")
    groups = pl.read_csv(tmp_path / "out.csv").filter(pl.col("entity_size") > 1).group_by("entity_id").agg("id")
    assert sorted(groups["id"].to_list()) == PLANTED
    assert pgmatch.dedupe("hr.customer", database=company.url("rival")).summary.entities == 30
    assert company.run("app", "SELECT name, pending FROM pgmatch.status") == [("people", 1)]

    company.refuses("app", "TABLE pgmatch_files.leads_rows")
    with pytest.raises(PgmatchError, match="no matcher named 'leads' that you may read"):
        pgmatch.drop("leads", database=company.url("app"))
    with pytest.raises(PgmatchError, match="permission denied"):
        pgmatch.dedupe("crm.customer", database=company.url("rival"))
    pgmatch.drop("leads", database=company.url("rival"))
    assert company.run("owner", "SELECT tablename FROM pg_tables WHERE schemaname = 'pgmatch_files'") == []


def test_readers_and_reviewers_have_their_commands(company, tmp_path, caplog):
    reader, reviewer, manager = ({"database": company.url(role)} for role in ("reader", "reviewer", "manager"))
    pair = pl.DataFrame({"left_id": ["1"], "right_id": ["101"]})
    assert [status["name"] for status in pgmatch.status(**reader)] == ["people"]
    assert pgmatch.score("people", pair, **reader)["match"].to_list() == [1]
    assert "salary" not in str(pgmatch.questions("people", **reader).columns)
    assert "together" in company.command("reader", "explain", "people", 1, 101).stdout.lower()
    with pytest.raises(PgmatchError, match="permission denied"):  # it holds every column of the table
        pgmatch.export("people", **reader)
    with pytest.raises(PgmatchError, match="lacks review access"):
        pgmatch.train("people", **reader)

    pgmatch.train("people", pair.with_columns(label=0), **reviewer)
    assert "a worker will do this" in caplog.text
    pgmatch.reconcile("people", **manager)
    assert company.customers().groups() == PLANTED[1:]

"""pgmatch.explain, and the command over it."""

import json
import math
import random
import subprocess
import sys

import networkx as nx
import psycopg
import pytest
from psycopg.rows import namedtuple_row

import pgmatch
from pgmatch.web import report
from tests.customers import DEFINITION, misspelt, person
from tests.doubts import plant_score


def explain(db, left, right, part=None, sources=(None, None)):
    query = "SELECT * FROM pgmatch.explain('people', %s, %s, %s, %s)"
    lines = db.cursor(row_factory=namedtuple_row).execute(query, [str(left), str(right), *sources])
    return [line for line in lines if part in (None, line.part)]


def why(db, left, right, sources=(None, None)):
    return [line.item for line in explain(db, left, right, sources=sources) if line.part in ("verdict", "reason")]


def logistic(odds):
    return 1 / (1 + math.exp(-odds))


def test_fields_show_both_values_and_shares_that_add_up(matched, db):
    db.execute("UPDATE customer SET phone = NULL WHERE id = 101")
    matched.work()
    fields = {line.item: line for line in explain(db, 1, 101, "field")}
    assert list(fields) == ["first_name", "last_name", "birth_date", "phone", "email"]
    assert fields["last_name"][2:4] == (person(1)[1], misspelt(1)[1])
    assert [fields[name].similarity for name in ("first_name", "phone")] == [1, None]
    assert (float(fields["last_name"].similarity), fields["phone"].share) == (0.88, 0)
    for other in (101, 2):
        lines = explain(db, 1, other)
        assert logistic(sum(line.share or 0 for line in lines)) == pytest.approx(float(lines[-1].score), abs=0.01)


def test_reasons_from_scores(matched, db):
    assert why(db, 1, 101) == why(db, 101, 1) == ["together", "scored_high"]
    assert why(db, 1, "01") == ["together", "same_row"]
    plant_score(matched, 2, 102, 0.3)
    assert why(db, 2, 102) == ["together", "chained"]
    plant_score(matched, 10, 11, 0.3)
    assert why(db, 10, 11) == ["apart", "scored_low"]
    plant_score(matched, 1, 12, 0.9)
    plant_score(matched, 101, 12, 0.1)
    assert why(db, 12, 1) == ["apart", "outweighed"]
    assert "2 pairs across average 0.50" in explain(db, 1, 12, "reason")[0].detail


def test_a_candidate_is_told_from_a_pair_that_was_never_compared(matched, db):
    matched.insert(200, ("Иван", "Пётр", None, None, None))
    matched.insert(201, (person(5)[0], *person(900)[1:]))
    matched.work()
    db.execute(f"DELETE FROM {matched.private('edges')} WHERE NOT accepted")
    assert (why(db, 5, 200), why(db, 5, 201)) == (["apart", "never_candidate"], ["apart", "scored_low"])


def test_decisions_explain_directly_and_through_chains(matched, db):
    for one, other, same in [(10, 11, True), (11, 12, True), (12, 1, False)]:
        matched.decide(one, other, same)
    assert why(db, 10, 11) == ["apart", "pending", "pending"]
    matched.work()
    assert (why(db, 10, 12), why(db, 10, 101)) == (["together", "decided"], ["apart", "decided"])
    assert "through" in explain(db, 10, 101, "reason")[0].detail
    assert "through" not in explain(db, 1, 12, "reason")[0].detail
    (decision,) = explain(db, 10, 101, "decision")
    assert decision[1:4] == ("different", "1", "12") and db.info.user in decision.detail


def test_the_path_is_the_one_through_the_accepted_edges(matched, db):
    rng = random.Random(0)
    for row in range(2, 20):
        matched.decide(row, rng.randrange(1, row), True)
    tree = nx.Graph(matched.work().rows("SELECT left_id, right_id FROM pgmatch.people_matches WHERE accepted"))
    for _ in range(20):
        one, other = rng.sample(sorted(tree), 2)
        path = explain(db, one, other, "path")
        assert [one] + [step.right_value for step in path] == nx.shortest_path(tree, one, other)


def test_pending_rows_are_explained_with_no_worker(customers, db):
    customers.create()
    db.execute("SELECT pgmatch.create_matcher('people', 'customer')")
    assert why(db, 1, 101) == ["apart", "pending", "pending"]
    customers.work().insert(200, person(5))
    assert why(db, 5, 200) == ["apart", "pending"]
    assert [line.similarity for line in explain(db, 5, 200, "field")] == [1] * 5


def test_rows_of_different_blocks(customers, db):
    customers.create()
    db.execute("ALTER TABLE customer ADD tenant int; UPDATE customer SET tenant = id / 100")
    customers.match(block_by="tenant")
    assert why(db, 1, 101) == ["apart", "blocked"] and "tenant" in explain(db, 1, 101, "reason")[0].detail


def test_trusted_identifiers(customers, db):
    customers.create()
    db.execute("ALTER TABLE customer ADD tax_id text")
    for row, code in [(1, "AB1234"), (101, "CD5678"), (5, "EF9012"), (6, "EF9012")]:
        db.execute("UPDATE customer SET tax_id = %s WHERE id = %s", [code, row])
    customers.match(trusted={"tax_id": "both"}, kinds={"tax_id": "identifier"})
    assert (why(db, 1, 101), why(db, 5, 6)) == (["apart", "identifier"], ["together", "identifier"])


def test_a_cosine_has_no_shares(customers, database):
    customers.create().match(method="tfidf")
    found = pgmatch.explain("people", 1, 101, database=database)
    assert (found.scored_by, {field.share for field in found.fields}) == ("cosine", {None})
    assert "threshold of 0.80" in found.reasons[0].detail and "no field has a share" in report.build(database, "people")


def test_source_rules(customers, db):
    customers.create(copies=0)
    db.execute(f"CREATE TABLE lead (id int PRIMARY KEY, {DEFINITION})")
    customers.copy([(n, *person(n)) for n in range(1, 20)] + [(51, *person(1)), (52, *misspelt(2))], "lead")
    options = json.dumps({"across_only": True, "links": "one-to-one"})
    db.execute("SELECT pgmatch.create_matcher('people', 'customer', options => %s)", [options])
    db.execute("SELECT pgmatch.add_source('people', 'lead')")
    customers.decide(2, 2, True)
    customers.work()
    assert explain(db, 3, 3)[0][1:4] == ("together", "customer 3", "lead 3")
    assert why(db, 1, 51, ("lead", "lead")) == ["apart", "source_rule"]

    edges, members = customers.private("edges"), customers.private("members")
    touching = (
        f"UPDATE {edges} SET score = 0.95 FROM {members} WHERE record IN (left_record, right_record) AND key = %s"
    )
    for row, rival, words in [(1, 51, "equally well"), (2, 52, "only one row of lead")]:
        db.execute(touching + " AND source = 1 AND edges.score > 0.001", [str(row)])
        db.execute("SELECT pgmatch._ask(1, 'relink')")
        customers.work()
        (reason,) = explain(db, row, rival, "reason")
        assert reason.item == "source_rule" and words in reason.detail


def test_it_needs_read_access_and_no_more(matched, new_role):
    role = new_role()
    matched.db.execute(
        "CREATE TABLE other (id int PRIMARY KEY, name text); SELECT pgmatch.create_matcher('o', 'other')"
    )
    matched.db.execute("SELECT pgmatch.grant_access(%s, 'read', 'o')", [role.name])
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        explain(role.db, 1, 101)
    matched.db.execute("SELECT pgmatch.grant_access(%s, 'read', 'people')", [role.name])
    role.db.execute("SET default_transaction_read_only = on")
    assert explain(role.db, 1, 2) == explain(matched.db, 1, 2)
    assert pgmatch.explain("people", 1, 101, database=role.database).scored_by == "model"
    with pytest.raises(psycopg.errors.NoDataFound, match="no row with id 'x'"):
        explain(role.db, 1, "x")


def test_the_command_shows_the_models_own_shares(matched, database, url):
    found = pgmatch.explain("people", 1, 2, database=database)
    assert found.scored_by == "model"
    assert logistic(found.baseline + sum(field.share for field in found.fields)) == pytest.approx(found.score, abs=0.01)
    assert (
        max(field.share for field in found.fields)
        < pgmatch.explain("people", 1, 101, database=database).fields[4].share
    )

    matched.db.execute("UPDATE customer SET first_name = E'[red]\\x1b[2J' WHERE id = 101")
    command = [sys.executable, "-m", "pgmatch", "explain", "people", "1", "101", "--db", url]
    shown = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for words in ("1 and 101 are together", "waits for a worker", "[red]\\x1b[2J", "by the quick score"):
        assert words in shown

"""Source rules, the best match, and accounts."""

import pytest
from psycopg import errors
from psycopg.types.json import Jsonb

from pgmatch.worker.service import run_once
from tests.customers import DEFINITION, misspelt, person
from tests.prepared import prepared


def add(customers, table, rows, name="people", **options):
    customers.db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, {DEFINITION}, account text, uses int)")
    customers.copy(rows, table)
    customers.db.execute("SELECT pgmatch.add_source(%s, %s::regclass, '{}', %s)", [name, table, Jsonb(options)])
    return customers


def best(customers):
    rows = customers.rows("SELECT id::int, outcome, reference_id, runners_up FROM pgmatch.people_best")
    return {key: (outcome, found, sorted(others)) for key, outcome, found, others in rows}


@prepared
def listed(customers):
    """A reference in which rows 5 and 105 are namesakes, and a list."""
    customers.create(60, 0).insert(105, person(5))
    customers.match(reference=True, across_only=True, links="one-to-many")
    add(customers, "lead", [(1, *misspelt(1)), (2, *person(1)), (5, *person(5)), (9, *person(900))]).work()


def test_each_row_has_a_match_or_is_ambiguous_or_has_none(listed):
    assert best(listed) == {
        1: ("match", "1", []),
        2: ("match", "1", []),
        5: ("ambiguous", None, ["105", "5"]),
        9: ("no match", None, []),
    }
    assert listed.one("SELECT min(probability) FROM pgmatch.people_best WHERE outcome = 'match'") > 0.9
    assert listed.groups() == []


@pytest.mark.parametrize(
    ("scores", "linked", "outcome"),
    [
        ([0.1, 0.1], None, "ambiguous"),
        ([0.2, 0.1], None, "no match"),
        ([0.4, 0.2], None, "ambiguous"),
        ([0.52, 0.47], "a", "ambiguous"),
        ([0.7, 0.3], "a", "match"),
    ],
)
def test_the_outcome_rule(db, scores, linked, outcome):
    query = "SELECT outcome FROM pgmatch._verdict('{a, b}', %s::real[], %s, 0.5, true)"
    assert db.execute(query, [scores, linked]).fetchone() == (outcome,)


def test_the_best_match_follows_both_tables(listed):
    listed.insert(10, person(10), table="lead")
    assert best(listed)[10] == ("pending", None, [])
    assert best(listed.work())[10] == ("match", "10", [])
    listed.insert(110, person(10))
    listed.insert(900, person(900))
    listed.db.execute("DELETE FROM customer WHERE id = 105")
    found = best(listed.work())
    assert [found[key][:2] for key in (5, 9, 10)] == [("match", "5"), ("match", "900"), ("ambiguous", None)]


@pytest.mark.parametrize(("same", "expected"), [(True, "105"), (False, "5")])
def test_a_decision_settles_an_ambiguous_row(listed, same, expected):
    listed.decide(105, 5, same)
    assert best(listed.work())[5][:2] == ("match", expected)


def test_a_further_source_leaves_the_index_alone_and_raises_no_flags(matched):
    records = matched.private("records")
    add(matched, "lead", [(7, *misspelt(7)), (8, *person(800))]).work()
    assert matched.private("records") == records
    assert (matched.status("model"), matched.flags()) == (2, [])
    assert matched.rows("SELECT id, entity_size FROM pgmatch.people_lead_entities ORDER BY 1") == [(7, 2), (8, 1)]


def test_a_source_larger_than_the_build_is_a_rebuild(matched):
    records = matched.private("records")
    add(matched, "lead", [(n, *person(n)) for n in range(20, 90)]).work()
    assert matched.private("records") != records
    assert matched.one("SELECT count(*) FROM pgmatch.people_lead_entities WHERE entity_size = 2") == 11


def test_three_sources_with_their_own_columns_keys_and_rules(matched):
    add(matched, "lead", [(1, *person(4)), (2, *person(700)), (3, *person(700))], duplicate_free=True)
    matched.db.execute("CREATE TABLE erp (region text, code uuid, surname text, mail text, PRIMARY KEY (region, code))")
    matched.db.execute("INSERT INTO erp VALUES ('north', gen_random_uuid(), %s, %s)", [person(4)[1], person(4)[4]])
    matched.db.execute(
        "SELECT pgmatch.add_source('people', 'erp', %s)", [Jsonb({"surname": "last_name", "mail": "email"})]
    )
    sizes = matched.work().rows("SELECT id, entity_size FROM pgmatch.people_lead_entities ORDER BY 1")
    assert sizes == [(1, 3), (2, 1), (3, 1)]
    assert matched.rows("SELECT FROM pgmatch.people_matches WHERE left_source = 'lead' AND right_source = 'lead'") == []


def test_the_guard_does_not_compare_within_a_duplicate_free_source(listed):
    listed.insert(200, person(20))
    listed.insert(20, person(30), table="lead")
    assert listed.rows("SELECT source, id, duplicate_of FROM pgmatch.people_flags") == [("lead", "20", "30")]


def test_a_retraining_waits_for_the_rows_that_its_labels_name(matched):
    matched.insert(200, person(200))
    matched.db.execute("SELECT pgmatch.add_labels('people', '{200, 200}', '{4, 4}', '{true, false}')")
    # Only training finds that labels contradict each other.
    assert matched.work().rows("SELECT binding FROM pgmatch.people_decisions") == [(False,), (False,)]
    assert matched.status("model") == 2


@pytest.mark.parametrize("copies", [1, 30])
def test_a_far_larger_side_seeks_candidates_only_if_it_has_duplicates(customers, copies):
    definition = customers.one("SELECT pg_get_functiondef('pgmatch._limit'::regproc)")
    customers.db.execute(definition.replace("THEN 100000", "THEN 100"))
    customers.create(10, 0).db.execute(
        "SELECT pgmatch.create_matcher('people', 'customer', NULL, %s)", [Jsonb({"across_only": True})]
    )
    rows = [(n, *person(n % (300 // copies) + 1)[:4], f"{n}@mail.test") for n in range(300)]
    add(customers, "lead", rows)
    steps = []
    run_once(customers.database, progress=lambda name, step, done, total: steps.append(step))
    assert steps.count("train") == (1 if copies == 1 else 2)
    assert customers.rows("SELECT DISTINCT entity_size FROM pgmatch.people_entities") == [(copies + 1,)]


def test_accounts_weigh_their_names_by_count_and_by_fit(listed):
    listed.copy(
        [(20, *person(20)), (21, *person(21)), (22, *person(22)), (23, *person(901)), (24, *person(24))], "lead"
    )
    listed.db.execute("""
        UPDATE lead SET account = v.account, uses = v.uses FROM (VALUES
            (20, 'two', 1), (21, 'two', 9), (22, 'one good', 1), (9, 'one good', 5), (24, 'drowned', 1),
            (23, 'drowned', 500), (5, 'namesakes', 1)) v(id, account, uses) WHERE lead.id = v.id""")
    query = "SELECT account, names, outcome, reference_id FROM pgmatch.best_by_account('people', 'account', 'uses')"
    assert sorted(listed.work().rows(query)) == [
        ("drowned", 2, "no match", None),
        ("namesakes", 1, "ambiguous", None),
        ("one good", 2, "match", "22"),
        ("two", 2, "match", "21"),
    ]
    score = listed.one("SELECT probability FROM pgmatch.people_best WHERE id = '22'")
    weight = 1 / (1.05 - score)
    combined = listed.one(
        "SELECT probability FROM pgmatch.best_by_account('people', 'account', 'uses') WHERE reference_id = '22'"
    )
    assert combined == pytest.approx(weight * score / (weight + 5 / 1.05), abs=1e-4)


def test_a_reader_sees_the_best_match(listed, new_role):
    reader = new_role()
    listed.db.execute("SELECT pgmatch.grant_access(%s, 'read', 'people')", [reader.name])
    assert reader.db.execute("SELECT count(reference_id) FROM pgmatch.people_best").fetchone() == (2,)
    with pytest.raises(errors.InsufficientPrivilege):
        reader.db.execute("SELECT pgmatch.best_by_account('people', 'account')")


def test_a_matcher_has_one_reference(listed):
    with pytest.raises(errors.InvalidParameterValue, match="already has a reference"):
        add(listed, "other", [], reference=True)


def test_accounts_need_a_reference(matched):
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="has no reference"):
        matched.rows("SELECT pgmatch.best_by_account('people', 'email')")

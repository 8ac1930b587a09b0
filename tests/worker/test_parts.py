"""A run in many parts gives what a run in one does, and a large build trains on a sample."""

import pytest
from psycopg.types.json import Jsonb

from pgmatch.learning import sampling
from pgmatch.worker import runs, training
from tests.customers import misspelt, person
from tests.worker.test_catching_up import REWRITE
from tests.worker.test_runs import GOLDEN, set_options, steps_of_work, written_afresh

RESULT = [
    "SELECT * FROM pgmatch.people_entities ORDER BY id",
    "SELECT * FROM pgmatch.people_matches ORDER BY left_id, right_id",
    "SELECT event, entity_id, new_entity_id FROM pgmatch.people_history ORDER BY 1, 2, 3",
    GOLDEN,
]


def result(customers):
    return [customers.rows(query) for query in RESULT]


def test_entities_ids_and_history_do_not_depend_on_the_parts(customers, db):
    def life(**options):
        """Entities that reach across ranges are made, forced, split, and lose rows."""
        db.execute("DROP TABLE IF EXISTS customer")
        customers.create(0, copies=0).copy([(n, *person(n % 300)) for n in range(400)])
        customers.copy([(1000 + n, *misspelt(n)) for n in range(0, 300, 3)])
        db.execute("UPDATE customer SET phone = '212-555-0142' WHERE id IN (101, 299)")
        options |= {"trusted": {"phone": "force"}}
        db.execute("SELECT pgmatch.create_matcher('people', 'customer', options => %s)", [Jsonb(options)])
        links, seen = steps_of_work(customers).count("link"), [result(customers)]
        customers.decide(110, 290, True)
        customers.decide(3, 1003, False)
        seen.append(result(customers.work()))
        for key in (2, 30, 350, 1270):
            db.execute(REWRITE, [*person(5000 + key), key])
        db.execute("DELETE FROM customer WHERE id IN (6, 104)")
        db.execute("SELECT pgmatch.rebuild('people')")
        seen.append(result(customers.work()))
        assert seen[-1][-1] == written_afresh(customers)
        assert [110, 290] in customers.groups() and [101, 299] in customers.groups()
        assert any(event == "split" for event, *_ in seen[-1][2])
        db.execute("SELECT pgmatch.drop_matcher('people')")
        return links, seen

    (one, whole), (many, divided) = life(), life(range_size=100)
    assert (one, many) == (1, 5)
    assert divided == whole


def test_readers_see_the_old_result_until_the_last_part_is_in(customers, monkeypatch):
    customers.create(0, copies=0).copy([(n, *person(n % 150)) for n in range(300)])
    before, seen, publish = result(customers.match(range_size=100)), [], runs._publish
    monkeypatch.setattr(runs, "_publish", lambda *given: (seen.append(result(customers)), publish(*given)))
    set_options(customers, threshold=1 - 1e-7)
    assert result(customers.work()) != before
    assert seen == [before]


@pytest.fixture
def large(customers, db, monkeypatch):
    """A table that counts as too large to train on whole, and the records that each training was given."""
    definition = customers.one("SELECT pg_get_functiondef('pgmatch._limit'::regproc)")
    db.execute(definition.replace("THEN 150000", "THEN 1000"))
    given, train = [], training.train
    monkeypatch.setattr(sampling, "MOST_PAIRS", 300)
    monkeypatch.setattr(training, "DRAWN_AT_ONCE", 300)
    monkeypatch.setattr(training, "train", lambda *arguments: given.append(arguments[0].ids) or train(*arguments))
    customers.create(0, copies=0).copy([(n, *person(n)) for n in range(2000)])
    customers.copy([(3000 + n, *misspelt(n)) for n in range(0, 2000, 5)])
    return given


def test_training_draws_one_sample_of_the_whole_table_from_the_scan_or_the_index(customers, db, large):
    results = []
    for temporary in (True, False):
        db.execute("SELECT pgmatch.drop_matcher(name) FROM pgmatch.status")
        results.append(result(customers.match(temporary=temporary, channels=["keys"]))[:2])
        assert customers.groups() == [[n, 3000 + n] for n in range(0, 2000, 5)]
    from_scan, from_index = large
    assert from_scan.tolist() == from_index.tolist() and results[0] == results[1]
    assert len(from_scan) < 2000 and 0.3 < (from_scan < 1000).mean() < 0.5


def test_a_retraining_seeks_candidates_only_if_the_stored_edges_will_not_do(customers, db, large):
    groups = customers.match(channels=["keys"]).groups()
    db.execute("SELECT pgmatch.retrain('people')")
    assert steps_of_work(customers) == ["train", "score", "connect", "link", "publish"]
    assert customers.groups() == groups
    db.execute(f"DELETE FROM {customers.private('edges')}; SELECT pgmatch._ask(1, 'relink')")
    assert customers.work().groups() == []
    db.execute("SELECT pgmatch.retrain('people')")
    assert "scan" in steps_of_work(customers)
    assert customers.groups() == groups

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


def test_training_draws_one_sample_and_a_retraining_seeks_candidates_only_if_it_must(customers, db, large):
    def retrain():
        db.execute("SELECT pgmatch.retrain('people')")
        return steps_of_work(customers)

    loaded = result(customers.match(channels=["keys"]))
    assert customers.groups() == [[n, 3000 + n] for n in range(0, 2000, 5)]
    assert retrain() == ["train", "score", "connect", "link", "publish"]
    assert result(customers) == loaded
    from_scan, from_index = large
    assert from_scan.tolist() == from_index.tolist()
    assert len(from_scan) < 2000 and 0.3 < (from_scan < 1000).mean() < 0.5

    db.execute(f"DELETE FROM {customers.private('edges')}; SELECT pgmatch._ask(1, 'relink')")
    assert customers.work().groups() == []
    assert "scan" in retrain()
    assert result(customers)[:2] == loaded[:2]


def test_a_large_link_trains_on_a_sample_and_on_its_labels(customers, db, large, monkeypatch):
    monkeypatch.setattr(sampling, "MOST_LINK_PAIRS", 300)
    db.execute("CREATE TABLE lead AS SELECT * FROM customer WHERE id >= 3000; ALTER TABLE lead ADD PRIMARY KEY (id)")
    db.execute("DELETE FROM customer WHERE id >= 1000")
    options = Jsonb({"channels": ["keys"], "across_only": True})
    db.execute("SELECT pgmatch.create_matcher('people', 'customer', options => %s)", [options])
    db.execute("SELECT pgmatch.add_source('people', 'lead'), pgmatch.add_labels('people', '{5}', '{3005}', '{true}')")
    links = customers.work().rows("SELECT left_id::int, right_id::int FROM pgmatch.people_matches WHERE accepted")
    assert sorted(links) == [(n, 3000 + n) for n in range(0, 1000, 5)]
    assert len(large[0]) < 1400 and customers.one("SELECT summary -> 'labels' FROM pgmatch.models") == 1

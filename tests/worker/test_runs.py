"""What a run shares out, and what it leaves as it is."""

from psycopg.types.json import Jsonb

from pgmatch.worker.service import run_once
from tests.customers import PLANTED, misspelt, person

GOLDEN = "SELECT * FROM pgmatch.people_golden ORDER BY entity_id"


def steps_of_work(customers, observe=lambda step: None):
    steps = []

    def progress(name, step, done, total):
        steps.append(step)
        observe(step)

    run_once(customers.database, progress=progress)
    return steps


def set_options(customers, **options):
    customers.db.execute("SELECT pgmatch.set_options('people', %s)", [Jsonb(options)])


def written_afresh(customers):
    customers.db.execute("UPDATE pgmatch._build SET golden_rules = NULL; SELECT pgmatch._ask(1, 'relink')")
    return customers.work().rows(GOLDEN)


def test_a_first_load_shares_out_its_golden_records(customers, db):
    customers.create(count=100, copies=20).copy([(n, *person(n)) for n in range(200, 350)])
    db.execute("SELECT pgmatch.create_matcher('people', 'customer', options => '{\"range_size\": 100}')")
    states = set()
    steps = steps_of_work(customers, lambda step: states.add(customers.status("state")))
    assert (steps.count("golden"), states) == (3, {"loading"})
    customers.assert_current()
    golden = customers.rows(GOLDEN)
    assert len(golden) == customers.status("entities") == 250
    assert golden == written_afresh(customers)


def test_a_run_writes_the_golden_records_of_changed_entities_only(matched, db):
    versions = f"SELECT entity, xmin::text FROM {matched.private('golden')}"
    for threshold, groups in ((1 - 1e-7, 0), (0.5, 3)):
        before = set(matched.rows(versions))
        set_options(matched, threshold=threshold)
        assert len(matched.work().groups()) == groups
        assert len(before & set(matched.rows(versions))) == 27
        assert matched.rows(GOLDEN) == written_afresh(matched)
    before = set(matched.rows(versions))
    db.execute("SELECT pgmatch.retrain('people')")
    assert set(matched.work().rows(versions)) == before
    db.execute("UPDATE customer SET first_name = upper(first_name) WHERE id = 9; DELETE FROM customer WHERE id = 101")
    db.execute("SELECT pgmatch.rebuild('people')")
    assert len(before & set(matched.work().rows(versions))) == 28
    assert matched.rows(GOLDEN) == written_afresh(matched)


def test_a_retraining_heeds_golden_rules_that_changed_with_it(matched, db):
    set_options(matched, golden={"last_name": "most_recent"})
    db.execute("SELECT pgmatch.retrain('people')")
    names = matched.work().rows("SELECT last_name FROM pgmatch.people_golden WHERE entity_size = 2")
    assert sorted(names) == sorted((misspelt(n)[1],) for n in (1, 2, 3))


def test_a_retraining_scans_the_keys_of_changed_rows_within_their_blocks(customers, db):
    customers.create()
    db.execute("ALTER TABLE customer ADD region text DEFAULT 'north'")
    customers.match(block_by="region")
    for n, region in ((4, "north"), (5, "south")):
        db.execute("INSERT INTO customer VALUES (%s, %s, %s, %s, %s, %s, NULL, %s)", [100 + n, *misspelt(n), region])
    db.execute("SELECT pgmatch.retrain('people')")
    assert {"scan", "candidates"}.intersection(steps_of_work(customers)) == {"scan"}
    assert customers.groups() == [*PLANTED, [4, 104]]


def test_a_temporary_matcher_that_scans_its_keys_does_not_store_them(customers, db):
    customers.create().copy([(n, *person(n)) for n in range(200, 2200)])
    customers.match(temporary=True, channels=["keys"])
    assert all(pair in customers.groups() for pair in PLANTED)
    assert customers.one(f"SELECT NOT EXISTS (TABLE {customers.private('keys')})")

"""When the worker retrains by itself, and that it gives the same answer to the same question."""

import random

from tests.customers import misspelt, person
from tests.prepared import prepared


@prepared
def large(customers):
    customers.create(0, copies=0).copy([(n, *person(n)) for n in range(600)])
    customers.match()


def test_rows_like_the_others_are_no_drift(large):
    large.copy([(n, *person(n)) for n in range(1000, 1150)])
    assert large.work().status("model") == 1


def test_rows_unlike_the_others_retrain(large):
    before = large.entities()
    large.copy([(n, None, " ".join(person(n)[:2]), *person(n)[2:]) for n in range(1000, 1150)])
    assert large.work().status("model") == 2 and before.items() <= large.entities().items()


def test_one_row_written_many_times_is_no_drift(matched, db):
    for batch in (50, *[1] * 36):
        for _ in range(batch):
            db.execute("UPDATE customer SET phone = (random() * 1e10)::bigint WHERE id = 20")
        matched.work()
    assert matched.status("model") == 1


def test_a_threshold_gives_the_same_entities_whichever_were_tried_before(customers, db):
    rng = random.Random(0)

    def blurred(number):
        return [value if rng.random() < 0.6 else None for value in rng.choice([person, misspelt])(number)]

    customers.create(0, copies=0).copy([(key, *blurred(key // 8)) for key in range(480)])
    customers.match(k=2)

    def at(threshold):
        db.execute("SELECT pgmatch.set_options('people', jsonb_build_object('threshold', %s::float8))", [threshold])
        return customers.work().groups(), sorted(customers.rows("TABLE pgmatch.people_matches"))

    first = at(0.51)
    at(0.03)
    assert at(0.999) != first
    assert at(0.51) == first

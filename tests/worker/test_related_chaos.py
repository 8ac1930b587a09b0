import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from psycopg import errors

from tests.customers import misspelt, pairs_of, person
from tests.sources.crm import Crm, home
from tests.worker import processes

PEOPLE, KEYS, WRITERS, ROUNDS, TRANSACTIONS = 120, 150, 3, 3, 50
# Writers share the customers, so one can change a name while another changes its addresses. They may collide.
COLLISIONS = errors.UniqueViolation, errors.ForeignKeyViolation, errors.DeadlockDetected
DBA = [
    "SELECT pgmatch.reconcile('people'); ALTER TABLE phone ALTER number TYPE varchar(40)",
    "SELECT pgmatch.rebuild('people')",
    """LOCK TABLE customer_email; CREATE TEMP TABLE spare AS TABLE customer_email;
       TRUNCATE customer_email; INSERT INTO customer_email TABLE spare""",
]


def write_once(crm, rng):
    key, other, number = rng.randrange(KEYS), rng.randrange(KEYS), rng.randrange(PEOPLE)
    first, last, _, phone, email = rng.choice([person, misspelt])(number)
    table = rng.choice(["customer_email", "phone", "address", "address_1"])
    statement, *values = rng.choice(
        [
            ("UPDATE customer SET (first_name, last_name) = (%s, %s) WHERE id = %s", first, last, key),
            ("UPDATE customer SET company_id = nullif(%s, 0) WHERE id = %s", number % 10, key),
            ("UPDATE customer SET id = %s WHERE id = %s", other, key),
            ("DELETE FROM customer WHERE id = %s", key),
            ("UPDATE company SET name = %s WHERE id = %s", f"{last} Ltd", key % 10),
            ("INSERT INTO customer_email VALUES (%s, %s), (%s, %s)", key, email, key, email),
            ("INSERT INTO phone (customer_id, number) VALUES (%s, %s)", key, phone),
            ("UPDATE phone SET deleted_at = CASE WHEN deleted_at IS NULL THEN now() END WHERE customer_id = %s", key),
            ("UPDATE address SET id = id + 1, street = %s WHERE customer_id = %s", home(number)[0], key),
            (f"UPDATE {table} SET customer_id = %s WHERE customer_id = %s", other, key),
            (f"DELETE FROM {table} WHERE ctid = (SELECT min(ctid) FROM {table} WHERE customer_id = %s)", key),
        ]
    )
    if rng.random() < 0.25:
        crm.sign_up(key, number, (first, last))
    else:
        crm.db.execute(statement, values)


def write(database, seed):
    rng = random.Random(seed)
    with database.connect() as db:
        for _ in range(TRANSACTIONS):
            with suppress(*COLLISIONS), db.transaction(force_rollback=rng.random() < 0.05):
                for _ in range(rng.choice([1, 1, 3])):
                    write_once(Crm(db, database), rng)


def test_random_writes_to_a_customer_its_children_and_its_parent(db, database, url, tmp_path):
    crm, log = Crm(db, database).create(count=100, copies=30).attach(auto_retrain=False).work(), tmp_path / "log"
    workers = [processes.start(url, log) for _ in range(2)]
    try:
        processes.wait_until(lambda: log.read_text().count("worker started") == 2)
        for round_number in range(ROUNDS):
            with ThreadPoolExecutor(WRITERS) as pool:
                writes = [pool.submit(write, database, round_number * WRITERS + writer) for writer in range(WRITERS)]
                with suppress(errors.DeadlockDetected):
                    db.execute(DBA[round_number])
                if round_number == 1:
                    workers[0].kill()
            assert [future.exception() for future in writes] == [None] * WRITERS
            processes.wait_until(lambda: crm.status("pending") == 0)
            crm.assert_copied()
    finally:
        for process in workers:
            process.kill()
            process.wait()
    assert "batch failed" not in log.read_text()
    live = pairs_of(crm.groups())
    db.execute("SELECT pgmatch.use_model('people', model) FROM pgmatch.status")
    rescored = pairs_of(crm.work().groups())
    assert len(rescored) > 10 and len(live & rescored) >= 0.9 * len(live | rescored)

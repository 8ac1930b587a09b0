import random
from concurrent.futures import ThreadPoolExecutor

from tests.customers import COLUMNS, Customers, misspelt, pairs_of, person
from tests.worker import processes

PEOPLE, WRITERS, ROUNDS, WRITES = 1500, 3, 4, 150
KEPT = range(1900, 1940)
SET_ALL = f"({COLUMNS}) = (%s, %s, %s, %s, %s)"
INSERT = f"INSERT INTO customer (id, {COLUMNS}) VALUES (%s, %s, %s, %s, %s, %s)"


def write(database, writer, round_number):
    """Each writer has ids of its own, so that any error it sees is pgmatch's."""
    rng = random.Random(writer * 100 + round_number)
    with database.connect() as db:
        for _ in range(WRITES):
            key, other = (rng.randrange(600) * WRITERS + writer for _ in range(2))
            values = list(rng.choice([person, misspelt])(rng.randrange(PEOPLE)))
            if rng.random() < 0.3:
                values[rng.randrange(2, 5)] = None
            with db.transaction(force_rollback=rng.random() < 0.05):
                match rng.choice(["upsert", "upsert", "update", "delete", "rekey"]):
                    case "upsert":
                        db.execute(f"{INSERT} ON CONFLICT (id) DO UPDATE SET {SET_ALL}", [key, *values, *values])
                    case "update":
                        db.execute(f"UPDATE customer SET {SET_ALL} WHERE id = %s", [*values, key])
                    case "delete":
                        db.execute("DELETE FROM customer WHERE id = %s", [key])
                    case "rekey":
                        free = "NOT EXISTS (SELECT FROM customer WHERE id = %s)"
                        db.execute(f"UPDATE customer SET id = %s WHERE id = %s AND {free}", [other, key, other])


def restructure(database, round_number):
    """What a DBA does meanwhile. Each statement may wait for the writers, and they for it."""
    with database.connect() as db:
        low = 2000 + 100 * round_number
        db.execute(f"CREATE TABLE part_{low} PARTITION OF customer FOR VALUES FROM ({low}) TO ({low + 100})")
        db.execute(INSERT.replace("customer", f"part_{low}"), [low, *person(low)])
        db.execute("UPDATE customer SET phone = NULL WHERE id = %s", [KEPT[round_number]])
        db.execute(f"ALTER TABLE customer ALTER phone TYPE varchar({40 - round_number})")
        with db.transaction():
            db.execute("LOCK TABLE customer; CREATE TEMP TABLE spare AS TABLE customer")
            db.execute("TRUNCATE customer; INSERT INTO customer TABLE spare")


def reload_slowly(customers):
    """A worker sees the table empty in between."""
    customers.db.execute("CREATE TEMP TABLE spare AS TABLE customer; TRUNCATE customer")
    processes.wait_until(lambda: customers.status("pending") == 0)
    assert customers.entities() == {}
    customers.db.execute("INSERT INTO customer TABLE spare")


def kept(customers):
    """The ids and decisions of the rows that no writer touches."""
    ids = {key: entity for key, entity in customers.entities().items() if key in KEPT}
    return ids, sorted(customers.rows("TABLE pgmatch.people_decisions"))


def test_random_writes_migrations_reloads_killed_workers_and_a_crash(private_server, tmp_path):
    database, log, rng = private_server.database, tmp_path / "log", random.Random(0)
    with database.connect() as db:
        customers = Customers(db, database).create(extra="PARTITION BY RANGE (id)")
        db.execute("CREATE TABLE part_0 PARTITION OF customer FOR VALUES FROM (0) TO (2000)")
        customers.copy([(key, *(person, misspelt)[key % 2](5000 + key // 2)) for key in KEPT])
        customers.copy([(key, *rng.choice([person, misspelt])(rng.randrange(PEOPLE))) for key in range(1200)])
        customers.match(auto_retrain=False)
        for key in KEPT[:20:4]:
            customers.decide(key, key + 1, False)
            customers.decide(key, key + 2, True)
        before = kept(customers.work())

    def absorbed():
        return log.read_text().count("changes absorbed")

    workers = [processes.start(private_server.url, log) for _ in range(2)]
    try:
        for round_number in range(ROUNDS):
            with ThreadPoolExecutor(WRITERS + 1) as pool:
                writes = [pool.submit(write, database, writer, round_number) for writer in range(WRITERS)]
                writes.append(pool.submit(restructure, database, round_number))
                processes.wait_until(lambda so_far=absorbed(): absorbed() > so_far)  # noqa: B008
                if round_number < 2:
                    workers[round_number].kill()
                    workers.append(processes.start(private_server.url, log))
            assert [future.exception() for future in writes] == [None] * (WRITERS + 1)
            if round_number == 1:
                with database.connect() as db:
                    reload_slowly(Customers(db, database))
            if round_number == 2:
                private_server.restart("immediate")
        with database.connect() as db:
            customers = Customers(db, database)
            processes.wait_until(lambda: customers.status("pending") == 0)
        assert [process.poll() for process in workers[2:]] == [None, None]
    finally:
        for process in workers:
            process.kill()
            process.wait()

    with database.connect() as db:
        customers = Customers(db, database)
        customers.assert_current()
        assert kept(customers) == before
        golden = customers.rows(f"""SELECT {COLUMNS} FROM pgmatch.people_golden WHERE entity_size = 1
                                    EXCEPT SELECT {COLUMNS} FROM customer""")
        assert golden == []
        assert "batch failed" not in log.read_text()
        stored = {
            table: customers.one(f"SELECT count(*) FROM {customers.private(table)}") for table in ("records", "golden")
        }
        assert stored == {"records": customers.status("records"), "golden": customers.status("entities")}
        tree = customers.rows("SELECT id::int, entity_id FROM pgmatch.people_clusters ORDER BY 1")
        assert tree == sorted(customers.entities().items())
        live = pairs_of(customers.groups())
        db.execute("SELECT pgmatch.use_model('people', 1)")
        rebuilt = pairs_of(customers.work().groups())
    assert len(rebuilt) > 200
    assert len(live & rebuilt) >= 0.99 * len(live | rebuilt)

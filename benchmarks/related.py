"""Generated people split into a customer table and child tables, beside the same people in one flat table.

It gives each first load's time and F1. Then it signs people up as an ORM does, the name first and the contact rows
after it, and counts how many namesakes and how many duplicates `reject` refuses.
"""

import time
from pathlib import Path

import harness
import polars as pl
import psycopg
from harness import PGMATCH, show, timed

TABLES = """
    CREATE TABLE flat (id int PRIMARY KEY, first_name text, last_name text, birth_date text, street text, city text,
                       zip text, phone text, email text);
    CREATE TABLE customer (id int PRIMARY KEY, first_name text, last_name text, birth_date text);
    CREATE TABLE customer_email (id serial PRIMARY KEY, customer_id int REFERENCES customer, email text);
    CREATE TABLE customer_phone (id serial PRIMARY KEY, customer_id int REFERENCES customer, phone text);
    CREATE TABLE customer_address (id serial PRIMARY KEY, customer_id int REFERENCES customer,
                                   street text, city text, zip text)
"""
# Each copies details of the flat table's rows, giving them to the customer `id + shift`.
CHILDREN = [
    "INSERT INTO customer_email (customer_id, email) SELECT id + %s, email FROM flat WHERE email <> ''",
    "INSERT INTO customer_phone (customer_id, phone) SELECT id + %s, phone FROM flat WHERE phone <> ''",
    """INSERT INTO customer_address (customer_id, street, city, zip)
       SELECT id + %s, street, city, zip FROM flat WHERE concat(street, city, zip) <> ''""",
]
ATTACH = {
    "flat": "SELECT pgmatch.create_matcher('flat', 'flat')",
    "split": """SELECT pgmatch.create_matcher('split', 'customer');
                SELECT pgmatch.add_related('split', 'customer_' || t) FROM unnest('{address,phone,email}'::text[]) t""",
}
SIGN_UPS = 100


def fill(db: psycopg.Connection, folder: Path) -> None:
    db.execute(TABLES)
    with db.cursor().copy("COPY flat FROM STDIN (FORMAT csv, HEADER)") as copy:
        copy.write((folder / "records.csv").read_bytes())
    db.execute("INSERT INTO customer SELECT id, first_name, last_name, birth_date FROM flat")
    for statement in CHILDREN:
        db.execute(statement, [0])
    db.execute("VACUUM ANALYZE")


def load(db: psycopg.Connection, name: str, truth: Path, out: Path) -> float:
    started = time.perf_counter()
    db.execute(ATTACH[name])
    worker = timed(PGMATCH, "worker", "--once")
    seconds = time.perf_counter() - started
    with db.cursor().copy(f"COPY (TABLE pgmatch.{name}_entities) TO STDOUT (FORMAT csv, HEADER)") as copy:
        out.write_bytes(b"".join(copy))
    steps = ", ".join(f"{step} {spent:.1f}" for step, spent in harness.step_seconds(worker.log).items() if spent >= 0.5)
    show(name, f"{seconds:5.1f} s  F1 {harness.f1(out, truth):.2f}  ({steps})")
    return seconds


def refusals(db: psycopg.Connection, sign_ups: list[tuple[int, int]], shift: int) -> str:
    """Each sign-up has the name of one row, and the birth date and contact details of another or the same."""
    refused = []

    def sign_up(named: int, detailed: int) -> None:
        try:
            with db.transaction():
                db.execute(
                    """INSERT INTO customer SELECT d.id + %s, n.first_name, n.last_name, d.birth_date
                       FROM flat n, flat d WHERE (n.id, d.id) = (%s, %s)""",
                    [shift, named, detailed],
                )
                for statement in CHILDREN:
                    db.execute(f"{statement} AND id = %s", [shift, detailed])
        except psycopg.IntegrityError:
            refused.append(named)

    times = harness.milliseconds(sign_up, sign_ups)
    return f"{len(refused)} of {len(sign_ups)} refused, {times.mean():.1f} ms a sign-up"


def main() -> None:
    arguments = harness.people_parser(__doc__).parse_args()
    folder = harness.people(arguments.data, arguments.rows, arguments.seed)
    with harness.workplace() as (work, url), psycopg.connect(url, autocommit=True) as db:
        fill(db, folder)
        flat, split = (load(db, name, folder / "truth.csv", work / "out.csv") for name in ATTACH)
        show("split, as a multiple of flat", f"{split / flat:.2f}")

        db.execute("SELECT pgmatch.drop_matcher('flat'); SELECT pgmatch.set_guard('split', 'reject')")
        stored = [key for (key,) in db.execute("SELECT id FROM flat ORDER BY hashint4(id) LIMIT %s", [SIGN_UPS])]
        # A namesake has the details of somebody from another population, each of whom is used once.
        strangers = harness.people(arguments.data, SIGN_UPS * 10, arguments.seed + 1)
        db.execute("CREATE TABLE strangers (LIKE flat)")
        with db.cursor().copy("COPY strangers FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write((strangers / "records.csv").read_bytes())
        db.execute("UPDATE strangers SET id = -1 - id; INSERT INTO flat TABLE strangers")
        others = -1 - pl.read_csv(strangers / "truth.csv").unique("entity", keep="first", maintain_order=True)["id"]
        show("namesakes", refusals(db, list(zip(stored, others[:SIGN_UPS], strict=True)), 0))
        show("duplicates", refusals(db, [(key, key) for key in stored], 2 * arguments.rows))


if __name__ == "__main__":
    main()

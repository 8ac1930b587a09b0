"""A customer table with a matcher on it, for tests of behaviour. Its people are easy to tell apart."""

import random
from collections import defaultdict
from itertools import combinations

from psycopg.types.json import Jsonb

from pgmatch.worker.service import run_once

COLUMNS = "first_name, last_name, birth_date, phone, email"
DEFINITION = "first_name text, last_name text, birth_date date, phone text, email text"
SYLLABLES = [consonant + vowel for consonant in "bdfghklmnprstvz" for vowel in "aeiou"]


def person(number):
    """The same values for the same number."""
    rng = random.Random(number)
    first, last = ("".join(rng.choices(SYLLABLES, k=size)).title() for size in (3, 4))
    born = f"{rng.randrange(1940, 2005)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}"
    phone = f"{rng.randrange(201, 990)}-{rng.randrange(200, 999)}-{rng.randrange(10000):04}"
    return first, last, born, phone, f"{first}.{last}@mail.test".lower()


def misspelt(number):
    first, last, *rest = person(number)
    return first, last[:3] + last[4:], *rest


def pairs_of(groups):
    return {frozenset(pair) for group in groups for pair in combinations(group, 2)}


class Customers:
    """The table `customer`, matched under the name `people`."""

    def __init__(self, db, database):
        self.db, self.database = db, database

    def create(self, count=30, copies=3, extra=""):
        """Row n is person n, and row 100 + n is a misspelt copy for the first few."""
        self.db.execute(f"CREATE TABLE customer (id int PRIMARY KEY, {DEFINITION}, seen_at timestamptz) {extra}")
        if not extra:
            self.fill(count, copies)
        return self

    def fill(self, count=30, copies=3):
        self.copy([(n, *person(n)) for n in range(1, count + 1)])
        self.copy([(100 + n, *misspelt(n)) for n in range(1, copies + 1)])

    def copy(self, rows, table="customer"):
        with self.db.cursor().copy(f"COPY {table} (id, {COLUMNS}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def match(self, **options):
        self.db.execute("SELECT pgmatch.create_matcher('people', 'customer', options => %s)", [Jsonb(options)])
        return self.work()

    def work(self):
        run_once(self.database)
        return self

    def insert(self, key, values, db=None, table="customer"):
        (db or self.db).execute(f"INSERT INTO {table} VALUES (%s, %s, %s, %s, %s, %s)", [key, *values])

    def rows(self, query, *parameters):
        return self.db.execute(query, parameters or None).fetchall()

    def one(self, query, *parameters):
        return self.rows(query, *parameters)[0][0]

    def entities(self):
        rows = self.rows("SELECT id, entity_id FROM pgmatch.people_entities")
        assert len(rows) == len(dict(rows))
        return dict(rows)

    def groups(self):
        """The entities of more than one row."""
        members = defaultdict(list)
        for key, entity in self.entities().items():
            members[entity].append(key)
        return sorted(sorted(keys) for keys in members.values() if len(keys) > 1)

    def flags(self):
        return self.rows("SELECT id, duplicate_of, state FROM pgmatch.people_flags ORDER BY id, duplicate_of")

    def status(self, column):
        return self.one(f"SELECT {column} FROM pgmatch.status WHERE name = 'people'")

    def decide(self, left, right, same):
        self.db.execute("SELECT pgmatch.decide('people', %s, %s, %s)", [str(left), str(right), same])

    def private(self, table):
        """The full name of one of the matcher's own tables."""
        return self.one(
            "SELECT oid::regclass::text FROM pg_class WHERE relname = %s AND relkind = 'r'"
            " AND starts_with(relnamespace::regnamespace::text, 'pgmatch_m') ORDER BY oid DESC",
            table,
        )

    def assert_current(self):
        assert sorted(self.entities()) == [key for (key,) in self.rows("SELECT id FROM customer ORDER BY 1")]
        assert (self.status("state"), self.status("pending"), self.status("failures")) == ("ready", 0, 0)


PLANTED = [[1, 101], [2, 102], [3, 103]]

"""A build made straight from normalised records, to test candidates without a matcher or a model."""

import random

import networkx as nx
from psycopg.types.json import Jsonb

from tests.customers import SYLLABLES

PERSON = ["given_name", "family_name", "date", "address", "postcode", "phone", "email"]


def word(rng, syllables=3):
    return "".join(rng.choices(SYLLABLES, k=syllables))


def people(count, seed=0, postcode=None):
    """Normalised records of the kinds in PERSON, all different people."""
    rng = random.Random(seed)
    return [
        [
            given := word(rng),
            family := word(rng, 4),
            f"{rng.randrange(1940, 2005)}-{rng.randrange(1, 13):02}-{rng.randrange(1, 29):02}",
            f"{rng.randrange(1, 200)} {word(rng)} st",
            postcode or str(rng.randrange(10000, 99999)),
            str(rng.randrange(10**9, 10**10)),
            f"{given}.{family}@mail.test",
        ]
        for _ in range(count)
    ]


def firms(count, seed=0):
    rng = random.Random(seed)
    return [[f"{word(rng)} {word(rng)} {rng.choice(['ltd', 'inc', 'group'])}"] for _ in range(count)]


class Build:
    """Records get the ids 1, 2, ... in the order given."""

    def __init__(self, db, kinds, rows, sources=None, blocks=None, planned_for=None, **options):
        """`planned_for` makes the plan that a table of that many rows gets, without loading so many."""
        self.db, self.size = db, 0
        db.execute("DROP SCHEMA IF EXISTS build CASCADE; CREATE SCHEMA build; SET search_path = pg_catalog, build")
        for table in ["records", *self.one("pgmatch._build_tables()")]:
            db.execute(f"CREATE UNLOGGED TABLE build.{table} (LIKE pgmatch._{table} INCLUDING ALL)")
        ids = self._store(rows, sources, blocks)
        if planned_for:
            db.execute(
                "INSERT INTO records (id, block, source, norm)"
                " SELECT -n, block, source, norm FROM generate_series(1, %s) n JOIN records ON id = 1 + n %% %s",
                [planned_for - len(rows), len(rows)],
            )
        self.one("pgmatch._plan_build(%s, %s)", kinds, Jsonb(options))
        db.execute("DELETE FROM records WHERE id < 0")
        self.one("pgmatch._count_tokens(%s::bigint[])", ids[::2])
        self.one("pgmatch._count_tokens(%s::bigint[])", ids[1::2])
        self.one("pgmatch._freeze_tokens()")
        self.one("pgmatch._index_records(%s::bigint[])", ids)
        self.one("pgmatch._finish_index()")

    def _store(self, rows, sources=None, blocks=None):
        ids = list(range(self.size + 1, self.size + len(rows) + 1))
        self.size += len(rows)
        with self.db.cursor().copy("COPY records (id, source, block, norm) FROM STDIN") as copy:
            for row in zip(ids, sources or [1] * len(rows), blocks or [0] * len(rows), rows, strict=True):
                copy.write_row(row)
        return ids

    def add(self, rows):
        ids = self._store(rows)
        self.one("pgmatch._index_records(%s::bigint[])", ids)
        return ids

    def rows(self, query, *parameters):
        return self.db.execute(query, parameters or None).fetchall()

    def one(self, expression, *parameters):
        return self.rows(f"SELECT {expression}", *parameters)[0][0]

    def candidates(self, ids=None, targets=(1,), everyone=False):
        """Rows of (record, other, channel)."""
        ids = range(1, self.size + 1) if ids is None else ids
        query = "SELECT * FROM pgmatch._candidates(%s::bigint[], %s::smallint[], %s) ORDER BY 1, 2"
        return self.rows(query, list(ids), list(targets), everyone)

    def others(self, record, targets=(1,)):
        return {other for _, other, _ in self.candidates([record], targets)}

    def graph(self):
        """The candidates of a first load."""
        return nx.Graph([row[:2] for row in self.candidates(everyone=True)])

    def neighbours(self, norm, partial=False, block=0, k=10):
        query = "SELECT other FROM pgmatch._neighbours(%s::text[], %s, '{1}', %s, %s)"
        return [other for (other,) in self.rows(query, norm, block, k, partial)]

    def entries_read(self, action):
        """How many rows and index entries of the build the action reads."""
        counter = """(SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
                      WHERE relnamespace = 'build'::regnamespace)"""
        with self.db.transaction():
            before = self.one(counter)
            action()
            return self.one(counter) - before

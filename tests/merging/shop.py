"""A shop's schema, with every kind of reference to its customers."""

from psycopg.types.json import Jsonb

from tests.customers import Customers, person

GROUPS = [[1, 101, 201], [2, 102], [3, 103], [4, 104], [5, 105]]

SCHEMA = """
CREATE TYPE tier AS ENUM ('basic', 'gold');
ALTER TABLE customer ADD referrer int REFERENCES customer, ADD deleted_at timestamptz, ADD number text UNIQUE,
    ADD tier tier DEFAULT 'gold', ADD notes json DEFAULT '{"b": 1,  "a": null}', ADD tags text[] DEFAULT '{"a b",NULL}',
    ADD balance float8 DEFAULT 0.1::float8 + 0.2, ADD credit numeric(6, 2) DEFAULT 5, ADD code char(4) DEFAULT 'x',
    ADD wait interval DEFAULT '-1 day 2 hours', ADD photo bytea DEFAULT '\\x00ff', ADD empty text DEFAULT '',
    ADD serial int GENERATED ALWAYS AS IDENTITY, ADD initial text GENERATED ALWAYS AS (left(first_name, 1)) STORED;
UPDATE customer SET number = 'C' || id, seen_at = timestamptz '2024-02-03 04:05:06.789Z' + id * interval '1 day';

CREATE TABLE orders (id int PRIMARY KEY, customer_id int NOT NULL REFERENCES customer ON DELETE CASCADE, total numeric);
CREATE TABLE card (id int PRIMARY KEY, holder text REFERENCES customer (number) ON DELETE SET NULL);
CREATE TABLE gift (giver int REFERENCES customer, taker int REFERENCES customer, day int,
                   PRIMARY KEY (giver, taker, day));
CREATE TABLE visit (guest int REFERENCES customer, host int REFERENCES customer, page json);   -- no key
CREATE TABLE account (customer_id int REFERENCES customer, number int, PRIMARY KEY (customer_id, number));
CREATE TABLE transfer (
    id int PRIMARY KEY, payer int, payer_account int, payee int, payee_account int,
    FOREIGN KEY (payer, payer_account) REFERENCES account, FOREIGN KEY (payee, payee_account) REFERENCES account
    ON UPDATE SET NULL);
CREATE SCHEMA "Odd %s";
CREATE TABLE "Odd %s"."It's" ("who's" bigint REFERENCES customer, at timestamptz, PRIMARY KEY ("who's", at))
    PARTITION BY RANGE ("who's");
CREATE TABLE "Odd %s".low PARTITION OF "Odd %s"."It's" FOR VALUES FROM (0) TO (100);
CREATE TABLE "Odd %s".high PARTITION OF "Odd %s"."It's" DEFAULT;

INSERT INTO orders SELECT id * 10 + n, id, id + n FROM customer, generate_series(1, 2) n;
INSERT INTO card SELECT id, number FROM customer;
INSERT INTO account SELECT id, id FROM customer;
INSERT INTO "Odd %s"."It's" SELECT id, seen_at FROM customer;
CREATE VIEW pair AS SELECT a.id AS a, b.id AS b, row_number() OVER (ORDER BY a.id, b.id) AS n
FROM customer a, customer b WHERE a.id % 100 <= 3 AND b.id % 100 <= 3;
INSERT INTO gift SELECT * FROM pair;
INSERT INTO visit SELECT a, b, '{}' FROM pair, generate_series(1, 2);
INSERT INTO transfer SELECT n, a, a, b, b FROM pair;
DROP VIEW pair;
UPDATE customer SET referrer = CASE id WHEN 9 THEN 101 WHEN 201 THEN 101 WHEN 4 THEN 104 WHEN 105 THEN 102 END;
"""

REFERENCES = """
    SELECT customer_id FROM orders UNION SELECT substr(holder, 2)::int FROM card UNION SELECT referrer FROM customer
    UNION SELECT unnest(ARRAY[giver, taker]) FROM gift UNION SELECT unnest(ARRAY[guest, host]) FROM visit
    UNION SELECT customer_id FROM account UNION SELECT unnest(ARRAY[payer, payee]) FROM transfer
    UNION SELECT "who's" FROM "Odd %s"."It's"
"""


class Shop(Customers):
    def populate(self):
        self.create(copies=5).insert(201, person(1))
        self.db.execute(SCHEMA)
        self.db.execute(
            "SELECT pgmatch.create_matcher('people', 'customer', '{first_name, last_name, birth_date, phone, email}',"
            """ '{"filter": {"deleted_at": null}}')"""
        )
        assert self.work().groups() == GROUPS

    def contents(self):
        """Every row of every table of the user's, as text."""
        tables = self.rows(
            "SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r'"
            " AND relnamespace::regnamespace::text !~ '^(pg|information_schema)'"
        )
        return {table: self.rows(f"SELECT t::text FROM {table} t ORDER BY 1") for (table,) in tables}

    def referred_to(self):
        return {key for (key,) in self.rows(REFERENCES)}

    def merge(self, row, survivor=None, db=None, **options):
        """Merges the entity that this row is in."""
        arguments = [self.entities()[row], survivor and str(survivor), Jsonb(options)]
        return (db or self.db).execute("SELECT pgmatch.merge('people', %s, %s, %s)", arguments).fetchone()[0]

    def unmerge(self, merge_id, db=None):
        return (db or self.db).execute("SELECT pgmatch.unmerge('people', %s)", [merge_id]).fetchone()[0]

    def merges(self):
        return dict(self.rows("SELECT id::int, survivor_id::int FROM pgmatch.people_merges"))

    def decisions(self):
        return self.rows("SELECT left_id, right_id, same FROM pgmatch.people_decisions ORDER BY 1, 2")

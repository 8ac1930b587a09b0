"""A CRM schema: a customer's name in one table, its contact details in others, and its company in a parent."""

import random

from psycopg.types.json import Jsonb

from tests.customers import SYLLABLES, Customers, misspelt, person

SCHEMA = """
    CREATE TABLE company (id int PRIMARY KEY, name text, industry text);
    CREATE TABLE customer (id int PRIMARY KEY, first_name text, last_name text, company_id int REFERENCES company);
    CREATE TABLE customer_email (customer_id int REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE, email text);
    CREATE TABLE phone (id serial PRIMARY KEY, number text, deleted_at date,
                        customer_id int REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE);
    CREATE TABLE address (id serial, street text, city text, postcode text,
                          customer_id int REFERENCES customer ON UPDATE CASCADE ON DELETE CASCADE)
        PARTITION BY HASH (id);
    CREATE TABLE address_0 PARTITION OF address FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE address_1 PARTITION OF address FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    INSERT INTO company SELECT n, initcap(md5(n::text)) || ' Ltd', 'retail' FROM generate_series(0, 9) n
"""
RELATED = {"customer_email": {}, "phone": {"filter": {"deleted_at": None}}, "address": {}, "company": {}}
# The records as plain SQL makes them, to hold pgmatch's copy against.
EXPECTED = """
    SELECT c.id::text, ARRAY[first_name, last_name, coalesce(e.emails, ''), coalesce(p.numbers, ''),
                             coalesce(a.streets, ''), coalesce(a.cities, ''), coalesce(a.postcodes, ''),
                             coalesce(company.name, '')]
    FROM customer c LEFT JOIN company ON company.id = company_id,
    LATERAL (SELECT array_agg(DISTINCT email COLLATE "C")::text FROM customer_email WHERE customer_id = c.id) e(emails),
    LATERAL (SELECT array_agg(DISTINCT number COLLATE "C")::text FROM phone
             WHERE customer_id = c.id AND deleted_at IS NULL) p(numbers),
    LATERAL (SELECT array_agg(street)::text, array_agg(city)::text, array_agg(postcode)::text FROM (
                 SELECT DISTINCT street COLLATE "C", city COLLATE "C", postcode COLLATE "C" FROM address
                 WHERE customer_id = c.id ORDER BY 2, 1, 3) d) a(streets, cities, postcodes)
"""


def home(number):
    rng = random.Random(f"home {number}")
    street, city = ("".join(rng.choices(SYLLABLES, k=3)).title() for _ in range(2))
    return f"{rng.randrange(1, 200)} {street} Street", city, str(rng.randrange(10000, 99999))


class Crm(Customers):
    def create(self, count=30, copies=3):
        self.db.execute(SCHEMA)
        with self.db.transaction():
            for number in range(1, count + 1):
                self.sign_up(number, number)
            for number in range(1, copies + 1):
                self.sign_up(100 + number, number, misspelt(number))
        return self

    def sign_up(self, key, number, name=None, db=None):
        """As an ORM would: the name first, and then a statement for each detail. They are person `number`'s."""
        db, (*_, phone, email) = db or self.db, person(number)
        db.execute("INSERT INTO customer VALUES (%s, %s, %s, %s)", [key, *(name or person(number))[:2], number % 10])
        db.execute("INSERT INTO customer_email VALUES (%s, %s)", [key, email])
        db.execute("INSERT INTO phone (customer_id, number) VALUES (%s, %s)", [key, phone])
        self.move_in(key, home(number), db)

    def move_in(self, key, address, db=None):
        insert = "INSERT INTO address (customer_id, street, city, postcode) VALUES (%s, %s, %s, %s)"
        (db or self.db).execute(insert, [key, *address])

    def relate(self, table, columns=None, **options):
        self.db.execute("SELECT pgmatch.add_related('people', %s, %s, %s)", [table, columns, Jsonb(options)])

    def attach(self, **options):
        columns = ["first_name", "last_name"]
        self.db.execute("SELECT pgmatch.create_matcher('people', 'customer', %s, %s)", [columns, Jsonb(options)])
        for table, its_options in RELATED.items():
            self.relate(table, **its_options)
        return self

    def assert_copied(self, owner=None):
        """`owner` is a connection as pgmatch's owner, if this one is not."""
        stored = (owner or self.db).execute(f"SELECT key, raw[:8] FROM {self.private('rows')}")
        stored, expected = ({(key, *raw) for key, raw in rows} for rows in (stored, self.rows(EXPECTED)))
        assert stored == expected, (stored - expected, expected - stored)
        self.assert_current()
        assert self.status("problem") is None, self.status("problem")

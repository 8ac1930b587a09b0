"""A small table whose entities are beyond doubt, for tests of everything around matching."""

import random
from itertools import islice

import polars as pl

from examples.make_customers import households

COPIES = 5


def people():
    """Forty people in as many households, with ids 001 to 040, and copies of the first five as 041 to 045."""
    frame = pl.DataFrame(list(islice(households(random.Random(0)), 400)))
    for column in ("last_name", "postcode", "first_name"):
        frame = frame.unique(column, keep="first", maintain_order=True)
    frame = pl.concat([frame.head(40), frame.head(COPIES)])
    return frame.select(pl.int_range(1, 46).cast(pl.String).str.zfill(3).alias("id"), pl.all())


def groups(entity_ids):
    """The positions of the rows of each entity that has several."""
    members = pl.DataFrame({"entity": list(entity_ids)}).with_row_index().group_by("entity").agg("index")["index"]
    return sorted(group for group in members.to_list() if len(group) > 1)


GROUPS = [[position, 40 + position] for position in range(COPIES)]


def create_table(db, name="customer", key="PRIMARY KEY (id)"):
    frame = people()
    columns = ", ".join(f"{column} {'integer' if column == 'id' else 'text'}" for column in frame.columns)
    db.execute(f"CREATE TABLE {name} ({columns}{key and ', '}{key})")
    with db.cursor().copy(f"COPY {name} FROM STDIN (FORMAT csv, HEADER)") as copy:
        copy.write(frame.write_csv())


def catalog(db):
    """Every schema, relation, function, trigger and extension, with its rights."""
    return set(
        db.execute("""
            SELECT nspname || coalesce(nspacl::text, '') FROM pg_namespace WHERE nspname !~ '^pg_'
            UNION ALL SELECT oid::regclass || coalesce(relacl::text, '') FROM pg_class WHERE oid >= 16384
            UNION ALL SELECT oid::regprocedure || coalesce(proacl::text, '') FROM pg_proc WHERE oid >= 16384
            UNION ALL SELECT tgname FROM pg_trigger
            UNION ALL SELECT extname FROM pg_extension
        """)
    )

"""A role cannot merge, undo or read what it could not without pgmatch."""

import pytest
from psycopg import errors

TABLES = 'customer, orders, card, gift, visit, account, transfer, "Odd %s"."It\'s"'


@pytest.fixture
def clerk(shop, new_role):
    """A role with review access, and just the rights that a merge takes."""
    role = new_role("clerk")
    shop.db.execute(f'GRANT USAGE ON SCHEMA "Odd %s" TO {role.name}; GRANT SELECT, UPDATE ON {TABLES} TO {role.name}')
    shop.db.execute("SELECT pgmatch.grant_access(%s, 'review', 'people')", [role.name])
    return role


def refused(match):
    return pytest.raises(errors.InsufficientPrivilege, match=match)


def test_each_right_is_needed_to_merge_and_to_undo(shop, clerk):
    merge_id = shop.merge(2, db=clerk.db)
    assert shop.one("SELECT merged_by FROM pgmatch.people_merges") == clerk.name
    before = shop.contents()
    for right in ("UPDATE ON orders", "SELECT ON transfer", "UPDATE ON customer", 'USAGE ON SCHEMA "Odd %s"'):
        shop.db.execute(f"REVOKE {right} FROM {clerk.name}")
        with refused("permission denied for table"):
            shop.merge(3, db=clerk.db)
        with refused("permission denied for table"):
            shop.unmerge(merge_id, db=clerk.db)
        shop.db.execute(f"GRANT {right} TO {clerk.name}")
    with refused("lacks DELETE, INSERT"):
        shop.merge(3, db=clerk.db, delete=True)
    shop.db.execute("SELECT pgmatch.revoke_access(%s, 'review', 'people')", [clerk.name])
    with refused("lacks review access"):
        shop.merge(3, db=clerk.db)
    with refused("lacks review access"):
        shop.unmerge(merge_id, db=clerk.db)
    assert (shop.contents(), shop.merges()) == (before, {102: 2})


def test_a_reader_sees_the_cross_reference_but_not_the_log(shop, new_role):
    reader, merge_id = new_role("reader"), shop.merge(2, delete=True)
    shop.db.execute("SELECT pgmatch.grant_access(%s, 'review', 'people')", [reader.name])
    assert reader.db.execute("SELECT id, survivor_id FROM pgmatch.people_merges").fetchall() == [("102", "2")]
    for function in ("merge_log", "unmerge", "_begin_unmerge"):
        with refused("permission denied for table"):
            reader.db.execute(f"SELECT pgmatch.{function}('people', %s)", [merge_id])
    with refused("lacks admin access"):
        reader.db.execute("SELECT pgmatch.finalise_merges('people', now())")


def test_row_security_stops_a_merge_that_would_miss_rows(shop, clerk):
    merge_id = shop.merge(3)
    shop.db.execute("ALTER TABLE orders ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON orders USING (id < 1000)")
    with refused(r"row security may hide rows of public\.orders"):
        shop.merge(2, db=clerk.db)
    with refused("row security"):
        clerk.db.execute("SELECT pgmatch.merge_log('people', %s)", [merge_id])


def test_the_log_takes_no_change_that_its_maker_could_not_undo(shop, clerk):
    """Another role would make that change for them, by calling unmerge."""
    shop.db.execute("CREATE TABLE salary (id int PRIMARY KEY, amount int)")
    shop.db.execute(f"GRANT CREATE ON SCHEMA public TO {clerk.name}")
    clerk.db.execute("CREATE TABLE own (id int PRIMARY KEY, amount int)")
    log = """SELECT pgmatch._log_changes('people', %s, 'repoint', ARRAY[
                 (%s::regclass, 0, '(0,1)', NULL, '{id}', '{"id": "1"}', '{"id": "1"}', '{"amount": "9"}',
                  '{"amount": "1"}')::pgmatch._change])"""
    for table, reason in (("salary", "permission denied"), ("own", "belongs to another role")):
        with refused(reason), clerk.db.transaction():
            clerk.db.execute(log, [shop.merge(2, db=clerk.db), table])
    with refused("only a merge adds to its log"):
        clerk.db.execute(log, [shop.merge(2), "orders"])

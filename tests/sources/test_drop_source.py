import psycopg
import pytest

from tests.customers import DEFINITION, PLANTED, misspelt


def test_a_dropped_source_leaves_nothing_and_the_others_keep_their_ids(matched, db):
    for table, number in (("shop", 4), ("club", 5)):
        db.execute(f"CREATE TABLE {table} (id int PRIMARY KEY, {DEFINITION})")
        matched.insert(1, misspelt(number), table=table)
        db.execute("SELECT pgmatch.add_source('people', %s)", [table])
    matched.work().decide(9, 1, False)
    others = "SELECT source, id, entity_id FROM pgmatch.people_members WHERE source <> 'shop' ORDER BY 1, 2"
    before = matched.rows(others)

    for source, message in (("customer", "is the first source"), ("nowhere", "no source named"), (None, "no source")):
        with pytest.raises(psycopg.Error, match=message):
            db.execute("SELECT pgmatch.drop_source('people', %s)", [source])
    db.execute("SELECT pgmatch.drop_source('people', 'shop')")
    for _ in ("at once", "after the rebuild"):
        assert matched.rows(others) == before and matched.status("records") == len(before)
        assert matched.one("SELECT entity_size FROM pgmatch.people_entities WHERE id = 4") == 1
        assert matched.one("SELECT count(*) FROM pgmatch.people_golden") == matched.status("entities") == 30
        matched.work()
    assert matched.groups() == PLANTED and matched.rows("TABLE pgmatch.people_decisions") == []
    assert matched.one("SELECT to_regclass('pgmatch.people_shop_entities')") is None
    assert matched.rows("SELECT FROM pg_trigger WHERE tgrelid = 'shop'::regclass") == []

    matched.decide(6, 1, False)
    assert matched.one("SELECT right_source FROM pgmatch.people_decisions") == "club"
    db.execute("SELECT pgmatch.add_source('people', 'shop')")
    assert matched.work().one("SELECT entity_id FROM pgmatch.people_shop_entities") == matched.entities()[4]

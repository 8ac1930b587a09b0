"""Merges and households where a customer's details are in child tables."""

import pytest
from psycopg import errors

from tests.customers import PLANTED
from tests.sources.crm import home

MERGE = "SELECT pgmatch.merge('people', entity_id, options => %s) FROM pgmatch.people_entities WHERE id = %s"


def test_a_merge_moves_the_related_rows_and_the_guard_lets_it(crm):
    crm.db.execute("SELECT pgmatch.set_guard('people', 'reject')")
    before = crm.entities()
    crm.db.execute("UPDATE customer_email SET email = 'other@mail.test' WHERE customer_id = 103")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="row 103 has been changed"):
        crm.one(MERGE, "{}", 3)
    crm.db.execute("SELECT pgmatch.unmerge('people', %s)", [crm.one(MERGE, '{"delete": true}', 1)])
    merges = [crm.one(MERGE, "{}", 1), crm.one(MERGE, '{"delete": true, "copy_golden": true}', 2)]
    crm.work().assert_copied()
    assert crm.groups() == [[1, 101], [3, 103]]
    for merge_id in merges:
        crm.db.execute("SELECT pgmatch.unmerge('people', %s)", [merge_id])
    crm.work().assert_copied()
    assert (crm.entities(), crm.groups()) == (before, PLANTED)


def test_households_use_every_address_in_a_child_table(crm):
    crm.move_in(7, home(8))
    crm.move_in(9, (home(10)[0], *home(11)[1:]))
    crm.work()
    shared = "SELECT array_agg(id ORDER BY id) FROM pgmatch.people_households WHERE id < 100 GROUP BY household_id"
    assert crm.rows(shared + " HAVING count(*) > 1") == [([7, 8],)]

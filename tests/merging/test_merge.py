"""pgmatch.merge and pgmatch.unmerge, through SQL."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from tests.customers import person
from tests.merging.shop import GROUPS

OPTIONS = [{}, {"delete": True}, {"soft_delete": {"deleted_at": "now"}}]


def test_every_reference_goes_to_the_survivor_and_nothing_is_deleted(shop):
    before, everyone = shop.contents(), shop.referred_to()
    merge_id = shop.merge(101)
    assert everyone - shop.referred_to() == {101, 201}
    assert shop.one("SELECT count(*) FROM orders WHERE customer_id = 1") == 6
    assert {table: len(rows) for table, rows in shop.contents().items() if "Odd" not in table} == {
        table: len(rows) for table, rows in before.items() if "Odd" not in table
    }
    assert shop.rows("SELECT merge_id, source, id, survivor_id, entity_id FROM pgmatch.people_merges ORDER BY id") == [
        (merge_id, "customer", loser, "1", shop.entities()[1]) for loser in ("101", "201")
    ]
    logged = shop.rows("SELECT * FROM pgmatch.merge_log('people', %s)", merge_id)
    assert ("repoint", "public.orders", {"id": "1011"}, {"customer_id": "101"}, {"customer_id": "1"}) in logged
    assert shop.unmerge(merge_id) == {"undone": len(logged), "changed_since": []}
    assert (shop.contents(), shop.merges(), shop.work().groups()) == (before, {}, GROUPS)


@pytest.mark.parametrize("seed", range(2))
def test_any_run_of_merges_and_their_unmerges_leaves_the_database_as_it_was(shop, seed):
    """Entities are joined and merged again, and merges are undone in any order that pgmatch accepts."""
    rng, standing = random.Random(seed), []
    shop.decide(101, 7, False)
    before, decisions = shop.contents(), shop.decisions()
    shop.db.execute("SET DateStyle = 'SQL, DMY'; SET TimeZone = 'Asia/Tokyo'; SET extra_float_digits = -3")
    joined = []

    def undo_one():
        for merge_id in rng.sample(standing, len(standing)):
            try:
                assert shop.unmerge(merge_id)["changed_since"] == []
            except (errors.DependentObjectsStillExist, errors.ForeignKeyViolation):
                assert merge_id != max(standing)
            else:
                return standing.remove(merge_id)

    for _ in range(8):
        unmerged = [key for key in shop.work().entities() if key % 100 <= 5 and key not in shop.merges()]
        if len(unmerged) == 1:
            break
        row, other = rng.sample(unmerged, 2)
        if rng.random() < 0.3 or not any(row in group for group in shop.groups()):
            shop.decide(row, other, True)
            joined.append((row, other))
            shop.work()
        try:
            standing.append(shop.merge(row, row, copy_golden=rng.random() < 0.5, **rng.choice(OPTIONS)))
        except errors.DatabaseError as error:
            assert "already merged" in str(error)
        assert not shop.referred_to() & shop.merges().keys()
        assert not shop.merges().keys() & set(shop.merges().values())
        if rng.random() < 0.25:
            undo_one()
    shop.db.execute("RESET ALL")
    while standing:
        undo_one()
    shop.work()
    for row, other in joined:
        shop.decide(row, other, None)
    assert (shop.contents(), shop.merges(), shop.decisions()) == (before, {}, decisions)
    assert shop.work().groups() == GROUPS
    assert [shop.one(f"SELECT count(*) FROM {shop.private(table)}") for table in ("merge_rows", "shelved")] == [0, 0]


def test_losers_can_be_deleted_and_the_survivor_given_golden_values(shop):
    shop.db.execute("UPDATE customer SET email = NULL WHERE id > 100; CREATE UNIQUE INDEX ON customer (email)")
    shop.db.execute("SELECT pgmatch.set_guard('people', 'reject')")
    before, entity = shop.work().contents(), shop.entities()[1]
    with pytest.raises(errors.UniqueViolation, match=r"in public\.customer"):
        shop.merge(1, 101, copy_golden=True)
    merge_id = shop.merge(1, 101, delete=True, copy_golden=True)
    assert shop.rows("SELECT id, last_name, email FROM customer WHERE id % 100 = 1") == [(101, *person(1)[1::3])]
    assert shop.work().rows("SELECT DISTINCT survivor_id, entity_id FROM pgmatch.people_merges") == [("101", entity)]
    shop.unmerge(merge_id)
    assert (shop.contents(), shop.work().groups(), shop.entities()[1]) == (before, GROUPS, entity)
    with pytest.raises(errors.IntegrityError, match="looks like a duplicate"), shop.db.transaction():
        shop.merge(2)
        shop.insert(300, (*person(7)[:4], None))


def test_a_merged_id_resolves_to_its_survivor_for_good(shop):
    shop.merge(1, 101, delete=True)
    shop.work().decide(101, 2, True)
    shop.work()
    second = shop.merge(2, 2, soft_delete={"deleted_at": "now"})
    shop.db.execute("SELECT pgmatch.rebuild('people')")
    assert shop.work().merges() == {1: 2, 101: 2, 201: 2, 102: 2}
    shop.unmerge(second)
    assert shop.merges() == {1: 101, 201: 101}


@pytest.mark.parametrize("options", [{"delete": True}, {}], ids=["by the merge", "by hand"])
def test_decisions_about_a_deleted_loser_pass_to_its_survivor(shop, options):
    shop.insert(300, person(2))
    shop.decide(102, 300, False)
    shop.decide(102, 2, True)
    shop.work()
    merge_id = shop.merge(2, **options)
    shop.db.execute("DELETE FROM customer WHERE id = 102")
    assert shop.work().decisions() == [("2", "300", False)]
    shop.db.execute("SELECT pgmatch.rebuild('people')")
    assert shop.work().entities()[2] != shop.entities()[300]
    if options:
        shop.unmerge(merge_id)
        assert shop.work().decisions() == [("102", "2", True), ("102", "300", False)]
    else:
        with pytest.raises(errors.ForeignKeyViolation, match="has been deleted since"):
            shop.unmerge(merge_id)


def test_merged_rows_stay_one_entity_until_somebody_decides_otherwise(shop):
    shop.merge(2)
    shop.db.execute(
        "UPDATE customer SET (first_name, birth_date, phone, email) = ('X', NULL, NULL, NULL) WHERE id = 102"
    )
    shop.db.execute("SELECT pgmatch.retrain('people')")
    assert (shop.work().groups(), shop.decisions()) == (GROUPS, [])
    assert shop.one("SELECT summary -> 'labels' FROM pgmatch.models WHERE active") == 0
    shop.decide(2, 102, False)
    assert [2, 102] not in shop.work().groups()


def test_a_unique_conflict_names_the_table_and_changes_nothing(shop):
    shop.db.execute("""CREATE TABLE profile (owner int CONSTRAINT once UNIQUE REFERENCES customer ON DELETE CASCADE);
                       INSERT INTO profile VALUES (2), (102)""")
    before = shop.contents()
    with pytest.raises(errors.UniqueViolation, match=r"cannot be merged in public\.profile"):
        shop.merge(2)
    with pytest.raises(errors.DependentObjectsStillExist, match=r"rows of public\.profile refer to them"):
        shop.merge(2, leave=["profile"], delete=True)
    assert (shop.contents(), shop.merges()) == (before, {})
    shop.merge(2, leave=["profile"])
    assert (102 in shop.referred_to(), shop.contents()["profile"]) == (False, before["profile"])


def test_unmerge_leaves_and_lists_what_has_changed_since(shop):
    notices = []
    shop.db.add_notice_handler(lambda notice: notices.append(notice.message_primary))
    merge_id = shop.merge(4, delete=True)
    shop.db.execute("""UPDATE orders SET customer_id = 9 WHERE id = 1041; UPDATE orders SET total = 0 WHERE id = 1042;
                       INSERT INTO orders VALUES (1, 4, 1); DELETE FROM account WHERE number = 104; DROP TABLE card;
                       ALTER TABLE orders RENAME TO sale; ALTER TABLE customer DROP code""")
    since = shop.unmerge(merge_id)["changed_since"]
    assert sorted((change["table"], change["key"], change["change"]) for change in since) == [
        ("public.account", {"customer_id": "4", "number": "104"}, "the row was deleted, or given another key"),
        ("public.card", None, "the table was dropped"),
        ("public.customer", {"id": "104"}, "columns were dropped or renamed"),
        ("public.sale", {"id": "1041"}, "the row was edited"),
    ]
    assert shop.rows("SELECT * FROM sale WHERE id IN (1, 1041, 1042) ORDER BY 1") == [
        (1, 4, 1),
        (1041, 9, 105),
        (1042, 104, 0),
    ]
    assert "except for what has changed since in public.account" in notices[-1]


def test_users_triggers_keep_their_settings_and_cannot_cost_a_row(shop):
    shop.db.execute("""
        CREATE SCHEMA app; SET search_path = app, public; SET TimeZone = 'Asia/Tokyo';
        CREATE TABLE audit (zone text);
        CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            INSERT INTO audit VALUES (current_setting('TimeZone'));
            RETURN CASE OLD.customer_id WHEN 103 THEN NULL WHEN 104 THEN OLD ELSE NEW END;
        END $$;
        CREATE TRIGGER note BEFORE UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION note()""")
    shop.unmerge(shop.merge(2))
    assert shop.rows("TABLE audit") == [("Asia/Tokyo",)] * 4
    for row in (3, 4):
        with pytest.raises(errors.TriggeredActionException, match=r"a trigger on public\.orders"):
            shop.merge(row, delete=True)


def test_composite_keys_renamed_columns_and_undeclared_references(shop):
    shop.db.execute("""
        CREATE TABLE member AS SELECT 'eu, "west"'::text AS region, md5(id::text)::uuid AS id, first_name, last_name,
                                      birth_date, phone, email FROM customer;
        ALTER TABLE member ADD PRIMARY KEY (region, id);
        CREATE TABLE fee (region text, member uuid, FOREIGN KEY (member, region) REFERENCES member (id, region));
        CREATE TABLE note (area text, about uuid);
        INSERT INTO fee SELECT region, id FROM member; INSERT INTO note SELECT region, id FROM member;
        SELECT pgmatch.add_source('people', 'member')""")
    shop.work().db.execute("ALTER TABLE member RENAME id TO member_id")
    before = shop.contents()
    merge_id = shop.merge(1, source="member", delete=True, references={"note": ["area", "about"]})
    for table, column in (("member", "member_id"), ("fee", "member"), ("note", "about")):
        assert shop.one(f"SELECT count(DISTINCT {column}) FROM {table}") == len(before["member"]) - 2
    assert shop.contents()["customer"] == before["customer"]
    shop.unmerge(merge_id)
    assert shop.contents() == before


def test_bad_input_gets_a_clear_error_and_changes_nothing(shop):
    ids = shop.entities()
    shop.decide(4, 5, True)
    shop.work()
    done, undone = shop.merge(3), shop.merge(4)
    shop.unmerge(undone)
    shop.db.execute("UPDATE customer SET first_name = 'Other' WHERE id = 102")
    shop.db.execute("UPDATE card SET holder = NULL WHERE id = 4; UPDATE customer SET number = NULL WHERE id = 4")
    shop.decide(101, 201, False)
    before = shop.contents()
    refusals = {
        "merge('nobody', 1)": "no matcher named 'nobody'",
        "merge('people', 987654)": "has no entity 987654",
        "merge('people', NULL)": "has no entity NULL",
        f"merge('people', {max(ids[4], ids[5])})": f"is now part of entity {min(ids[4], ids[5])}",
        f"merge('people', {ids[9]})": "has no duplicates",
        f"merge('people', {ids[2]})": "row 102 has been changed or deleted",
        f"merge('people', {ids[1]})": "rows 101 and 201 are decided to be different",
        f"merge('people', {ids[3]})": f"already merged, by merge {done}",
        f"merge('people', {ids[3]}, '103')": "row 103 cannot survive",
        f"merge('people', {ids[3]}, '9')": "row 9 is not in entity",
        f"merge('people', {ids[3]}, 'x')": "no row with id 'x'",
        f"merge('people', {min(ids[4], ids[5])}, '4')": "which the survivor 4 has no value for",
        "unmerge('people', 987654)": "there is no merge 987654",
        f"unmerge('people', {undone})": "already undone",
    } | {
        f"merge('people', {ids[3]}, NULL, '{options}')": message
        for options, message in {
            "[]": "must be a JSON object",
            '{"remove": true}': "'remove' is not an option here",
            '{"soft_delete": true}': "option 'soft_delete' cannot be true",
            '{"soft_delete": {"gone": 1}}': "has no column 'gone'",
            '{"soft_delete": {"id": 0}}': "identifies a row",
            '{"soft_delete": {"deleted_at": "never"}}': "invalid input syntax",
            '{"soft_delete": {"deleted_at": "now"}, "delete": true}': "exclude each other",
            '{"source": "other"}': "no source named 'other'",
            '{"leave": ["nowhere"]}': '"nowhere" does not exist',
            '{"references": {"orders": "client"}}': "has no column 'client'",
            '{"references": {"orders": ["id", "total"]}}': "does not fit the key",
        }.items()
    }
    for call, message in refusals.items():
        with pytest.raises(errors.DatabaseError, match=message):
            shop.db.execute(f"SELECT pgmatch.{call}")
    assert (shop.contents(), shop.merges()) == (before, {103: 3})
    shop.db.execute("SELECT pgmatch.pause('people')")
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="is paused"):
        shop.merge(3, delete=True)


def test_a_final_merge_keeps_its_cross_reference_and_no_values(shop):
    merge_id = shop.merge(2, delete=True)
    assert shop.one("SELECT pgmatch.finalise_merges('people', now())") == 1
    assert (shop.merges(), shop.rows(f"TABLE {shop.private('merge_changes')}")) == ({102: 2}, [])
    with pytest.raises(errors.ObjectNotInPrerequisiteState, match="is final"):
        shop.unmerge(merge_id)


def test_a_merge_waits_for_an_order_that_is_being_placed(shop, database):
    with database.connect() as writer, database.connect() as merger, ThreadPoolExecutor() as pool:
        with writer.transaction():
            writer.execute("INSERT INTO orders VALUES (1, 102, 1)")
            entity, pid = shop.entities()[2], merger.info.backend_pid
            call = """SELECT pgmatch.merge('people', %s, options => '{"delete": true}')"""
            merging = pool.submit(merger.execute, call, [entity])
            while not merging.done() and not shop.one("SELECT pg_blocking_pids(%s)", pid):
                pass
        merging.result()
    assert shop.one("SELECT customer_id FROM orders WHERE id = 1") == 2

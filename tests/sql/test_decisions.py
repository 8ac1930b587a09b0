import psycopg
import pytest

from tests.customers import PLANTED, misspelt, person


def test_decisions_bind_survive_a_rebuild_and_can_be_withdrawn(matched, db):
    matched.decide(101, 1, False)
    matched.decide(4, 5, True)
    assert matched.work().groups() == [*PLANTED[1:], [4, 5]]
    db.execute("SELECT pgmatch.rebuild('people')")
    assert matched.work().groups() == [*PLANTED[1:], [4, 5]]
    assert matched.rows("SELECT DISTINCT decided_by = current_user FROM pgmatch.people_decisions") == [(True,)]
    matched.decide(1, 101, None)
    matched.decide(5, 4, None)
    db.execute("SELECT pgmatch.use_model('people', 1)")
    assert matched.work().groups() == PLANTED


def test_different_holds_through_a_chain(matched):
    matched.decide(1, 101, False)
    matched.insert(201, misspelt(1))
    entity = matched.work().entities()
    assert entity[1] != entity[101]
    assert entity[201] in (entity[1], entity[101])


def test_a_contradiction_is_refused_by_name(matched):
    matched.decide(4, 5, True)
    matched.decide(5, 6, True)
    with pytest.raises(psycopg.Error, match=r"4 and 5 are the same .* 5 and 6 are the same") as refusal:
        matched.decide(4, 6, False)
    assert refusal.value.sqlstate == "23M02"
    matched.decide(6, 7, False)
    with pytest.raises(psycopg.Error, match="6 and 7 are different"):
        matched.decide(7, 4, True)
    assert matched.one("SELECT count(*) FROM pgmatch.people_decisions") == 3


def test_a_change_of_mind_replaces_the_decision(matched):
    matched.decide(4, 5, True)
    matched.decide(5, 4, False)
    assert matched.rows("SELECT same FROM pgmatch.people_decisions") == [(False,)]


def test_unknown_rows_are_named(matched):
    for key in ("999", "abc"):
        with pytest.raises(psycopg.Error, match=f"no row with id '{key}'"):
            matched.decide(4, key, True)
    with pytest.raises(psycopg.Error, match="paired with itself"):
        matched.decide(4, 4, False)


def test_labels_from_a_table_bind_unless_they_contradict(matched, db):
    db.execute("""CREATE TABLE answers (left_id, right_id, label) AS
                  VALUES (2, 102, 0), (10, 11, 1), (11, 12, 1), (10, 12, 0), (13, 14, NULL)""")
    db.execute("SELECT pgmatch.add_labels_from('people', 'answers')")
    assert [2, 102] not in matched.work().groups()
    loose = matched.rows("SELECT left_id, right_id FROM pgmatch.people_decisions WHERE NOT binding ORDER BY 1, 2")
    assert loose == [("10", "11"), ("10", "12"), ("11", "12")]


@pytest.mark.parametrize("removal", ["DELETE FROM customer WHERE id IN (4, 6)", "TRUNCATE customer"])
def test_a_reused_id_keeps_its_decisions_only_for_a_row_like_the_old(matched, db, removal):
    matched.decide(4, 5, True)
    matched.decide(6, 7, True)
    matched.work()
    db.execute(removal)
    present = {key for (key,) in matched.rows("SELECT id FROM customer")}
    rows = {4: person(400), 5: person(5), 6: misspelt(6), 7: person(7)}
    matched.copy([(key, *values) for key, values in rows.items() if key not in present])
    assert matched.work().rows("SELECT left_id, right_id FROM pgmatch.people_decisions") == [("6", "7")]
    assert [4, 5] not in matched.groups()


def test_a_withdrawn_decision_gives_every_id_back(matched):
    follow = "SELECT pgmatch.current_entity('people', %s)"
    matched.copy([(200, *person(20)), (201, *misspelt(20))])
    before = matched.work().entities()
    for _ in range(2):
        matched.decide(10, 20, True)  # the smaller side has the older id
        assert matched.work().one(follow, before[20]) == before[10]
        matched.decide(10, 20, None)
        assert matched.work().entities() == before
        assert [matched.one(follow, before[key]) for key in (10, 20)] == [before[10], before[20]]


def test_a_merged_id_follows_its_rows_through_any_split(matched):
    first = matched.entities()
    for left, right in [(10, 11), (11, 12), (12, 13), (13, 14)]:
        matched.decide(left, right, True)
    matched.work().decide(12, 13, None)
    now = matched.work().entities()
    assert now[13] != now[10]
    assert [matched.one("SELECT pgmatch.current_entity('people', %s)", first[key]) for key in (12, 14)] == [
        now[12],
        now[14],
    ]

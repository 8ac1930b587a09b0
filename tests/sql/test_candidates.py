import random
from collections import Counter

import networkx as nx
import polars as pl
import psycopg
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from pgmatch.compare import vectors
from pgmatch.database.calls import call
from tests.customers import PLANTED, misspelt
from tests.sql.builds import PERSON, Build, firms, people, word

SMALL, LARGE, HUGE = None, 21_000, 201_000
ALL_IN_SQL = ["keys", "words", "ngrams", "sorted"]
JOHN = ["john", "smith", "1961-04-09", "12 larch st", "30301", "4045550117", "jsmith@mail.test"]


def only(record, *fields):
    return [value if field in fields else None for field, value in enumerate(record)]


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_any_two_or_three_agreeing_fields_find_a_person(db, size):
    build = Build(db, PERSON, [JOHN, *people(400)], planned_for=size)
    moved = ["john", "smiht", "1961-04-09", "7 quarry rd", "98101", None, None]
    swapped = ["smith", "john", "1961-04-09", None, None, None, None]
    married = ["john", "okoye", None, "12 larch st", "30301", None, None]
    for variant in moved, swapped, married, only(JOHN, 5), only(JOHN, 6), only(JOHN, 0, 1):
        assert 1 in build.neighbours(variant), variant
        assert 1 in build.others(*build.add([variant])), variant


def test_model_codes_are_found_however_they_are_split(db):
    rng = random.Random(0)
    shelf = [[f"acme turntable {word(rng, 1)}{rng.randrange(100, 999)}x black belt drive system"] for _ in range(300)]
    build = Build(db, ["short_text"], [["acme turntable pslx350h black belt drive system"], *shelf])
    for code in "ps lx350h", "pslx 350h", "pslx350hbk":
        assert 1 in build.neighbours([f"acme turntable {code}"])


@pytest.mark.parametrize("size", [SMALL, HUGE])
def test_text_without_spaces_is_found_by_its_pieces(db, size):
    rng = random.Random(0)
    shops = [["".join(chr(0x5000 + rng.randrange(900)) for _ in range(6))] for _ in range(300)]
    build = Build(db, ["organisation"], [["北京青松书店"], ["青松书店有限公司"], *shops], planned_for=size)
    assert 2 in build.others(1)


def test_an_empty_phonetic_code_is_no_block(db):
    names = [["иван", "петров"], ["ольга", "смирнова"], ["王", "伟"], ["李", "娜"]]
    build = Build(db, PERSON, [name + [None] * 5 for name in names] + people(50), planned_for=LARGE)
    assert build.one("count(*) - count(DISTINCT key >> 32) FROM keys WHERE record <= 4") == 0


def test_three_short_columns_survive_any_one_typo(db):
    rng = random.Random(1)
    firsts, lasts = [word(rng) for _ in range(20)], [word(rng, 4) for _ in range(600)]
    rows = [[rng.choice(firsts), rng.choice(lasts), rng.choice(["tx", "ny", "ca"])] for _ in range(3000)]
    build = Build(db, ["given_name", "family_name", "category"], rows, planned_for=HUGE)
    for row in rows[:100]:
        field, typed = rng.randrange(2), list(row)
        at = rng.randrange(len(row[field]))
        typed[field] = row[field][:at] + "q" + row[field][at + 1 :]
        assert row in [rows[other - 1] for other in build.neighbours(typed)]


@pytest.mark.parametrize("size", [SMALL, HUGE])
def test_search_finds_a_common_name_misspelt(db, size):
    relatives = [[row[0], "smith", *row[2:]] for row in people(1500, seed=1)]
    build = Build(db, PERSON, [JOHN, *relatives, *people(1500)], planned_for=size)
    assert build.neighbours(["jon", "smyth", *[None] * 5], partial=True)[0] == 1
    assert build.neighbours(only(JOHN, 5), partial=True)[0] == 1


@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_search_finds_a_firm_with_a_typo(db, size):
    rows = [
        [name, *row[3:6]] for (name,), row in zip([["larkspur holdings ltd"], *firms(500)], people(501), strict=True)
    ]
    build = Build(db, ["organisation", "address", "postcode", "phone"], rows, planned_for=size)
    for name in "alrkspur holdings", "larkspur holdngs ltd", "larkspru":
        assert build.neighbours([name, None, None, None], partial=True)[0] == 1


def test_a_giant_block_costs_bounded_work_and_is_reported(db):
    crowd = people(20_500, postcode="30301")
    twin = [crowd[0][0], crowd[0][1][:-1], crowd[0][2], None, "30301", None, None]
    build = Build(db, PERSON, [twin, *crowd, *people(500, seed=1)])
    assert build.graph().has_edge(1, 2)
    assert build.entries_read(lambda: build.candidates(range(1, 101))) < 100 * 150

    build = Build(db, PERSON, people(300, postcode="30301") + people(300, seed=1))
    assert (["30301"], 300) in build.rows("SELECT examples, records FROM pgmatch._oversized_blocks()")


def test_one_huge_entity_does_not_change_the_plan_for_everyone_else(db):
    walk_ins = [[*JOHN[:5], str(10**9 + n), JOHN[6]] for n in range(200)]
    plans = [
        Build(db, PERSON, people(600) + crowd, planned_for=21_000).rows("SELECT width, k, recipes FROM plan")
        for crowd in (walk_ins[:1], walk_ins)
    ]
    assert plans[0] == plans[1]


@pytest.mark.parametrize(("copies", "size"), [(60, SMALL), (60, LARGE), (5000, LARGE)])
def test_copies_are_connected_and_fill_nobodys_top_k(db, copies, size):
    near = [["jon", *JOHN[1:]], ["johnny", *JOHN[1:5], None, None]]
    build = Build(db, PERSON, [*near, *[JOHN] * copies, *people(300)], planned_for=size, k=4)
    assert nx.node_connected_component(build.graph(), 1) >= set(range(1, copies + 3))
    found = build.others(1)
    assert 2 in found
    assert 1 <= len(found & set(range(3, copies + 3))) <= 2


@pytest.mark.parametrize("channel", ALL_IN_SQL)
def test_a_channel_keeps_to_its_block_its_targets_and_k(db, channel):
    rows = firms(60) * 6
    sources, blocks = [1, 2, 3] * 2, [7] * 3 + [8] * 3
    sources, blocks = ([value for value in values for _ in range(60)] for values in (sources, blocks))
    build = Build(db, ["organisation"], rows, sources, blocks, channels=[channel], k=4)
    found = build.candidates(range(1, 61), targets=[2])
    assert {(record, record + 60) for record in range(1, 61)} <= {row[:2] for row in found}
    assert all(60 < other <= 120 for _, other, _ in found)
    assert max(Counter(record for record, _, _ in found).values()) <= 4
    assert {bits for _, _, bits in found} == {build.one("pgmatch._channel_bit(%s)", channel)}


def test_colliding_hashes_do_not_cross_blocks(db):
    build = Build(db, PERSON, [JOHN, JOHN])
    assert build.others(1) == {2}
    db.execute("UPDATE records SET block = 5 WHERE id = 2")
    assert build.others(1) == set()
    assert build.neighbours(JOHN) == [1]


def test_cosine_channels_rank_by_rare_words_or_by_spelling(db):
    rows = [["larkspur fund"], ["larkspur"], ["larkspurr fundd"], *[[f"{name} fund"] for (name,) in firms(50)]]
    build = Build(db, ["organisation"], rows, channels=["words", "ngrams"], k=1)
    assert build.candidates([1])[0] == (1, 2, 2 | 4)
    assert build.candidates([3]) == [(3, 1, 4)]


def test_sorting_finds_a_name_without_its_last_word(db):
    build = Build(db, ["organisation"], [["larch oak"], *firms(200), ["larch oak europe"]], channels=["sorted"])
    assert 202 in build.others(1)


@pytest.mark.parametrize("channels", [["nearest"], [], ["vectors", "semantic"], [None], 3])
def test_bad_channels_are_refused(db, channels):
    with pytest.raises(psycopg.errors.InvalidParameterValue) as raised:
        Build(db, PERSON, [], channels=channels)
    assert "keys, words" in raised.value.diag.message_hint


def test_ranges_and_repeats_give_the_same_candidates(db):
    rows = people(200) + [[row[0][1:], *row[1:]] for row in people(200)]
    whole = Build(db, PERSON, rows).candidates()
    build = Build(db, PERSON, rows)
    assert build.candidates(range(1, 150)) + build.candidates(range(150, 401)) == whole


def test_a_first_load_finds_from_one_side_what_live_work_finds_from_both(db):
    rows = people(300) + [[row[0][1:], *row[1:5], None, None] for row in people(300)]
    build = Build(db, PERSON, rows, planned_for=LARGE)
    assert nx.utils.edges_equal(build.graph().edges, nx.Graph([row[:2] for row in build.candidates()]).edges)
    assert all(build.graph().has_edge(n, n + 300) for n in (1, 150, 300))


def test_pending_rows_share_keys_only_when_alike(db):
    build = Build(db, PERSON, people(100), planned_for=LARGE)

    def keys(norm, block=0):
        return set(build.one("pgmatch._record_keys(%s::text[], %s)", norm, block))

    assert keys(JOHN) & keys(["jon", "smyth", *[None] * 5])
    assert not keys(JOHN) & keys(people(1)[0])
    assert not keys(JOHN) & keys(JOHN, block=1)


def test_any_text_is_indexed_found_and_removed_without_a_trace(db):
    kinds = ["given_name", "family_name", "organisation", "email", "list", "long_text", "number"]
    build = Build(db, kinds, [], channels=ALL_IN_SQL)
    short = st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1, max_size=30)
    value = st.none() | short | short.map(lambda text: (text * 2000)[:2000])

    @settings(max_examples=30, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))
    @given(st.lists(value, min_size=len(kinds), max_size=len(kinds)))
    def check(norm):
        first, second = build.add([norm, norm])
        findable = norm[0] or norm[1]
        assert second in build.others(first) or not findable
        assert first in build.neighbours(norm, partial=True) or not findable
        build.one("pgmatch._unindex_records(%s::bigint[])", [first, second])
        assert [build.one(f"count(*) FROM {table}") for table in ("keys", "names", "terms")] == [0, 0, 0]

    check()


@pytest.mark.parametrize("first_load", [0, 3])
def test_plans_made_on_a_tiny_table_stay_on_indexes_as_it_grows(db, first_load):
    build = Build(db, PERSON, people(first_load), channels=ALL_IN_SQL)

    def change():
        ids = build.add([JOHN])
        build.candidates(ids)
        build.neighbours(JOHN)
        build.one("pgmatch._unindex_records(%s::bigint[])", ids)

    for _ in range(8):
        change()
    build.add(people(600, seed=1))
    before = build.entries_read(change)
    build.add(people(600, seed=2))
    assert build.entries_read(change) < before + 300


def test_the_hot_query_is_planned_on_indexes_without_statistics(db):
    build = Build(db, PERSON, [])
    for setting in build.one("proconfig FROM pg_proc WHERE oid = 'pgmatch._neighbours'::regproc"):
        build.one("set_config(%s, %s, false)", *setting.split("="))
    query = "EXPLAIN SELECT * FROM pgmatch._ranked(pgmatch._current_plan(), '{1}', NULL, NULL, 1::smallint, false)"
    plan = "\n".join(line for (line,) in build.rows(query))
    assert "Index Only Scan using keys_in_order" in plan
    assert "Index Only Scan Backward using keys_in_order" in plan
    assert "Seq Scan" not in plan
    assert "Function Scan on _" not in plan.replace("on _split_readings", "")  # every usual step is inlined


def with_vectors(db, rows, **options):
    build = Build(db, ["organisation"], rows, channels=["vectors"], **options)
    texts = pl.Series([name or "" for (name,) in rows])
    embedded = vectors.hashed_vectors(texts, vectors.gram_weights(texts))
    call(db, "_put_vectors", pl.int_range(1, len(rows) + 1, eager=True).to_numpy(), embedded.ravel())
    call(db, "_finish_vectors")
    return build, embedded


def test_few_vectors_are_compared_exactly(db):
    rows = [[None], *firms(200), *firms(1) * 30]
    build, embedded = with_vectors(db, rows, blocks=[0] * 150 + [1] * 81, k=3)
    assert build.one("count(*) FROM pg_class WHERE relname ~ '^vectors_near'") == 0
    assert build.others(1) == set()
    for record in range(2, 20):
        nearest = (embedded[:150] @ embedded[record - 1]).argsort()[-2] + 1
        assert nearest in build.others(record)
        assert max(build.others(record)) <= 150
    assert build.others(231) & set(range(202, 231)) == {202}

    [(record, stored)] = build.rows("SELECT record, embedding::real[] FROM vectors WHERE record <= 2")
    assert (record, stored) == (2, pytest.approx(embedded[1], abs=1e-3))
    build.one("pgmatch._unindex_records('{2}')")
    assert build.rows("SELECT FROM vectors WHERE record = 2") == []


def test_many_vectors_go_through_hnsw(db):
    rows = firms(4100)
    build, _ = with_vectors(db, rows + [[name[1:]] for (name,) in rows[:50]], k=20)
    db.execute("SET hnsw.ef_search = 7")
    found = {row[:2] for row in build.candidates(range(1, 51))}
    assert sum((n, n + 4100) in found for n in range(1, 51)) >= 48
    assert build.entries_read(lambda: build.candidates([1])) < 4500
    assert build.one("current_setting('hnsw.ef_search')") == "7"


def test_a_large_block_gets_all_its_neighbours_among_other_blocks(db):
    build, _ = with_vectors(db, firms(20_010), blocks=[0] * 4010 + [1, 2, 3, 4] * 4000, k=10)
    found = build.candidates(range(1, 51))
    assert len(found) == 500 and max(other for _, other, _ in found) <= 4010


def test_the_trial_turns_vectors_on_only_where_keys_miss(db):
    rows = firms(1000)
    build = Build(db, ["organisation"], rows + rows)
    assert build.one("pgmatch._vector_channel()") == "trial"
    judge, lefts = "pgmatch._judge_vectors(%s::bigint[], %s::bigint[])", list(range(1, 101))

    assert not build.one(judge, lefts, [n + 1000 for n in lefts])
    assert build.one("pgmatch._vector_channel()") is None
    assert build.one("pgmatch._describe_plan()")["vector_gain"] == 0

    assert build.one(judge, lefts, [n + 500 for n in lefts])
    assert build.one("pgmatch._describe_plan()")["channels"] == ["keys", "vectors"]


@pytest.mark.parametrize("channels", [["words", "ngrams"], ["vectors", "sorted"]])
def test_a_matcher_loads_and_stays_live_without_keys(customers, channels):
    customers.create().match(channels=channels)
    assert customers.groups() == PLANTED
    customers.insert(104, misspelt(4))
    assert customers.work().groups() == [*PLANTED, [4, 104]]
    assert customers.status("plan")["channels"] == sorted(channels)

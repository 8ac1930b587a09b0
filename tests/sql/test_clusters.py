import random

import networkx
import pytest

from tests.customers import pairs_of

CLUSTERS = "SELECT array_agg(id::int) FROM pgmatch.people_clusters GROUP BY entity_id"


def force(customers, edges):
    lefts, rights = ([str(edge[side]) for edge in edges] for side in (0, 1))
    customers.db.execute("SELECT pgmatch.add_labels('people', %s, %s, %s)", [lefts, rights, [True] * len(edges)])
    return customers.work()


@pytest.mark.parametrize("seed", range(3))
def test_the_recursive_view_agrees_with_the_entities_and_with_networkx(customers, seed):
    graph = networkx.gnm_random_graph(90, random.Random(seed).randrange(30, 90), seed=seed)
    graph = networkx.relabel_nodes(graph, lambda node: node + 1)
    force(customers.create(90, copies=0).match(threshold=0.999999), list(graph.edges))
    clusters = [keys for (keys,) in customers.rows(CLUSTERS)]
    assert sorted(map(sorted, clusters)) == sorted(map(sorted, networkx.connected_components(graph)))
    assert pairs_of(clusters) == pairs_of(customers.groups())
    tree = {int(key): rest for key, *rest in customers.rows("SELECT id, via_id, depth FROM pgmatch.people_clusters")}
    for key, (via, depth) in tree.items():
        assert depth == 0 if via is None else graph.has_edge(key, int(via)) and depth == tree[int(via)][1] + 1


def test_a_chain_of_ten_thousand_is_walked_once(customers, db):
    customers.create(0, copies=0).match()
    db.execute(f"""INSERT INTO {customers.private("members")} (record, entity, size, source, root, key)
                   SELECT n, 1, 10000, 1, n = 1, n FROM generate_series(1, 10000) n""")
    db.execute(f"INSERT INTO {customers.private('edges')} SELECT n, n + 1, 1, true FROM generate_series(1, 9999) n")
    assert customers.rows("SELECT count(*), max(depth) FROM pgmatch.people_clusters") == [(10000, 9999)]

    def rows_read(node):
        own = (node["Actual Rows"] + node.get("Rows Removed by Filter", 0)) * node["Actual Loops"]
        return own + sum(map(rows_read, node.get("Plans", [])))

    assert rows_read(customers.one("EXPLAIN (ANALYZE, FORMAT JSON) TABLE pgmatch.people_clusters")[0]["Plan"]) < 300_000


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM pgmatch.people_entities WHERE id = 7",
        "SELECT * FROM pgmatch.people_members WHERE id = '7'",
        "SELECT * FROM pgmatch.people_clusters WHERE entity_id = 7",
        "SELECT * FROM pgmatch.people_golden WHERE entity_id = 7",
    ],
)
def test_one_rows_entity_is_an_index_lookup_even_with_stale_statistics(customers, db, query):
    customers.create(0, copies=0).match()
    numbers = "FROM generate_series(1, 20000) n"
    db.execute(f"INSERT INTO {customers.private('members')} SELECT n, n, 1, NULL, 1, true, n {numbers}")
    db.execute(f"INSERT INTO {customers.private('golden')} SELECT n, n, 1, '{{}}' {numbers}")
    plan = "\n".join(line for (line,) in customers.rows(f"EXPLAIN {query}"))
    assert "Seq Scan on members" not in plan
    assert "Seq Scan on golden" not in plan

"""The worker's scan of all keys finds exactly what a search for each key finds."""

import random
from itertools import product

import numpy as np
import polars as pl
import pytest

from pgmatch.worker.scan import HITS, PROBE, Index, Plan, ranked
from tests.sql.builds import PERSON, Build, firms, people


def with_copies(rows, seed):
    """Exact copies, typos, gaps, swapped fields, and cells with two values."""
    rng, made = random.Random(seed), []
    for row in rng.choices(rows[: len(rows) // 4], k=len(rows)):
        copy, field = list(row), rng.randrange(len(row))
        match rng.randrange(5):
            case 0:
                copy[field] = copy[field][:2] + copy[field][3:]
            case 1:
                copy = [value if rng.random() < 0.6 else None for value in copy]
            case 2:
                copy[:2] = copy[1::-1]
            case 3:
                copy[field] += "\n" + rng.choice(rows)[field]
        made.append(copy)
    return rows + made


TABLES = {
    "people": (PERSON, people(300), 21_000),
    "one postcode": (PERSON, people(200, postcode="30301"), None),
    "whole names and a fax": (
        ["full_name", *PERSON[2:], "phone"],
        [[f"{row[0]} {row[1]}", *row[2:], row[5]] for row in people(300)],
        21_000,
    ),
    "firms": (["organisation"], firms(400), 31_000),
}


def scanned(build, everyone=True, targets=(1,)):
    build.db.execute("TRUNCATE keys; CREATE TABLE build.probes (LIKE pgmatch._probes)")
    for part in range(3):
        build.one("pgmatch._store_probes(%s::bigint[], 4, %s, true)", list(range(1, build.size + 1))[part::3], everyone)
    [plan] = build.rows("SELECT k, margin, crossed, %s AND width = 0 FROM plan WHERE depth = 0", everyone)
    plan, hits = Plan(*plan, dict.fromkeys(targets, targets)), [HITS.schema.to_frame()]
    for part in range(4):
        index = Index(build.rows("SELECT source, packed FROM probes WHERE part = %s", part))
        hits += index.hits(plan, np.argsort(index.records))
    return sorted(zip(*ranked(plan.k, pl.concat(hits)), strict=True))


@pytest.mark.parametrize(("options", "everyone"), [({}, True), ({"k": 3, "rank_features": False}, False)])
@pytest.mark.parametrize("table", TABLES)
def test_a_scan_has_the_keys_and_the_candidates_of_probing(db, table, options, everyone):
    kinds, rows, size = TABLES[table]
    build = Build(db, kinds, with_copies(rows, seed=len(options)), planned_for=size, **options)
    keys, probed = sorted(build.rows("TABLE keys")), [row[:2] for row in build.candidates(everyone=everyone)]
    assert len(probed) > len(rows)
    assert scanned(build, everyone) == probed
    assert sorted(build.rows("TABLE keys")) == keys


def test_a_scan_of_records_that_share_nothing_finds_nothing(db):
    assert scanned(Build(db, PERSON, people(1), planned_for=21_000)) == []


@pytest.mark.parametrize("table", ["people", "firms"])
def test_a_scan_keeps_to_sources_and_blocks_as_probing_does(db, table):
    (kinds, rows, size), rng, targets = TABLES[table], random.Random(0), (1, 2, 3)
    rows = with_copies(rows, seed=2)
    sources, blocks = rng.choices(targets, k=len(rows)), rng.choices([5, 6], [9, 1], k=len(rows))
    build = Build(db, kinds, rows, sources, blocks, planned_for=size, k=2)
    probed = [row[:2] for row in build.candidates(targets=targets, everyone=True)]
    assert {(sources[one - 1], sources[other - 1]) for one, other in probed} == set(product(targets, targets))
    assert scanned(build, targets=targets) == probed


def test_a_key_that_leads_to_another_source_or_block_makes_no_candidate():
    def probes(**blocks):
        return np.array(
            [(1 << 40, 0, int(n[1:]), block, 1, 8, 0, False) for n, block in blocks.items()], PROBE
        ).tobytes()

    index = Index([(1, probes(r1=0, r2=0, r3=7)), (2, probes(r4=0))])
    hits = pl.concat(index.hits(Plan(5, 0, 0, False, {1: [1]}), np.flatnonzero(index.records == 1)))
    assert sorted(hits["other"]) == [2, 3, 4]
    assert list(zip(*ranked(5, hits), strict=True)) == [(1, 2)]

"""What an audit is drawn from: the stored entities, and the scores of all candidates within and between them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from pgmatch.compare.cores import on_every_core
from pgmatch.compare.records import Floats, Ints, Labels, is_among
from pgmatch.database.calls import call
from pgmatch.learning.audit_sample import Population, affinities
from pgmatch.worker import scan
from pgmatch.worker.matcher import Matcher
from pgmatch.worker.neighbourhood import Scoring
from pgmatch.worker.queries.reading import Candidates, Members, Reads

RECORDS_PER_BATCH = 20_000
SCANNED_PER_BATCH = 200_000  # their candidates take little time to find, and a large batch scores fewer pairs twice
MOST_SCANNED = 1_500_000  # records, since the scan holds all their keys


def population(matcher: Matcher, members: Members) -> Population:
    """The candidates are scored again, because many missed matches score too low to be stored."""
    batch = RECORDS_PER_BATCH
    if (found := _scan(matcher, members.ids)) is not None:
        matcher.read, batch = _ScannedReads(matcher.connection, matcher.setup, found), SCANNED_PER_BATCH
    no_scores: Floats = np.empty(0, np.float32)
    scoring, parts = Scoring(matcher), [affinities(members.entities, Labels.none().pairs, no_scores)]
    for ids in _batches(members.ids, batch):
        candidates = scoring.candidates_of(ids)
        parts.append(affinities(members.entities, candidates.among(members.ids), candidates.scores))
    rules = matcher.rules
    uncompared = frozenset(range(1, len(matcher.setup.sources) + 1)) if rules.across_only else rules.known_free
    return Population(members.entities, members.sources, uncompared, pl.concat(parts))


def _scan(matcher: Matcher, ids: Ints) -> scan.Found | None:
    """The candidates of all records, several times sooner than the index gives them. None if a scan cannot be used."""
    connection, build = matcher.connection, (matcher.id, matcher.setup.build)
    if not 0 < len(ids) <= MOST_SCANNED or not (planned := call(connection, "_audit_scan_plan", *build)):
        return None
    [(k, margin, crossed, targets)] = planned
    plan = scan.Plan(k, margin, crossed, one_way=False, targets={int(source): own for source, own in targets.items()})
    batches = list(_batches(ids, RECORDS_PER_BATCH))
    index = scan.Index(row for some in batches for row in call(connection, "_audit_probes", *build, some))

    def candidates_of(some: Ints) -> scan.Found:
        probes = np.flatnonzero((some[0] <= index.records) & (index.records <= some[-1]))
        return scan.ranked(k, pl.concat([scan.HITS.schema.to_frame(), *index.hits(plan, probes)]))

    return scan.Found(*map(np.concatenate, zip(*on_every_core(candidates_of, batches), strict=True)))


@dataclass(frozen=True)
class _ScannedReads(Reads):
    """Gives the candidates that a scan has found."""

    found: scan.Found

    def candidates(self, ids: Ints) -> Candidates:
        wanted = is_among(self.found.records, ids)
        return Candidates(self.found.records[wanted], self.found.others[wanted], np.empty(0, np.int64))


def _batches(ids: Ints, size: int) -> Iterator[Ints]:
    return (ids[start : start + size] for start in range(0, len(ids), size))

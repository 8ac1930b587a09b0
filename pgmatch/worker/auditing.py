"""What an audit is drawn from: the stored entities, and the scores of all candidates within and between them."""

import numpy as np
import polars as pl

from pgmatch.compare.records import Floats, Labels
from pgmatch.learning.audit_sample import Population, affinities
from pgmatch.worker.matcher import Matcher
from pgmatch.worker.neighbourhood import Scoring
from pgmatch.worker.queries.reading import Members

RECORDS_PER_BATCH = 20_000


def population(matcher: Matcher, members: Members) -> Population:
    """The candidates are scored again, because many missed matches score too low to be stored."""
    no_scores: Floats = np.empty(0, np.float32)
    scoring, parts = Scoring(matcher), [affinities(members.entities, Labels.none().pairs, no_scores)]
    for start in range(0, len(members.ids), RECORDS_PER_BATCH):
        candidates = scoring.candidates_of(members.ids[start : start + RECORDS_PER_BATCH])
        parts.append(affinities(members.entities, candidates.among(members.ids), candidates.scores))
    rules = matcher.rules
    uncompared = frozenset(range(1, len(matcher.setup.sources) + 1)) if rules.across_only else rules.known_free
    return Population(members.entities, members.sources, uncompared, pl.concat(parts))

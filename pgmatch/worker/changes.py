"""Absorbing a batch of queued changes."""

import numpy as np

from pgmatch.matching.records import Ints
from pgmatch.worker.matcher import Edges, Matcher
from pgmatch.worker.neighbourhood import Scoring, distinct
from pgmatch.worker.results import LOWEST_STORED, relink


def absorb(matcher: Matcher, entries: Ints) -> None:
    """Bring records, edges, entities and flags up to date with these claimed entries, and dequeue them."""
    scope = seeds = distinct(*matcher.call("absorb", entries))
    if len(seeds):
        scoring = Scoring(matcher)
        new = scoring.candidates_of(seeds)
        strong = new[new.scores >= matcher.threshold]
        scope = matcher.call("scope", distinct(seeds, strong.left, strong.right), matcher.threshold)[0]
        inside = np.isin(new.left, scope) & np.isin(new.right, scope)
        outside = new[~inside & (new.scores >= LOWEST_STORED)]
        if len(outside.left):
            accepted = np.zeros(len(outside.left), np.bool_)
            matcher.call("put_edges", False, outside.left, outside.right, outside.scores, accepted)
        relink(matcher, scoring, Edges.join([new[inside], matcher.edges(scope)]), scope)
    matcher.call("finish_batch", matcher.build, entries, scope)

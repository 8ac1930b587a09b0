"""Given names, which also have nicknames, and forms for men and for women."""

from functools import cache

import numpy as np
import polars as pl
from nicknames import NickNamer

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.kinds import names
from pgmatch.compare.levels import DIFFERENT, EQUIVALENT, HALF
from pgmatch.compare.records import Bools
from pgmatch.domain import languages

FEMININE = languages.words("feminine_endings")


def grade(kind: str, edits: Edits) -> Graded:
    return names.word_by_word(edits, _one_name)


def _one_name(edits: Edits) -> Graded:
    pairs, known = _nicknames()
    nickname = (edits.left + "|" + edits.right).is_in(pairs).to_numpy()
    both_known = (edits.left.is_in(known) & edits.right.is_in(known)).to_numpy()
    rules = [
        (nickname, EQUIVALENT),
        (_his_and_hers(edits, known), DIFFERENT),
        (both_known & (edits.count == 1) & (edits.long <= 5) & ~edits.inside, HALF),  # Mark and Mary are no typo
    ]
    by_spelling, similarity = names.by_spelling(edits)
    return rules + by_spelling, similarity


@cache
def _nicknames() -> tuple[pl.Series, pl.Series]:
    """Each name with each of its nicknames, both ways round, and all those names."""
    tables = [*NickNamer.default_lookup().items(), *languages.groups("nicknames").items()]
    pairs = [(name, nickname) for name, nicknames in tables for nickname in nicknames]
    both_ways = [f"{one}|{other}" for pair in pairs for one, other in (pair, pair[::-1])]
    return pl.Series(both_ways).implode(), pl.Series(sorted({name for pair in pairs for name in pair})).implode()


def _his_and_hers(edits: Edits, known: pl.Series) -> Bools:
    """Mario and Maria, Paul and Paula, or their like in Cyrillic, where any name can have both forms."""
    found = np.zeros(len(edits.count), np.bool_)
    near = np.flatnonzero((edits.count <= 4) & (edits.prefix >= edits.short - 1))
    both, his, hers = (edits.left.gather(near), edits.right.gather(near)), pl.col("his"), pl.col("hers")
    lengthened = hers.str.starts_with(his) & hers.str.strip_prefix(his).is_in(FEMININE) & his.is_in(known)
    cyrillic = (his + "а" == hers) | (his.str.replace("й$", "я") == hers)
    for one, other in (both, both[::-1]):
        pairs = pl.DataFrame({"his": one, "hers": other})
        found[near] |= pairs.select(lengthened | cyrillic | (his.str.replace("o$", "a") == hers)).to_series().to_numpy()
    return found

"""Web addresses: a registered domain, then any subdomain and path.

They are copied and seldom typed, so a domain that is spelt nearly the same is another site.
"""

import numpy as np
import polars as pl

from pgmatch.compare.edits import Edits, Graded
from pgmatch.compare.levels import EQUIVALENT, FAINT, HALF


def grade(kind: str, edits: Edits) -> Graded:
    left, right = (pl.lit(side).str.replace(" /", "/", literal=True) for side in (edits.left, edits.right))

    def same(pattern: str) -> pl.Expr:
        return left.str.extract(pattern) == right.str.extract(pattern)

    found = pl.select(
        page_of_site=left.str.starts_with(right + "/") | right.str.starts_with(left + "/"),
        same_domain=(pl.lit(edits.left).str.extract(r"^(\S+)") == pl.lit(edits.right).str.extract(r"^(\S+)")),
        either_bare=~(pl.lit(edits.left).str.contains(" ") & pl.lit(edits.right).str.contains(" ")),
        same_name=same(r"^([^.]+)") & ~(left + right).str.contains("/"),
    )
    page_of_site, same_domain, either_bare, same_name = (column.to_numpy() for column in found)
    rules = [
        (page_of_site, EQUIVALENT),
        (same_domain & either_bare, HALF),  # a campus or a department, which may be a body of its own
        (same_domain | same_name, FAINT),  # two pages of one host, or larch.com and larch.de
    ]
    return rules, np.select([rule for rule, _ in rules], [0.9, 0.6, 0.4], 0).astype(np.float32)

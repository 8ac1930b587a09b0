"""Family names that have one form for men and another for women, such as Ivanov and Ivanova."""

import numpy as np
import polars as pl

from pgmatch.compare.records import Bools, Pairs
from pgmatch.domain import languages

_HIS_ENDINGS = languages.group_of("family_forms")
_HER_ENDING = f"(?:{'|'.join(_HIS_ENDINGS)})$"


class FamilyForms:
    def __init__(self, given: pl.Series, family: pl.Series) -> None:
        self.given, self.family = given, family
        self.feminine = family.str.contains(_HER_ENDING).fill_null(False).to_numpy()

    def couples(self, pairs: Pairs, same_given_name: Bools) -> Bools:
        """Which pairs have the two forms of one name, and so are a man and a woman.

        Anna Ivanov is only Anna Ivanova abroad, so a given name that both spell out overrules an ending. It does not
        overrule Singh and Kaur, whose bearers share their given names.
        """
        found = self.feminine[pairs.left] != self.feminine[pairs.right]
        ends = np.stack([pairs.left[found], pairs.right[found]])
        her, him = np.where(self.feminine[ends[0]], ends, ends[::-1])
        hers = self.family.gather(her)
        stem, ending = hers.str.replace(_HER_ENDING, ""), hers.str.extract(_HER_ENDING, 0)
        two_forms = stem + ending.replace(_HIS_ENDINGS) == self.family.gather(him)
        abroad = pl.Series(same_given_name[found]) & (self.given.gather(her).str.len_chars() > 1) & (stem != "")
        found[found] = (two_forms & ~abroad).fill_null(False).to_numpy()
        return np.asarray(found)

"""Names that lead from one thing to another, such as HDMI to VGA. A set of words loses which way."""

import polars as pl

from pgmatch.compare.records import Bools
from pgmatch.domain import languages

_PARTS = rf"(?<start>\S+) (?:{'|'.join(languages.words('direction_words'))}) (?<rest>.+)"


def opposed(left: pl.Series, right: pl.Series) -> Bools:
    """Per pair: whether each name leads to where the other starts."""
    one, other = (names.str.extract_groups(_PARTS).struct.unnest() for names in (left, right))
    there, back = (a["rest"].str.split(" ").list.contains(b["start"]) for a, b in ((one, other), (other, one)))
    return (there & back & (one["start"] != other["start"])).fill_null(False).to_numpy()

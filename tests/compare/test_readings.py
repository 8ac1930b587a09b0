"""Choosing the best pair among several values."""

import numpy as np
import polars as pl
import pytest

from pgmatch.compare.evidence import Comparer
from pgmatch.compare.levels import EXACT, TYPO
from pgmatch.compare.profiles import Profiles
from pgmatch.compare.records import Field, Pairs, Records
from pgmatch.learning.describing import describe


def first_against_the_rest(kinds, *rows):
    values = pl.DataFrame(rows, dict.fromkeys(kinds, pl.String), orient="row")
    records = Records(np.arange(len(rows)), np.ones(len(rows), np.int64), values)
    profiles = Profiles(describe([Field(kind, kind) for kind in kinds], records), records)
    others = np.arange(1, len(rows))
    return Comparer(profiles, profiles.count(records.ids))(Pairs(0 * others, others))


def test_each_field_takes_its_own_best_pair():
    evidence = first_against_the_rest(
        ["organisation", "email", "phone"],
        ["larch timber\nholt marine", "a@x.test\nb@x.test\njana@y.test", "\n4155550101"],
        ["okoye foods\nholt marine", "jana@y.test", "4155550107"],
    )
    assert evidence.levels[:, 0].tolist() == [EXACT, EXACT, TYPO]


def test_a_shared_value_says_less_among_more_values():
    evidence = first_against_the_rest(["email"], ["a@x.test"], ["a@x.test"], ["a@x.test\nb@y.test\nc@z.test"])
    assert evidence.surprise[0, 0] - evidence.surprise[0, 1] == pytest.approx(np.log(3))


def test_an_address_is_no_mix_of_several():
    evidence = first_against_the_rest(
        ["organisation", "address", "postcode"],
        ["larch", "1 elm st\n77 harbour rd", "30301\n98104"],
        ["holt", "1 elm st", "98104"],
        ["okoye", "77 harbour rd", "98104"],
    )
    assert (evidence.levels[1:3] == EXACT).sum(axis=0).tolist() == [1, 2]

import numpy as np
import polars as pl
import pytest

from pgmatch.compare.records import Field, Labels
from pgmatch.compare.similarities import MENU, SIMILARITIES, measure
from pgmatch.errors import PgmatchError
from pgmatch.learning.training import train
from pgmatch.model.fitted import Rules
from tests.tables import FIRMS, Table, pairs_of


@pytest.mark.parametrize(
    ("name", "left", "right", "expected"),
    [
        ("exact", "anna", "anne", 0),
        ("levenshtein", "kitten", "sitting", 4 / 7),
        ("jaro", "martha", "marhta", 0.9444),
        ("jaro_winkler", "martha", "marhta", 0.9611),
        ("jaccard", "oak bar stool", "oak stool red", 2 / 4),
        ("jaccard", "anna", "anne", 2 / 3),
        ("cosine", "oak|stool", "oak bar stool red", 2 / 8**0.5),
        ("needleman_wunsch", "oakstool", "oaksstoel", (7 - 2) / 9),
        ("smith_waterman", "stool", "oak stool red", 1),
        ("monge_elkan", "martha oak", "oak marhta", (1 + 0.9611) / 2),
        ("absolute_difference", "10", "13", 1 / 4),
    ],
)
def test_known_values(name, left, right, expected):
    assert measure(MENU[name], pl.Series([left, right]), pl.Series([right, left])) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", SIMILARITIES)
def test_equal_values_score_one_and_a_missing_value_is_no_evidence(name):
    found = measure(MENU[name], pl.Series(["12", None, None]), pl.Series(["12", "12", None]))
    np.testing.assert_array_equal(found, [1, np.nan, np.nan])


def test_chosen_similarities_replace_those_of_the_kind():
    table = Table(FIRMS, [("alder mills ltd",), ("alder mills ltd",), ("alder mlils ltd",)])
    fields = [Field("name", "organisation", ("exact",))]
    model = train(table.records, fields, table.candidates, Labels.none(), Rules())
    assert table.groups().tolist() == [0, 0, 0]
    assert table.groups(model).tolist() == [0, 0, 2]
    features = model.scorer(table.records, table.candidates).features(pairs_of((0, 2)))
    assert [name for name in features.names if name.endswith("[name]")] == ["exact [name]"]


def test_an_unknown_similarity_is_refused_with_the_menu():
    table = Table(FIRMS, [])
    with pytest.raises(PgmatchError, match=r'"soundex".*jaro_winkler'):
        train(table.records, [Field("name", "organisation", ("soundex",))], table.candidates, Labels.none(), Rules())

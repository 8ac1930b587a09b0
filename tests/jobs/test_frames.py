import datetime
import decimal
import uuid

import numpy as np
import pandas
import polars as pl
import pyarrow

import pgmatch
from pgmatch.files import cells
from pgmatch.files.frames import Original
from tests.people import GROUPS, groups, people

OURS = ["entity_id", "entity_size", "match_score"]


def in_pandas():
    """With an index that is out of order and repeats, and types that Polars lacks."""
    frame = people().to_pandas().astype({"city": "category", "id": "Int64", "email": object})
    frame["birth_date"] = pandas.to_datetime(frame["birth_date"])
    frame[7] = "<script>"
    return frame.set_axis(pandas.Index([f"r{n % 40}" for n in reversed(range(45))], name="label"))


def test_a_pandas_frame_comes_back_with_its_index_and_types(database):
    frame = in_pandas()
    result = pgmatch.dedupe(frame, database=database)
    pandas.testing.assert_frame_equal(frame, in_pandas())
    pandas.testing.assert_frame_equal(result.rows.drop(columns=OURS), frame)
    assert groups(result.rows["entity_id"]) == GROUPS
    assert list(result.rows.dtypes[OURS]) == ["int64", "int64", "float64"]
    html = result._repr_html_()
    assert "45 rows, 40 entities" in html and "10 of 45 rows" in html and "<script>" not in html


def test_an_arrow_table_comes_back_as_one(database):
    table = people().to_arrow()
    table = table.set_column(0, "id", table["id"].cast(pyarrow.int16()))
    result = pgmatch.dedupe(table, database=database).rows
    assert result.drop_columns(OURS).equals(table)
    assert groups(result["entity_id"].to_pylist()) == GROUPS


def test_a_polars_column_of_objects_is_matched_as_text():
    assert cells.as_text(pl.Series([uuid.UUID(int=1), None], dtype=pl.Object)).to_list() == [
        str(uuid.UUID(int=1)),
        None,
    ]


def test_a_link_keeps_each_sides_types_and_takes_ids_from_an_index(database):
    left, right = in_pandas()[:30], in_pandas()[20:40].set_index("id")[::-1]
    labels = pandas.DataFrame({"left_id": [21], "right_id": [21], "label": [1.0]})
    links = pgmatch.link(left, right, database=database, labels=labels).rows
    assert list(links["left_id"]) == list(links["right_id"]) == [str(n) for n in range(21, 31)]
    for side in ("left", "right"):
        for name in ("city", "birth_date"):
            expected = left[name][20:].reset_index(drop=True).rename(f"{side}_{name}")
            pandas.testing.assert_series_equal(links[f"{side}_{name}"], expected)


def test_pandas_values_are_read_as_their_users_mean_them():
    frame = pandas.DataFrame(
        {
            "zip": [98101, np.nan],
            "mixed": [12.0, "12b"],
            "born": pandas.to_datetime([datetime.date(1980, 3, 24), None]),
            "price": [decimal.Decimal("1.10"), pandas.NA],
            "tags": [np.array(["a", "b"]), None],
        }
    )
    assert Original.of(frame).to_polars().rows() == [
        (98101, "12", "1980-03-24", "1.10", '["a", "b"]'),
        (None, "12b", None, None, None),
    ]
    assert Original.of(people().lazy()).to_polars().equals(people())
    assert Original.of(frame[:0]).like(pl.DataFrame({"a": ["x", None]}))["a"].isna().tolist() == [False, True]

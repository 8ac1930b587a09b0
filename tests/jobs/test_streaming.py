"""A large file is read, loaded and written in slices, with the result that it would have whole."""

import random

import polars as pl
import psycopg
import pytest
from psycopg import sql

import pgmatch
from pgmatch import PgmatchError
from pgmatch.database import imports
from pgmatch.files import reading, slices
from pgmatch.jobs import streaming
from pgmatch.jobs.choices import Choices
from tests.people import GROUPS, groups, people


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(slices, "LARGE_BYTES", 0)
    monkeypatch.setattr(slices, "SLICE_BYTES", 500)
    monkeypatch.setattr(imports, "FETCH_BYTES", 500)


@pytest.mark.parametrize("count", [0, 3, 2000])
def test_a_fetch_gives_every_row_or_the_error_that_cut_it_short(db, count):
    query = sql.SQL("SELECT n, 1 / (n - {}) FROM generate_series(1, {}) n")
    with pytest.raises(psycopg.errors.DivisionByZero):
        imports.fetch(db, query.format(count + 1, count + 1), ["n", "share"])
    assert imports.fetch(db, query.format(0, count), ["n", "share"])["n"].to_list() == list(range(1, count + 1))


def test_slices_have_the_rows_of_the_whole_file_or_the_file_is_left_to_be_read_whole(tmp_path):
    regular = ["", "Elm", "Zoë", '"a{}b"', '"two\nlines"', '"5"" disk"', '""', " "]
    irregular = ['5" disk', '"a\\"b"', "one\rtwo", "a{}b{}c", "\udce9", '"open']
    path, streamed = tmp_path / "in.csv", 0
    for seed in range(60):
        rng = random.Random(seed)
        separator = rng.choice(",;|\t")
        rows = [["name", "city", "note"], *(rng.choices(regular, k=3) for _ in range(150))]
        if seed % 2:
            rng.choice(rows[100:])[rng.randrange(3)] = rng.choice(irregular)
        text = rng.choice(["\n", "\r\n"]).join(map(separator.join, rows)).replace("{}", separator)
        path.write_bytes((rng.choice(["", "\ufeff"]) + text).encode(errors="surrogateescape"))
        if large := streaming.open_large(path, Choices()):
            streamed += 1
            assert len(parts := list(large.file.slices())) > 1
            assert pl.concat(parts).equals(reading.read(path)), seed
    assert streamed > 15


@pytest.mark.parametrize(("last", "fault"), [("0", "records 1 and 201 have the same id"), ("", "record 201 has no id")])
def test_ids_are_checked_across_slices(tmp_path, last, fault):
    pl.DataFrame({"id": [*map(str, range(200)), last], "name": "Jana Roth"}).write_csv(path := tmp_path / "in.csv")
    assert streaming.open_large(path, Choices()).key == [imports.ROW]
    with pytest.raises(PgmatchError, match=fault):
        streaming.open_large(path, Choices(id="id"))


def test_a_streamed_file_comes_out_as_a_held_one_does(database, tmp_path, monkeypatch):
    frame = people().with_columns(entity_size=pl.lit("=1+1"))
    frame.write_csv(tmp_path / "in.csv")
    monkeypatch.setattr(reading, "read", None)
    result = pgmatch.dedupe(tmp_path / "in.csv", database=database, name="big", out=tmp_path / "out.csv", stream=True)
    assert (result.rows, result.row_count) == (None, frame.height)
    held = pgmatch.export("big", database=database, out=tmp_path / "held.csv")
    assert held[frame.columns].equals(frame) and groups(held["entity_id"]) == GROUPS
    assert (tmp_path / "out.csv").read_bytes() == (tmp_path / "held.csv").read_bytes()

import datetime
import os

import openpyxl
import polars as pl
import pytest

from pgmatch.errors import PgmatchError
from pgmatch.files import cells, writing
from pgmatch.files.reading import read

FORMULAS = ["=1+1", "+cmd|' /C calc'!A0", "-2+3+A1", "@SUM(A1)", "\t=1", " =1", "-1+cmd|x!A0"]
HARMLESS = ["-12.5", "+1 (555) 010-0199 x12", "-1.234,50 €", "-2e-3", "+44 20 7946 0000", "-", "007", "a=b", "'quoted"]


@pytest.mark.parametrize(
    "name",
    ["out.csv", "out.TSV", "out.csv.gz", "out.tsv.gz", "out.xlsx", "out.parquet", "out", "out.json", "out.jsonl.gz"],
)
def test_every_format_reads_back_the_same(tmp_path, name, monkeypatch):
    monkeypatch.setattr(writing, "SLICE_ROWS", 1)
    frame = pl.DataFrame(
        {
            "id": ["007", "9007199254740993"],
            "^name$": ['Zoë "Z", a\tb', "<r>two\nlines</r>"],
            "*": [None, "http://example.com"],
        }
    )
    writing.write(frame, tmp_path / name)
    assert read(tmp_path / name).equals(frame)
    assert os.listdir(tmp_path) == [name]


def test_formulas_are_escaped_but_numbers_phones_and_ids_are_not(tmp_path):
    frame = pl.DataFrame({"id": FORMULAS + HARMLESS, "=text": FORMULAS + HARMLESS})
    writing.write(frame, tmp_path / "out.csv", ids=["id"])
    assert read(tmp_path / "out.csv").to_dict(as_series=False) == {
        "id": FORMULAS + HARMLESS,
        "'=text": [f"'{formula}" for formula in FORMULAS] + HARMLESS,
    }
    writing.write(frame, tmp_path / "raw.csv", raw=True)
    assert read(tmp_path / "raw.csv").equals(frame)


def test_a_sheet_has_text_cells_and_only_exact_numbers(tmp_path):
    frame = pl.DataFrame(
        {"=text": ["=1+1"], "array": ["{=A1}"], "size": [2], "big": [2**53 + 1], "odd": [float("nan")]}
    )
    writing.write(frame, tmp_path / "out.xlsx")
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.rows
    assert {cell.data_type for cell in header} == {"s"}
    assert [(cell.value, cell.data_type) for cell in row] == [
        ("=1+1", "s"), ("{=A1}", "s"), (2, "n"), ("9007199254740993", "s"), ("NaN", "s"),
    ]  # fmt: skip


def test_parquet_types_become_text_in_csv(tmp_path):
    frame = pl.DataFrame(
        {"tags": [["a", "b"], None], "bytes": [b"\x01", None], "wait": [datetime.timedelta(hours=1), None], "n": [1, 2]}
    ).with_columns(kind=pl.Series(["=a", None], dtype=pl.Categorical))
    writing.write(frame, tmp_path / "out.csv")
    assert read(tmp_path / "out.csv").rows() == [('["a","b"]', "01", "PT1H", "1", "'=a"), (None, None, None, "2", None)]


def test_a_terminal_gets_no_control_characters():
    shown = cells.without_controls(pl.DataFrame({"\x1b[2J": ["\x1b]0;title\x07\x9b"], "n": [1]}))
    assert shown.to_dict(as_series=False) == {"\ufffd[2J": ["\ufffd]0;title\ufffd\ufffd"], "n": [1]}


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    (path := tmp_path / "out.xlsx").write_text("precious")
    with pytest.raises(PgmatchError, match="too long for a sheet"):
        writing.write(pl.DataFrame({"text": ["x" * 40_000]}), path)
    with pytest.raises(KeyboardInterrupt), writing.destination(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert (os.listdir(tmp_path), path.read_text()) == (["out.xlsx"], "precious")


def test_a_replaced_file_keeps_its_mode_and_its_links(tmp_path):
    (path := tmp_path / "private.csv").touch(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    writing.write(pl.DataFrame({"a": [1]}), link)
    assert (link.is_symlink(), path.read_text(), path.stat().st_mode & 0o777) == (True, "a\n1\n", 0o600)


@pytest.mark.parametrize(
    ("name", "message"),
    [("out.xml", "End its name"), ("out.xlsx.gz", "End its name"), ("no/out.csv", "folder"), ("", "folder")],
)
def test_a_bad_destination_is_refused_at_once(tmp_path, name, message):
    with pytest.raises(PgmatchError, match=message):
        writing.check(tmp_path / name)

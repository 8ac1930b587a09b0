import csv
import datetime
import gzip
import io

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings, strategies as st

from pgmatch.errors import PgmatchError
from pgmatch.files import delimited, layout
from pgmatch.files.reading import read

HEADER = ["id", "name", "zip", "amount"]
ROWS = [
    ("007", "Núñez, Hélène", "01234", "1,5"),
    ("7", 'Søren "Bob" O’Neil', None, "9007199254740993"),
    ("8", "NA", "NULL", "1e3"),
]


def saved(rows=(HEADER, *ROWS), **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n"} | dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def file(tmp_path):
    def write(content, name="people.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


SAVED_FORMS = {
    "plain": saved(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "windows line ends": saved(lineterminator="\r\n"),
    "old mac line ends": saved(lineterminator="\r"),
    "no last line end": saved().rstrip(),
    "byte-order mark": saved(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "windows-1252": saved(delimiter=";").encode("cp1252"),
    "utf-16": saved(delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(saved().encode()),
    "announced separator": "sep=;\n" + saved(delimiter=";"),
    "title": "Customers, spring\n\n" + saved(delimiter=";"),
    "padded title": "Customers,,,\n,,,\n" + saved(),
    "export notes": "Exported by,Accounts\nDate,2024-05-01\nRows,3\n" + saved(),
    "group headings": ",Person,,Money\n" + saved(),
    "empty rows": saved([HEADER, [], ROWS[0], [""] * 4, [" "], *ROWS[1:], [], []]),
    "empty last column": saved([[*row, ""] for row in [HEADER, *ROWS]]),
    "separator after each record": saved([HEADER, *([*row, ""] for row in ROWS)]),
    "spaces in the header": saved([[f"{name} " for name in HEADER], *ROWS]),
    "space after separators": saved(delimiter="\0")
    .replace("\0", ", ")
    .replace("Núñez, Hélène", '"Núñez, Hélène"')
    .replace("1,5", '"1,5"'),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_every_way_of_saving_gives_the_same_cells(file, form):
    frame = read(file(SAVED_FORMS[form]))
    assert (frame.columns, frame.rows()) == (HEADER, ROWS)


def test_stray_quotes_in_unquoted_tabs_swallow_no_row(file):
    rows = [("1", '"Bud" Smith'), ("2", '"The Rock'), ("3", "Al Green"), ("4", 'Pipe 3"')]
    assert read(file("id\tname\n" + "\r\n".join(map("\t".join, rows)))).rows() == rows
    rows = [("1", 'two\n"lines"'), ("2", "a\ttab")]
    assert read(file(saved([("id", "name"), *rows], delimiter="\t"))).rows() == rows


def test_a_file_that_starts_with_a_record_is_refused(file):
    with pytest.raises(PgmatchError, match="starts with a record"):
        read(file("Ann Lee,ann@example.com\nBo Chen,bo@example.com\n"))


@pytest.mark.parametrize(("name", "encoding"), [("Groß €5", "cp1252"), ("é", "utf-8"), ("青松书店", "utf-8")])
def test_encodings_are_told_from_the_whole_file(file, name, encoding):
    text = "id,name\n" + "1,Ann Lee\n" * 30_000 + f"2,{name}\n"
    assert read(file(text.encode(encoding)))["name"][-1] == name


def test_a_guessed_encoding_is_announced_and_can_be_overruled(file, caplog):
    path = file("id,name\n1,Łukasz Dvořák\n".encode("cp1250"))
    read(path)
    assert "--encoding" in caplog.text
    assert read(path, encoding="cp1250")["name"][0] == "Łukasz Dvořák"


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("name\nAcme, Inc\nBolt\nCog; Ltd\n", ["name"], [("Acme, Inc",), ("Bolt",), ("Cog; Ltd",)]),
        ('id,item\n1,5" nail\n2,6" nail\n', ["id", "item"], [("1", '5" nail'), ("2", '6" nail')]),
        ('id,note\n1,"two\r\nlines"\n2\n', ["id", "note"], [("1", "two\r\nlines"), ("2", None)]),
        (",name\n0,Ann\n1,Bo\n", ["column_1", "name"], [("0", "Ann"), ("1", "Bo")]),
        ("a,a,a_2,\n1,2,3,4\n", ["a", "a_3", "a_2", "column_4"], [("1", "2", "3", "4")]),
        ("id,name,city\n", ["id", "name", "city"], []),
        ("id,a,b,c\n1,,,\n2,x,y,z\n", ["id", "a", "b", "c"], [("1", None, None, None), ("2", "x", "y", "z")]),
        ("id,name,\n1,Ann,x\n2,Bo,y\n", ["id", "name", "column_3"], [("1", "Ann", "x"), ("2", "Bo", "y")]),
        ("name;tags\nAnn;a,b,c\nBo;d,e,f\n", ["name", "tags"], [("Ann", "a,b,c"), ("Bo", "d,e,f")]),
        ("id,tags\n1,a|b|c\n2,d|e|f\n", ["id", "tags"], [("1", "a|b|c"), ("2", "d|e|f")]),
        ("Export\nBy,Accounts\n\na,b,c\n1,2,3\n4,5,6\n", ["a", "b", "c"], [("1", "2", "3"), ("4", "5", "6")]),
        ("name\nLee, Ann\nWu, Bo\n", ["name"], [("Lee, Ann",), ("Wu, Bo",)]),
    ],
)
def test_unusual_shapes(file, text, columns, rows):
    frame = read(file(text))
    assert (frame.columns, frame.rows()) == (columns, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("id,name\n1,Ann\n2,Lee, Bo\n3,Cy\n", "Line 3 of people.csv has 3 cells"),
        ('id,name\n1,"Ann\n2,Bo\n', "quote on line 2"),
        (gzip.compress(saved().encode())[:-12], "damaged or incomplete"),
        (b"PK\x03\x04 cut short", "not an xlsx workbook"),
        (b"PAR1 cut short PAR1", "damaged or incomplete"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "--encoding"),
    ],
)
def test_a_broken_file_is_refused_with_its_fault(file, content, message):
    with pytest.raises(PgmatchError, match=message):
        read(file(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PgmatchError, match=r"gone\.csv: No such file"):
        read(tmp_path / "gone.csv")


def test_a_workbook_gives_what_its_cells_show(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Spring export")
        sheet = book.add_worksheet("People")
        sheet.write(0, 1, "Customers")
        sheet.write_row(2, 1, ["id", "zip", "born", "phone", "share", "note"])
        sheet.write_row(4, 1, ["007", None, None, 14155550199, 0.1234567890123, "a\rb"])
        sheet.write(4, 2, 1234, book.add_format({"num_format": "00000"}))
        sheet.write(4, 3, datetime.date(1980, 3, 24), book.add_format({"num_format": "dd/mm/yy"}))
    assert read(path).rows() == [("007", "01234", "1980-03-24", "14155550199", "0.1234567890123", "a\rb")]
    assert read(path, sheet="Cover").columns == ["Spring export"]
    with pytest.raises(PgmatchError, match="Choose from: Cover, People"):
        read(path, sheet="Orders")


def test_parquet_keeps_its_types(tmp_path):
    frame = pl.DataFrame({"id": [2**62], "born": [datetime.date(1980, 3, 24)], "tags": [["a", "b"]]})
    frame.write_parquet(tmp_path / "any.name")
    assert read(tmp_path / "any.name").equals(frame)


CELLS = st.text(st.characters(codec="utf-8") | st.sampled_from(',;"\n\r\t '), max_size=6)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=5), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(cells, separator):
    rows = [(str(number), *row) for number, row in enumerate(cells)]
    data = saved([("id", "a", "b"), *rows], delimiter=separator, lineterminator="\r\n").encode()
    assert delimited.read(data, "utf-8", "file").fill_null("").rows() == rows


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["a", "a_2", "a_3", "b"])))
def test_distinct_names_keep_every_first_use(names):
    result = layout.distinct(names)
    assert len(set(result)) == len(names)
    assert all(result[names.index(name)] == name for name in names)

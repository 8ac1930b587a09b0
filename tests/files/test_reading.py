import bz2
import csv
import datetime
import gzip
import io
import json
import lzma
import zipfile

import openpyxl
import pandas
import polars as pl
import pytest
import xlsxwriter
import xlwt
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
RECORDS = [dict(zip(HEADER, row, strict=True)) for row in ROWS]


def zipped(files):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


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
    "utf-16 with no mark": saved().encode("utf-16-le"),
    "utf-16, big end first": ("\ufeff" + saved()).encode("utf-16-be"),
    "end-of-file mark": saved() + "\x1a",
    "backslashes before quotes": saved(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "backslashes for quoting": saved(quoting=csv.QUOTE_NONE, escapechar="\\"),
    "bzip2": bz2.compress(saved().encode()),
    "xz": lzma.compress(saved().encode()),
    "zip": zipped({"out/a.csv": saved(), "__MACOSX/out/._a.csv": "", "README.txt": "Spring export"}),
    "gzip in a zip": zipped({"a.csv.gz": gzip.compress(saved().encode())}),
    "json": json.dumps(RECORDS, indent=2),
    "json lines": "".join(json.dumps(record, ensure_ascii=False) + "\r\n" for record in RECORDS).encode("utf-8-sig"),
    "wrapped json": json.dumps({"count": 3, "result": {"data": RECORDS}}),
    "json under a comment": "// spring\n" + json.dumps(RECORDS),
    "fenced json": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "fenced csv": f"```\n{saved()}```",
    "json arrays": json.dumps([HEADER, *ROWS]),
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


@pytest.mark.parametrize(
    "text",
    [
        "Ann Lee,ann@example.com\nBo Chen,bo@example.com\n",
        "1,Zuleika Vane,Ely\n2,Bo Chen,York\n",
        "Zuleika Vane,4 Mill Lane\nBo Chen,17 High Street\n",
        "Zuleika,Vane,York\nBo,Chen,York\n",
        "Larch Timber Ltd\nHolt Marine\n",
        "Old Mill Arena\nRiver Park\nNorth Arena\n",
        "Mary Vane\nBo Chen\n",
        "Oak stool,7,\nPine table,12.50,4\nAsh shelf,3,4\n",
    ],
)
def test_a_file_that_starts_with_a_record_is_refused_until_it_is_said_to_have_no_header(file, text):
    with pytest.raises(PgmatchError, match=r"starts with a record.*--header 0"):
        read(file(text))
    assert read(file(text), header=0).height == text.count("\n")
    assert read(file(text), header=1).height == text.count("\n") - 1


def test_a_first_row_that_could_be_either_is_announced(file, caplog):
    assert read(file("Quillon\nZarbo\n")).columns == ["Quillon"]
    assert "--header 0" in caplog.text


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Łukasz Wójcik", "Jiří Dvořák", "Małgorzata Dąbrowska"]),
        ("cp1251", ["Ольга Сидорова", "Иван Смирнов"]),
        ("cp1252", ["Hélène Lefèvre", "Søren Ågård", "José Núñez"]),
        ("cp932", ["山田太郎", "佐藤花子", "たなか"]),
        ("gb18030", ["王伟", "北京市", "张丽", "刘洋"]),
    ],
)
def test_a_few_names_among_many_plain_rows_tell_a_code_page(file, encoding, names):
    text = "id,name\n" + "1,Ann Lee\n" * 500 + "".join(f"2,{name}\n" for name in names)
    assert read(file(text.encode(encoding)))["name"][500:].to_list() == names


@pytest.mark.parametrize(("unicode_rows", "other_rows"), [(1, 300), (300, 1), (3000, 1)])
def test_a_mix_of_encodings_is_refused_with_the_line(file, unicode_rows, other_rows):
    row = "1,Hélène Müller\n"
    with pytest.raises(PgmatchError, match=rf"(?i)line {unicode_rows + 2}\b"):
        read(file(("id,name\n" + row * unicode_rows).encode() + (row * other_rows).encode("cp1252")))


@pytest.mark.parametrize(("name", "encoding"), [("Groß €5", "cp1252"), ("é", "utf-8"), ("青松书店", "utf-8")])
def test_encodings_are_told_from_the_whole_file(file, name, encoding):
    text = "id,name\n" + "1,Ann Lee\n" * 30_000 + f"2,{name}\n"
    assert read(file(text.encode(encoding)))["name"][-1] == name


def test_a_guessed_encoding_is_announced_and_can_be_overruled(file, caplog):
    path = file("id,name\n1,Şükrü Doğan\n".encode("cp1254"))
    read(path)
    assert "--encoding" in caplog.text
    assert read(path, encoding="cp1254")["name"][0] == "Şükrü Doğan"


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
        (
            "name,,\nZuleika Vane,Ely,red\nBo Chen,York,tan\n",
            ["name", "column_2", "column_3"],
            [("Zuleika Vane", "Ely", "red"), ("Bo Chen", "York", "tan")],
        ),
        (
            "who,,\nAnn,1980-01-02,x\nBo,1975-03-04,y\n",
            ["who", "column_2", "column_3"],
            [("Ann", "1980-01-02", "x"), ("Bo", "1975-03-04", "y")],
        ),
        ("land,2019,2020\nPeru,3,4\n", ["land", "2019", "2020"], [("Peru", "3", "4")]),
        ("[id],[name]\n1,Ann\n", ["[id]", "[name]"], [("1", "Ann")]),
        ('id,path\n1,"C:\\a\\"\n2,"D:\\"\n', ["id", "path"], [("1", "C:\\a\\"), ("2", "D:\\")]),
        ('id,item\n1,"5\\" nail"\n2,C:\\a\n', ["id", "item"], [("1", '5" nail'), ("2", "C:\\a")]),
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
        (b"PK\x03\x04 cut short", "damaged or incomplete"),
        ("<table><tr><td>Ann, Lee</td></tr></table>", "is an HTML page"),
        ("<!DOCTYPE html>\n<title>a, b</title>".encode("utf-16"), "is an HTML page"),
        ('<?xml version="1.0"?>\n<people/>', "is an XML document"),
        (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n", "is a PDF"),
        ("-- dump\nCREATE TABLE a (b int, c int);\n", "is an SQL script"),
        ("| id | name |\n|---|---|\n| 1 | Ann |\n", "Markdown"),
        (b"SQLite format 3\0" + bytes(200), "sqlite3"),
        (zipped({"word/document.xml": ""}), "is a Word document"),
        (zipped({"a.csv": saved(), "b.csv": saved()}), "zip of 2 files"),
        (zipped({"xl/workbook.xml": "<"}), "not an xlsx workbook"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "no xls workbook"),
        ('{"id": 1}\n{"id": 2,}\n', "Line 2 of people.csv is not valid JSON"),
        ('["Ann", "Bo"]', "where a record should be"),
        ('{"a": [{"id": 1}], "b": [{"id": 2}]}', "several arrays of records: a, b"),
        ("[]", "is empty"),
        ("[" * 100_000, "JSON that cannot be read"),
        (gzip.compress(bytes(1 << 20)) * 70, "unpacks to over 64 MB"),
        (gzip.compress(b"a,b,c,d\n" + b"\n" * 5_000_000), "unpacks to over 64 MB"),
        ("x" * 20_000, "is not a table"),
        (saved([[f"c{n}" for n in range(1500)], range(1500)]), "more than 1,000 columns"),
        (b"PAR1 cut short PAR1", "damaged or incomplete"),
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "image/png"),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else repr(value)[:30],  # gzip stamps the time
)
def test_a_broken_file_is_refused_with_its_fault(file, content, message):
    with pytest.raises(PgmatchError, match=message):
        read(file(content))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PgmatchError, match=r"gone\.csv: No such file"):
        read(tmp_path / "gone.csv")


@pytest.mark.parametrize(("zip_format", "zip_code"), [("00000", "01234"), ("0", "1234")])  # each has its own reader
def test_a_workbook_gives_what_its_cells_show(tmp_path, zip_format, zip_code):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Cover").write(0, 0, "Spring export")
        sheet = book.add_worksheet("People")
        sheet.write(0, 1, "Customers")
        sheet.write_row(2, 1, ["id", "zip", "born", "phone", "share", "note"])
        sheet.write_row(4, 1, ["007", None, None, 14155550199, 0.1234567890123, "a\rb"])
        sheet.write(4, 2, 1234, book.add_format({"num_format": zip_format}))
        sheet.write(4, 3, datetime.date(1980, 3, 24), book.add_format({"num_format": "dd/mm/yy"}))
    assert read(path).rows() == [("007", zip_code, "1980-03-24", "14155550199", "0.1234567890123", "a\rb")]
    assert read(path, sheet="Cover").columns == ["Spring export"]
    with pytest.raises(PgmatchError, match="Choose from: Cover, People"):
        read(path, sheet="Orders")


@pytest.mark.parametrize("year", [1850, 1950])
def test_a_workbook_keeps_early_dates_and_the_numbers_of_its_columns(tmp_path, year):
    book = openpyxl.Workbook()
    book.active.append([None, "name", "born"])
    book.active.append([None, "Ann", datetime.date(year, 3, 24), "x"])
    book.save(path := tmp_path / "book.xlsx")
    assert read(path).to_dicts() == [{"name": "Ann", "born": f"{year}-03-24", "column_4": "x"}]


def test_a_stray_cell_far_from_the_table_costs_one_row_and_one_column(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["name", "Ann"])
        sheet.write("XFD20000", "x")
    assert read(path).to_dict(as_series=False) == {"name": ["Ann", None], "column_16384": [None, "x"]}


@pytest.mark.parametrize("form", ["xls", "ods"])
def test_other_workbooks_give_the_same_cells(tmp_path, form):
    rows = [[*HEADER, "born"], *([*row, datetime.date(1980, 3, 24)] for row in ROWS), [9, "Bo", 98101, 0.25, None]]
    if form == "ods":
        pandas.DataFrame(rows).to_excel(tmp_path / "book.ods", header=False, index=False)
    else:
        sheet = (book := xlwt.Workbook()).add_sheet("People")
        for line, row in enumerate(rows):
            for place, value in enumerate(row):
                sheet.write(line, place, value, xlwt.easyxf(num_format_str="D/M/YY" if place == 4 else "General"))
        book.save(tmp_path / "book.xls")
    expected = [*((*row, "1980-03-24") for row in ROWS), ("9", "Bo", "98101", "0.25", None)]
    assert read(tmp_path / f"book.{form}").rows() == expected


@pytest.mark.parametrize("rows", [90_000, 1_000_000])
def test_a_small_ods_of_a_vast_sheet_is_refused(file, rows):
    cell = '<table:table-cell office:value-type="string"><text:p>x</text:p></table:table-cell>'
    content = (
        f'<office:spreadsheet><table:table table:name="A"><table:table-row>{cell}</table:table-row>'
        f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell/></table:table-row><table:table-row>'
        f'<table:table-cell table:number-columns-repeated="1000"/>{cell}</table:table-row>'
        "</table:table></office:spreadsheet>"
    )
    parts = {"mimetype": "application/vnd.oasis.opendocument.spreadsheet", "META-INF/manifest.xml": ""}
    with pytest.raises(PgmatchError, match="stray cell"):
        read(file(zipped(parts | {"content.xml": content})))


def test_json_keeps_the_types_that_hold_its_values_exactly(file):
    records = [
        {"id": 1, "big": 2**70, "ok": True, "mixed": 1, "tags": ["a"], "home": {"city": "Ely"}, "orders": [{"n": 1}]},
        {"id": 2, "mixed": "b", "home": None, "late": 0.5},
    ]
    assert read(file(json.dumps(records))).to_dict(as_series=False) == {
        "id": [1, 2], "big": [str(2**70), None], "ok": [True, None], "mixed": ["1", "b"], "tags": [["a"], None],
        "home.city": ["Ely", None], "orders": ['[{"n": 1}]', None], "late": [None, 0.5],
    }  # fmt: skip


def test_parquet_keeps_its_types(tmp_path):
    frame = pl.DataFrame({"id": [2**62], "born": [datetime.date(1980, 3, 24)], "tags": [["a", "b"]]})
    frame.write_parquet(tmp_path / "any.name")
    assert read(tmp_path / "any.name").equals(frame)


CELLS = st.text(st.characters(codec="utf-8") | st.sampled_from(',;"\n\r\t \\'), max_size=6)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.tuples(CELLS, CELLS), max_size=5), st.sampled_from(",;\t"))
def test_whatever_the_csv_module_writes_is_read_back(cells, separator):
    rows = [(str(number), *row) for number, row in enumerate(cells)]
    data = saved([("id", "a", "b"), *rows], delimiter=separator, lineterminator="\r\n").encode()
    assert delimited.read(data, len(data), None, "file").fill_null("").rows() == rows


@settings(derandomize=True)
@given(st.lists(st.sampled_from(["a", "a_2", "a_3", "b"])))
def test_distinct_names_keep_every_first_use(names):
    result = layout.distinct(names)
    assert len(set(result)) == len(names)
    assert all(result[names.index(name)] == name for name in names)

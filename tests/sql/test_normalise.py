import math
import re
from datetime import date

import psycopg
import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from pgmatch.database.connection import Database
from pgmatch.database.install import install
from pgmatch.errors import PgmatchError

# (kind, style) -> {normalised form: its spellings}
SPELLINGS = {
    ("given_name", None): {
        "jose": ["José", "Jose\u0301", "JOSÉ", "Ｊｏｓｅ", " jose\t", "Dr. José", "Jo\u00adse", "\ufeffJose"],
        "mary ann": ["Mary-Ann", "Mrs Mary Ann", "Mary\u00a0 Ann"],
        "ismail": ["İSMAİL", "Ismail", "ısmail"],
        "mrs": ["Mrs."],
        "nan": ["Nan"],
        None: ["", " ", "--", "?", "Unknown", "N/A", "NULL", "NaN", "\\N", "#N/A", "#VALUE!", "Mr Unknown"],
    },
    ("family_name", None): {
        "oneil": ["O'Neil", "O’Neil", "O´Neil", "O`Neil", "O&#39;Neil"],
        "na": ["Na", "NA"],
        "strauss": ["Strauß", "STRAUSS"],
        "nguyen": ["Nguyễn"],
        "lokke": ["Løkke"],
        "dame judd": ["Dame Judd"],
    },
    ("full_name", None): {
        "jana roth": ["Prof. Dr. Jana Roth", "Ms Jana Roth", "ROTH, JANA", "Roth, Dr. Jana", "Smt. Jana Roth"],
        "paul roth jr": ["Paul Roth, Jr.", "Roth, Paul Jr", "Roth Jr., Paul", "Roth, Paul, Jr"],
        "mina na": ["Mina Na"],
        "mr roth": ["Mr. Roth"],
        "mrs j roth": ["Mrs J. Roth"],
    },
    ("organisation", None): {"larch oak ltd": ["Larch & Oak, Ltd.", "Larch &amp; Oak Ltd", "LARCH™ OAK® LTD"]},
    ("short_text", None): {
        "usb 3.0 hub v 2": ["USB 3.0 hub, v.2."],
        "иван иванович зайцев": ["ИВАН Иванович Зайцев", "Иван Иванович Заи\u0306цев"],
        "οδυσσεασ": ["Οδυσσέας", "ΟΔΥΣΣΕΑΣ"],
        "青松书店": ["青松书店", "「青松书店」。"],
        "ガス": ["ガス", "ｶﾞｽ", "カ\u3099ス"],
        "किताब घर": ["किताब घर।"],
        "น้ำดื่ม": ["น้ำดื่ม"],
        "서울": ["서울"],
        "محمد": ["مُحَمَّد"],
        None: ["NA", "[unknown]", "\x1e\x1f"],
    },
    ("address", None): {
        "12 n main st 4": ["12 North Main Street, Apartment 4", "12 N. Main St. Apt #4", "12 N Main St #4"],
        "9 flat rock rd b": ["9 Flat Rock Road, Unit B", "9 Flat Rock Rd Suite B"],
        "9 5th ave": ["9 Fifth Avenue", "9 5th Av."],
        "hauptstr 5": ["Hauptstraße 5", "Hauptstr. 5"],
        "po box 7": ["P.O. Box 7", "PO Box 7"],
        "3 streeton rd": ["3 Streeton Road"],
        None: ["no address"],
    },
    ("postcode", None): {
        "30301": ["30301", "30301-1122", "303011122", "30301.0"],
        "00501": ["00501"],
        "sw1a1aa": ["SW1A 1AA"],
        None: ["00000", "99999", "00000-0000", "n/a"],
    },
    ("identifier", None): {
        "ezxs88w": ["EZ-XS88W", "ez xs.88w"],
        "007": ["007"],
        "9007199254740993": ["9007199254740993"],
        None: ["0", "000-00-0000", "111-11-1111", "123-45-6789", "none"],
    },
    ("phone", None): {
        "3125550142": [
            *["312-555-0142", "(312) 555-0142", "312/555 -0142", "+1 312 555 0142", "1-312-555-0142", "3125550142.0"],
            *["312.555.0142 x12", "312-555-0142, ext. 7", "312-555-0142 / 312-555-0199", "٣١٢٥٥٥٠١٤٢"],
        ],
        "2079460958": ["020 7946 0958", "+44 (0)20 7946 0958", "0044 20 7946 0958", "442079460958"],
        "15550142": ["+353 1 555 0142", "01 555 0142"],
        "9125550142": ["+7 912 555-01-42", "8 (912) 555-01-42"],
        None: ["000-000-0000", "999-999-9999", "+1 555 555 5555", "123-456-7890", "--", "ask Ivo", "0", "+44"],
    },
    ("email", None): {
        "mina.na+x@x.test": ["Mina.Na+x@X.test", " mailto:mina.na+x@x.test\n", "Mina Na <mina.na+x@x.test>"],
        "na@x.test": ["na@x.test"],
        "mina.x.test": ["mina.x.test"],
        None: ["noemail@x.test", "deleted-17@x.test", "No-Reply@x.test", "na@na.com", "n/a", "none", "@"],
    },
    ("date", None): {
        "2023-03-15": ["45000", "45000.75", "45000,5"],
        "1924-08-21": ["9000"],
        "1970-07-23": [
            *["1970-07-23", "19700723", "1970/7/23", "23.07.1970", "7/23/70", "23rd of July 1970", "1970年7月23日"],
            *["1970-07-23 23:30:00-05", "1970-07-23T01:02:03.456Z", "Thu Jul 23 10:00:00 UTC 1970", "23 juillet 1970"],
        ],
        "2015-03-31": ["31-Mar-15", "31. März 2015"],
        "2014-09-16": ["September 16, 2014", "Sept. 16 , 2014 3:05 PM"],
        "2000-02-29": ["2000-02-29"],
        "19990229": ["1999-02-29"],
        "1987": ["1987", "1987.0"],
        None: ["1900-01-01", "1/1/1900", "9999-12-31 00:00:00", "0000-00-00", "-infinity", "unknown"],
    },
    ("date", "dmy"): {"1970-04-03": ["03/04/1970", "03041970", "1970-04-03"], "1970-07-23": ["07/23/1970"]},
    ("date", "mdy"): {"1970-03-04": ["03/04/1970", "3.4.70"], "1970-07-23": ["23/07/1970"]},
    ("number", None): {
        "1234.5": ["1234.50", "1,234.50", "1.234,50", "1 234,5", "CHF 1'234.50", "1.2345e+03"],
        "1234": ["1,234"],
        "1.234": ["1.234"],
        "1234567": ["1,234,567", "1.234.567", "12,34,567"],
        "1.29": ["$ 1.29"],
        "7.5": ["7.50 %"],
        "1987": ["1987.0", "(1987)."],
        "-0.5": ["-.5", "−0,500", "-$0.50"],
        "0": ["0", "-0.00"],
        "200": ["3:20"],
        None: ["NaN", "Infinity", "1e999", "9" * 50, "free", "8-11 hours", "1.2.3"],
    },
    ("number", "comma"): {"1234": ["1.234"], "1.234": ["1,234"], "1234.5": ["1.234,50 €"]},
    ("number", "oz"): {"16": ["16", "16 oz", "1 lb", "1 LBS.", "453.59237g"], "3": ["3 ml", "3 boxes"]},
    ("number", "comma_kg"): {"1.25": ["1,25 kg", "1.250 g", "1,250"]},
    ("latitude", None): {"-51.507": ["-51.507", "51,507 S"], "51.51": ["51°30′36″N"], None: ["0", "0.000", "91"]},
    ("longitude", None): {"-120.5": ["120.5 W", "-120.50"], None: ["-999"]},
    ("boolean", None): {"t": ["t", "TRUE", " Yes", "1", "Sí"], "f": ["f", "False", "no", "0"], None: ["maybe"]},
    ("list", None): {
        "a|b c": ['{a,"b c"}', '{A,NULL,"b, c",""}', '["a", "B c"]', "a; b c", '{{a},{"b \\"c\\""}}', '{a,"b c'],
        None: ["{}", "[]", "{NULL}"],
    },
    ("list", ";"): {"roth j|voss a": ["Roth, J.; Voss, A."]},
}
WORD_KINDS = ["given_name", "family_name", "full_name", "organisation", "address", "category", "short_text", "list"]
STYLES = [None, "dmy", "mdy", "comma", "comma_kg", ";"]

fragments = st.sampled_from([*"0123456789 .,:-/+'\"{}\\@e", "00", "12", "1970", "mar", "Mr ", "na", "é", "٣"])
texts = st.text(st.characters(codec="utf-8", min_codepoint=1)) | st.lists(fragments, max_size=14).map("".join)
batches = st.lists(texts, min_size=20, max_size=20)
seeded = settings(derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck))


def normalise(db, kind, values, style=None):
    query = "SELECT pgmatch._normalise(%s, %s, value) FROM unnest(%s::text[]) AS value"
    return [form for (form,) in db.execute(query, [kind, style, values])]


def misspelled(db):
    return [
        (kind, style, value, found, form)
        for (kind, style), forms in SPELLINGS.items()
        for form, values in forms.items()
        for value, found in zip(values, normalise(db, kind, values, style), strict=True)
        if found != form
    ]


def every_form(db, values):
    query = """
        SELECT kind, pgmatch._normalise(kind, style, value)
        FROM unnest(pgmatch._kinds()) AS kind, unnest(%s::text[]) AS style, unnest(%s::text[]) AS value
    """
    return db.execute(query, [STYLES, values]).fetchall()


def require_icu(db):
    # The ICU collation `unicode` is listed on every server. This one is listed only where it works.
    if not db.execute("SELECT FROM pg_collation WHERE collname = 'und-x-icu'").rowcount:
        pytest.skip("this server was built without ICU")


def test_spellings_meet_in_one_form(db):
    assert misspelled(db) == []


def test_settings_of_the_connection_change_nothing(db):
    db.execute("SET DateStyle = 'German'; SET TimeZone = 'Asia/Tokyo'; SET search_path = ''")
    db.execute("SET standard_conforming_strings = off; SET extra_float_digits = -10")
    assert misspelled(db) == []


def test_null_is_no_evidence(db):
    assert {form for _, form in every_form(db, [None, "", " ", "--", "n/a", "N/A", "NULL", "unknown"])} == {None}


@seeded
@given(values=batches)
def test_any_text_gives_a_form_of_its_kind(db, values):
    for kind, form in every_form(db, values):
        if form is None:
            continue
        assert re.fullmatch(r"[^\x00-\x20\x7f-\x9f]+( [^\x00-\x20\x7f-\x9f]+)*", form), (kind, form)
        if kind in ("number", "latitude", "longitude"):
            assert re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", form) and math.isfinite(float(form))
        elif kind == "phone":
            assert re.fullmatch("[1-9][0-9]+", form)
        elif kind == "date" and "-" in form:
            assert date.fromisoformat(f"{form}-01"[:10]).isoformat().startswith(form)  # a month has no day


def test_long_values_do_not_raise(db):
    values = [(unit * 2000)[:2000] for unit in ["9", "1:11", "1,000", "0.", "é", "ﷺ", '{"\\', "mr ", "1 jan "]]
    assert len(every_form(db, values)) == 21 * len(STYLES) * len(values)


@seeded
@given(values=batches)
def test_a_form_is_its_own_form(db, values):
    for kind in [*WORD_KINDS, "number", "latitude", "boolean"]:
        forms = normalise(db, kind, values)
        assert normalise(db, kind, forms) == forms, kind


@seeded
@given(values=batches)
def test_fast_paths_agree_with_the_rest(db, values):
    """A trailing space sends a value down the slow path."""
    values = [value for value in values if not value.endswith(".0")]
    values += [
        value for forms in SPELLINGS.values() for value in forms.get(None, []) if value.replace("-", "").isdigit()
    ]
    assert every_form(db, values) == every_form(db, [f"{value} " for value in values])


@seeded
@given(day=st.dates(date(1935, 1, 1), date(2034, 12, 31)))
def test_every_day_is_read_in_every_layout(db, day):
    shared = ["%Y-%m-%d", "%Y%m%d", "%d-%b-%y", "%A, %B %d, %Y"]
    for style, layouts in {"dmy": ["%d/%m/%Y", "%d.%m.%y"], "mdy": ["%m/%d/%Y", "%m-%d-%y 00:00"]}.items():
        assert set(normalise(db, "date", [day.strftime(layout) for layout in shared + layouts], style)) == {str(day)}


def test_a_constant_kind_leaves_only_its_own_branch(db):
    db.execute("CREATE TABLE raw (raw text[])")
    query = "EXPLAIN VERBOSE SELECT pgmatch._normalise('email', NULL, raw[1]) FROM raw"
    assert re.findall(r"_normalise\w*", str(db.execute(query).fetchall())) == ["_normalise_email"]


def test_a_nondeterministic_collation_does_not_raise(db):
    require_icu(db)
    db.execute("CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)")
    db.execute("CREATE TABLE t AS SELECT v COLLATE loose AS v FROM unnest(ARRAY['Oak', 'É, 1.5']) AS v")
    forms = db.execute("SELECT k, pgmatch._normalise(k, NULL, v) FROM t, unnest(pgmatch._kinds()) AS k").fetchall()
    assert {form for kind, form in forms if kind == "short_text"} == {"oak", "e 1.5"}


def test_the_public_function_checks_the_kind(db):
    assert db.execute("SELECT pgmatch.normalise('03/04/1970', 'date', 'dmy')").fetchone() == ("1970-04-03",)
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="given_name"):
        db.execute("SELECT pgmatch.normalise('x', 'firstname')")


@pytest.fixture
def install_with(cluster):
    def make(options):
        name = cluster.create_database(template="template0", options=options)
        cluster.create_extensions(name)
        database = Database(cluster.url(name))
        install(database)
        return database

    return make


@pytest.mark.parametrize("locale", ["LOCALE 'C'", "LOCALE_PROVIDER icu ICU_LOCALE 'tr-TR'"])
def test_the_locale_of_the_database_changes_nothing(db, install_with, locale):
    if "icu" in locale:
        require_icu(db)
    with install_with(f"ENCODING 'UTF8' {locale}").connect() as local:
        assert misspelled(local) == []
        query = "SELECT extensions.similarity(pgmatch._for_trigrams(%s), pgmatch._for_trigrams(%s))"
        for one, alike, other in [("иванов 1", "ивонов 1", "петрук 1"), ("青松书店", "青松书屋", "白鹤茶馆")]:
            same, near, far = (local.execute(query, [one, value]).fetchone()[0] for value in (one, alike, other))
            assert same == 1 and near > 0.4 and far < 0.2


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_another_encoding_is_refused_with_a_remedy(install_with, encoding):
    with pytest.raises(PgmatchError, match=r"(?s)needs a UTF8 database.*CREATE DATABASE"):
        install_with(f"ENCODING '{encoding}' LOCALE 'C'")

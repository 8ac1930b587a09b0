"""The report, in a browser."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import pgmatch
from pgmatch.errors import PgmatchError
from pgmatch.jobs.auditing import Audit
from pgmatch.learning.audit_estimate import Interval
from pgmatch.web import plots, report
from pgmatch.web.verdicts import judge
from tests.customers import person
from tests.doubts import MARKUP, match_markup, plant_score

# What lies beyond the page's edge, or is hidden inside something that would have to be scrolled.
CUT_OFF = """[...document.body.querySelectorAll("*")].filter((node) => node.getBoundingClientRect().right > innerWidth
  || getComputedStyle(node).overflow.includes("auto")
     && (node.scrollWidth > node.clientWidth || node.scrollHeight > node.clientHeight)
).map((node) => node.outerHTML.slice(0, 60))"""


@pytest.fixture
def show(database, page, tmp_path):
    def write_and_open(as_role=database, labels=None, audit=None):
        report.write(as_role, "people", path := tmp_path / "report.html", labels, audit)
        page.requests.clear()
        page.goto(path.as_uri())
        assert page.requests == [path.as_uri()]

    return write_and_open


def cells(page, section):
    return [
        [" ".join(cell.split()) for cell in row.locator("td").all_inner_texts()]
        for row in page.locator(f"#{section} tbody tr").all()
    ]


def test_a_reader_gets_every_figure(customers, new_role, show, page):
    customers.create(count=100)
    customers.db.execute("UPDATE customer SET phone = '312-555-0142' WHERE id BETWEEN 20 AND 100")
    customers.insert(200, person(1))
    customers.match()
    for one, other, same, score in [(4, 5, True, 0.1), (6, 7, False, 0.2), (2, 102, True, 0.99)]:
        customers.decide(one, other, same)
        plant_score(customers, one, other, score)
    plant_score(customers, 3, 103, 0.61)
    plant_score(customers, 8, 9, 0.15)
    reader = new_role()
    customers.db.execute("SELECT pgmatch.grant_access(%s, 'read', 'people')", [reader.name])
    show(reader.database)

    assert [page.inner_text(figure) for figure in ("#rows", "#entities", "#rate")] == ["104", "100", "3.8%"]
    assert "pending" in page.locator(".warning").first.inner_text()
    assert page.inner_text("#sizes .bars").split()[:8] == ["1", "97", "2", "2", "3", "1", "4", "0"]
    counted = [int(title.split(": ")[1].split()[0]) for title in page.locator("#scores title").all_text_contents()]
    assert (sum(counted), counted[12]) == (customers.one("SELECT count(*) FROM pgmatch.people_matches"), 1)
    assert "birth_date" in page.inner_text("#importance")
    assert cells(page, "quality") == [
        ["Decided since training 3 pairs, against the scores", "100.0% 1 of 1", "50.0% 1 of 2"]
    ]
    assert "3 rows" in page.locator("#largest header").first.inner_text()
    assert ["phone", "has the word “3125550142”", "81"] in cells(page, "blocks")
    assert page.inner_text("#unsure") == "2"
    assert page.locator("section").first.inner_text().startswith(("Not measured yet", "Do not rely"))
    joined, apart = (page.locator(f"#{section} article") for section in ("weakest", "misses"))
    assert "below the threshold" in apart.first.inner_text() and "merges and the likeliest" in page.inner_text(
        "#verdict"
    )
    assert "Joined at a score of 0.61" in joined.first.inner_text()
    assert joined.first.locator("thead th").all_inner_texts() == ["Row 3", "Row 103"]
    assert apart.locator("thead th").all_inner_texts()[:2] == ["Row 8", "Row 9"] and "Row 6" not in page.inner_text(
        "#misses"
    )
    assert page.locator("#pairs circle.strong").count() == 5 < page.locator("#pairs circle").count()
    assert (page.locator("#map circle").count(), page.locator("#map g").count()) == (104, 3)


def test_only_what_was_measured_is_shown(matched, show, page, database):
    labels = pl.DataFrame({"left_id": [1, 2, 3, 4], "right_id": [101, 102, 103, 5], "label": 1})
    show(labels=labels)
    measured = ["100.0% 3 of 3", "75.0% 3 of 4"]
    assert cells(page, "quality") == [["Given, and new to the matcher 4 pairs, against the entities", *measured]]
    matched.decide(4, 5, True)
    matched.work()
    show(labels=pl.DataFrame({"left_id": [5, 6], "right_id": [4, 7], "label": [1, 0]}))
    assert [row[1:] for row in cells(page, "quality")[:2]] == [
        ["– no such pair", "– no such pair"],
        ["– no such pair", "0.0% 0 of 1"],
    ]

    asked = pgmatch.questions("people", 20, audit=True, database=database)
    answers = asked.with_columns(label=pl.col("left_id").cast(int) % 100 == pl.col("right_id").cast(int) % 100)
    show(audit=answers)
    assert "Do not merge" in page.inner_text("#verdict h2")
    assert "Precision 75.0% (75.0% to 75.0%), from 4 answers" in page.inner_text("#verdict")
    matched.decide(4, 5, None)
    matched.work().db.execute("SELECT pgmatch.pause('people')")
    show(audit=answers)
    assert page.inner_text("#verdict h2") == "Out of date: the matcher is paused"
    assert "Precision was 75.0%" in page.inner_text("#verdict") and "Rows when paused" in page.inner_text(".figures")


@pytest.mark.parametrize(
    ("precision", "recall", "outdated", "tone", "words"),
    [
        ((0.96, 1), (0.85, 0.95), False, "good", "can be trusted"),
        ((0.96, 1), (0.85, 0.95), True, "open", "Not measured"),
        ((0.96, 1), (0.7, 0.9), False, "open", "may be missed"),
        ((0.96, 1), (0.5, 0.7), False, "open", "Many matches are missed"),
        ((0.8, 0.95), (0.85, 0.95), False, "open", "Check before"),
        ((0.6, 0.8), (0.85, 0.95), False, "bad", "Do not merge"),
        ((None, None), (None, None), False, "open", "Not measured"),
    ],
)
def test_the_verdict_goes_by_whole_intervals(precision, recall, outdated, tone, words):
    intervals = [Interval(low, low, high, 100) for low, high in (precision, recall)]
    audit = Audit(*intervals, 1000, 2000, 0, False, drawn_at=None, questions=200, outdated=outdated)
    verdict = judge({"state": "ready", "model_unsure": False}, audit)
    assert verdict.tone == tone and words in verdict.headline
    assert judge({"state": "ready", "model_unsure": False}, replace(audit, misses_beyond=True)).tone != "good"


def test_a_block_by_sound_is_not_named_after_one_value_and_no_duplicates_give_no_weights(customers, show, page):
    customers.create(count=120, copies=0)
    alike = ["Rioux", "Reyes", "Ross", "Rice", "Rigg", "Rush"]
    customers.db.execute("UPDATE customer SET last_name = (%s::text[])[id %% 6 + 1] WHERE id <= 90", [alike])
    customers.match()
    show()
    [shared] = {row[1] for row in cells(page, "blocks") if (row[0], row[2]) == ("last_name", "90")}
    assert shared.startswith("sounds like") and sum(f"“{name.lower()}”" in shared for name in alike) == 3
    assert customers.groups() == [] and "%" not in page.inner_text("#importance")


def test_a_wide_link_gives_each_side_and_fits_paper_and_a_phone(database, show, page):
    def side(numbers):
        values = [(n, *person(n), *person(n + 500), *person(n + 900)) for n in numbers]
        return pl.DataFrame(values, ["id", *(f"column_{n}" for n in range(15))], orient="row")

    pgmatch.link(side(range(20)), side(range(12, 22)), database=database, name="people")
    within = {"left_id": 12, "right_id": 12, "label": 1, "left_source": "right", "right_source": "left"}
    show(labels=pl.DataFrame([within, within | {"left_id": 21, "right_id": 0, "label": 0}]))
    assert [row[1:] for row in cells(page, "sides")] == [["20", "8 40.0%", "12 60.0%"], ["10", "8 80.0%", "2 20.0%"]]
    assert "Duplicate rate" not in page.inner_text("body") and cells(page, "quality")[0][2] == "100.0% 1 of 1"
    for media, width in [("print", 718), ("screen", 340)]:
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(CUT_OFF) == []
        assert min(text.bounding_box()["height"] for text in page.locator("svg text").all()[::4]) >= 12


def test_a_position_is_one_field_among_those_that_matter():
    bars = plots.importance_bars({"name": 0.25, "lat": 0.75, "lon": 0}, ["lat", "lon"])
    assert [bar[:2] for bar in bars] == [("lat and lon", 0.75), ("name", 0.25)]


def test_markup_stays_text(customers, show, page):
    match_markup(customers)
    show()
    assert MARKUP in page.inner_text("#largest")
    assert (page.locator("img, script, .note i").count(), page.title()) == (0, "people · pgmatch report")


@pytest.mark.parametrize("count", [0, 1])
def test_a_tiny_table_has_a_report(customers, database, count):
    customers.create(count, copies=0).match()
    html = report.build(database, "people")
    assert f'<dd id="rows">{count}</dd>' in html and "No entity has more than one row" in html


def test_a_failure_leaves_no_file(matched, database, tmp_path):
    for name, file, message in [("people", "a.csv", "End its name"), ("people", "no/a.html", "Cannot write")]:
        with pytest.raises(PgmatchError, match=message):
            report.write(database, name, tmp_path / file)
    with pytest.raises(PgmatchError, match="no matcher"):
        report.write(database, "absent", tmp_path / "a.html")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("method", ["PCA", "UMAP"])
def test_the_map_puts_like_records_near_each_other(method, monkeypatch):
    if method == "PCA":
        monkeypatch.setattr(plots, "find_spec", lambda name: None)
    else:
        pytest.importorskip("umap", reason="The extra `map` is not installed.")
    records = [{"id": n, "entity": n // 2, "size": 2, "text": f"{' '.join(person(n // 2))} {n}"} for n in range(80)]
    scatter, used = plots.record_map(records)
    places = np.array([dot[:2] for dot in scatter.dots])
    within, between = (np.linalg.norm(places[::2] - np.roll(places[1::2], by, 0), axis=1).mean() for by in (0, 1))
    assert (used, places.min(), places.max()) == (method, 0, 1) and within < between / 2

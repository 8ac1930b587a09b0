"""The report, in a browser."""

import numpy as np
import pytest

from pgmatch.errors import PgmatchError
from pgmatch.web import plots, report
from tests.customers import person
from tests.doubts import MARKUP, match_markup, plant_score


@pytest.fixture
def show(database, page, tmp_path):
    def write_and_open(as_role=database, labels=None):
        report.write(as_role, "people", path := tmp_path / "report.html", labels)
        page.goto(path.as_uri())
        assert page.requests == [path.as_uri()]

    return write_and_open


def cells(page, section):
    return [row.split("\t") for row in page.locator(f"#{section} tbody tr").all_inner_texts()]


def test_a_reader_gets_every_figure(customers, new_role, show, page):
    customers.create(count=100)
    customers.db.execute("UPDATE customer SET phone = '312-555-0142' WHERE id BETWEEN 20 AND 100")
    customers.insert(200, person(1))
    customers.match()
    for one, other, same, score in [(4, 5, True, 0.1), (6, 7, False, 0.2), (2, 102, True, 0.99)]:
        customers.decide(one, other, same)
        plant_score(customers, one, other, score)
    plant_score(customers, 3, 103, 0.61)
    reader = new_role()
    customers.db.execute("SELECT pgmatch.grant_access(%s, 'read', 'people')", [reader.name])
    show(reader.database)

    assert [page.inner_text(figure) for figure in ("#rows", "#entities", "#rate")] == ["104", "100", "3.8%"]
    assert "pending" in page.locator(".warning").first.inner_text()
    assert page.inner_text("#sizes .bars").split()[:8] == ["1", "97", "2", "2", "3", "1", "4", "0"]
    counted = [int(title.split(": ")[1].split()[0]) for title in page.locator("#scores title").all_text_contents()]
    assert (sum(counted), counted[12]) == (customers.one("SELECT count(*) FROM pgmatch.people_matches"), 1)
    assert "birth_date" in page.inner_text("#importance")
    assert cells(page, "quality") == [["Decided since training", "3", "100.0%", "50.0%", "66.7%"]]
    assert "3 rows" in page.locator("#largest header").first.inner_text()
    assert "weakest join 0.61" in page.locator("#weakest header").first.inner_text()
    assert ("3125550142", "81") in [(value, size) for value, _, size in cells(page, "blocks")]
    assert page.locator("#pairs circle.strong").count() == 5 < page.locator("#pairs circle").count()
    assert (page.locator("#map circle").count(), page.locator("#map g").count()) == (104, 3)


def test_held_out_labels_are_measured(matched, show, page, tmp_path):
    (labels := tmp_path / "labels.csv").write_text("left_id,right_id,label\n1,101,1\n4,5,1\n6,7,0\n8,9,0\n")
    show(labels=labels)
    assert cells(page, "quality") == [["Given for this report", "4", "100.0%", "50.0%", "75.0%"]]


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

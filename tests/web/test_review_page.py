"""The review page, in a browser."""

import polars as pl
from playwright.sync_api import expect

import pgmatch
from tests.customers import COLUMNS, PLANTED, misspelt, person
from tests.doubts import MARKUP, match_markup, plant_score
from tests.web.steward import decisions, only_edges, search, settled, shown

# The least contrast of any text in sight with the background behind it, as WCAG defines it.
LEAST_CONTRAST = """() => {
  const parts = (colour) => colour.match(/[\\d.]+/g).map(Number);
  const light = (colour) => parts(colour).slice(0, 3).map((part) => part / 255)
    .map((part) => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
    .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return parts(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((child) => child.nodeType === 3 && child.data.trim());
  return Math.min(...[...document.body.querySelectorAll("*")].filter((node) => node.checkVisibility() && hasText(node))
    .map((node) => light(getComputedStyle(node).color) / light(behind(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio)));
}"""


def test_keys_decide_skip_undo_and_retrain(doubtful, serve, page):
    url = serve()
    page.goto(url)
    asked = []
    for key in "sdk":
        asked.append(shown(page))
        page.keyboard.press(key)
    assert len({*asked, shown(page)}) == 4
    settled(page, 1, 1)
    assert decisions(doubtful) == {asked[0]: True, asked[1]: False}
    assert sorted(map(int, asked[0])) in doubtful.groups()

    page.keyboard.press("u")
    page.keyboard.press("u")
    settled(page, 1, 0)
    assert shown(page) == asked[1]
    assert decisions(doubtful) == {asked[0]: True}

    page.get_by_text("Retrain on 1 new").click()
    expect(page.locator("#status")).to_contain_text("model 2")
    assert sorted(map(int, asked[0])) in doubtful.groups()
    assert all(request.startswith(url.partition("?")[0]) for request in page.requests)


def test_the_next_pair_waits_for_no_request_and_a_lost_answer_is_asked_again(doubtful, serve, page):
    page.goto(serve())
    first, held = shown(page), []
    page.route("**/answer*", lambda route: held.append(route))
    with page.expect_request("**/answer*"):
        page.keyboard.press("s")
    assert shown(page) != first
    held[0].abort()
    expect(page.locator("#error")).to_contain_text("Not saved")
    expect(page.locator("#undo")).to_be_disabled()
    page.keyboard.press("k")
    assert (shown(page), decisions(doubtful)) == (first, {})


def test_only_a_deliberate_answer_counts_and_a_failed_undo_can_be_retried(doubtful, serve, page):
    doubtful.db.execute("ALTER TABLE customer ADD notes text DEFAULT repeat(E'a long note\\n', 150)")
    page.goto(serve())
    first = shown(page)
    page.dblclick("#same")
    settled(page, 1, 0)
    for key in ("Space", "PageDown"):
        before = page.evaluate("document.querySelector('main').scrollTop")
        page.keyboard.press(key)
        expect(page.locator("main")).not_to_have_js_property("scrollTop", before)
    assert decisions(doubtful) == {first: True}

    page.route("**/undo*", lambda route: route.abort(), times=1)
    page.keyboard.press("u")
    expect(page.locator("#error")).to_contain_text("Not undone")
    assert shown(page) != first and "same" in page.inner_text("#last") and decisions(doubtful) == {first: True}
    page.evaluate("document.body.dispatchEvent(new KeyboardEvent('keydown', {key: 'г', code: 'KeyU', bubbles: true}))")
    settled(page, 0, 0)
    assert (shown(page), decisions(doubtful), page.inner_text("#error")) == (first, {}, "")


def test_a_card_shows_differences_and_evidence_and_new_pairs_arrive(matched, serve, page):
    matched.db.execute("UPDATE customer SET birth_date = '1980-03-04' WHERE id = 10")
    matched.db.execute("UPDATE customer SET birth_date = '1980-04-03', phone = NULL WHERE id = 11")
    only_edges(matched.work(), [])
    page.clock.install()
    page.goto(serve())
    expect(page.locator("#pairs")).to_contain_text("No unsure pair is left")
    plant_score(matched, 10, 11, 0.4)
    page.clock.run_for(5000)
    assert shown(page) == ("10", "11") and "No unsure pair" not in page.inner_text("#pairs")
    assert page.locator("tr:has-text('birth_date') mark").all_inner_texts() == ["03-04", "04-03"]
    assert "Score 0.40. Now apart" in page.inner_text(".why") and "below the threshold" in page.inner_text(".why")
    explained = pgmatch.explain("people", 10, 11, database=matched.database)
    shares = [float(text) for text in page.locator("td.evidence span").all_inner_texts()]
    assert shares == [round(share, 1) for share in [*(field.share for field in explained.fields), explained.baseline]]
    expect(page.locator(".empty")).to_have_count(1)
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate(LEAST_CONTRAST) >= 4.5


def test_a_link_shows_whole_rows_and_marks_what_is_not_compared(database, serve, page, tmp_path):
    names = [" ".join(person(n)[:2]) for n in range(12)]
    left = pl.DataFrame({"id": range(12), "name": names, "colour": "red", "pay": 7})
    right = pl.DataFrame({"id": range(12), "title": names, "Shelf No.": "B4", "pay": 9})
    files = tmp_path / "shop.csv", tmp_path / "stock.csv"
    left.with_columns(lat=51.5, lon=-0.1).write_csv(files[0])
    right.with_columns(lat=pl.lit("51°30′36″N"), lon=-0.1).write_csv(files[1])
    columns = ["name", "colour", "lat", "lon"]
    pgmatch.link(*files, database=database, name="people", mapping={"title": "name"}, columns=columns)
    page.goto(serve())
    shown(page)
    assert [" ".join(text.split()[::2]) for text in page.locator("thead th").all_inner_texts()[:2]] == [
        "left shop.csv",
        "right stock.csv",
    ]
    assert page.inner_text("tr:has-text('name') small >> nth=-1") == "title"
    assert page.inner_text("tr:has-text('Distance') td") == "1.1 km"
    lines = [line.split("\t")[:3] for line in page.locator(".uncompared tr").all_inner_texts()]
    assert lines == [["Not compared"], ["colour", "red", "–"], ["pay", "7", "9"], ["Shelf No.", "–", "B4"]]
    assert page.locator(".empty, .uncompared mark").count() == 0


def test_entities_are_joined_and_decisions_changed_and_withdrawn(matched, serve, page):
    matched.decide(101, 2, False)
    before = matched.work().entities()
    page.goto(serve())
    for key in (1, 2):
        search(page, person(key)[4])
        page.get_by_label(str(key), exact=True).check()
    search(page, person(1)[4])
    expect(page.get_by_label("1", exact=True)).to_be_checked()
    page.get_by_text("Join entities").click()
    expect(page.locator(".entity tbody tr")).to_have_count(4)
    assert decisions(matched) == {("1", "2"): True} and "earlier decisions: 1" in page.inner_text("#error")

    page.click("#decisions-tab")
    expect(page.locator(".decision")).to_contain_text([f"“same” by {matched.one('SELECT current_user')}"])
    page.get_by_text("Change to different").click()
    settled(page, 0, 1)
    page.get_by_text("Change to same").wait_for()
    page.get_by_role("button", name="Withdraw").click()
    settled(page, 0, 0)
    for _ in range(3):
        page.keyboard.press("u")
    expect(page.locator("#undo")).to_be_disabled()
    settled(page, 0, 1)
    assert (decisions(matched), matched.entities()) == ({("101", "2"): False}, before)


def test_entities_of_a_one_to_one_link_are_joined_whole(database, serve, page):
    rows = pl.DataFrame([(n, *person(n)) for n in range(1, 13)], ["id", *COLUMNS.split(", ")], orient="row")
    pgmatch.link(rows, rows, database=database, name="people", links="one-to-one")
    page.goto(serve())
    for key in (1, 2):
        search(page, person(key)[4])
        page.get_by_label(f"left {key}", exact=True).check()
    page.get_by_text("Join entities").click()
    expect(page.locator(".entity tbody tr")).to_have_count(4)


def test_an_audit_is_answered_blind_and_trains_only_when_asked(matched, serve, page):
    matched.db.execute("DELETE FROM customer WHERE id BETWEEN 3 AND 30")
    before = matched.work().entities()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(serve())
    page.click("#audit-tab")
    page.get_by_text("Draw an audit").click()
    count = int(page.inner_text("summary").split()[2])
    assert shown(page, "#audit-card") and page.locator("#audit .why, #audit .evidence").count() == 0
    page.keyboard.press("s")
    page.keyboard.press("u")
    for _ in range(count):
        expect(page.locator("#same")).to_be_enabled()
        left, right = map(int, shown(page, "#audit-card"))
        page.keyboard.press("s" if left % 100 == right % 100 else "d")
    expect(page.locator("#progress")).to_contain_text("Precision 100.0% (100.0% to 100.0%), from 2 answers")
    expect(page.locator("summary")).to_have_text(f"{count} of {count} answered")
    audit = pgmatch.evaluate("people", audit="pgmatch.people_audit", database=matched.database)
    assert (audit.precision.answers, audit.recall.answers) == (2, count)
    assert (decisions(matched), matched.entities(), matched.status("pending")) == ({}, before, 0)
    page.get_by_text("Train on these answers").click()
    settled(page, 2, count - 2)


def test_a_row_is_taken_out_of_its_entity_and_put_back(matched, serve, page):
    matched.decide(1, 20, True)
    matched.work()
    page.goto(serve())
    search(page, " ".join(misspelt(1)[:2]).upper())
    expect(page.locator(".entity")).to_have_count(1)
    page.set_viewport_size({"width": 700, "height": 280})
    page.get_by_label("20", exact=True).check()
    expect(page.get_by_text("Take out this row")).to_be_in_viewport(ratio=1)
    page.get_by_text("Take out this row").click()
    expect(page.locator(".entity tbody tr")).to_have_count(2)
    assert (matched.groups(), decisions(matched)) == (PLANTED, {("1", "20"): False, ("101", "20"): False})
    page.keyboard.press("u")
    expect(page.locator(".entity tbody tr")).to_have_count(3)
    assert decisions(matched) == {("1", "20"): True}


def test_a_role_with_only_review_access_decides(doubtful, new_role, serve, page):
    role = new_role()
    doubtful.db.execute("UPDATE customer SET seen_at = '2001-02-03'")
    doubtful.db.execute("SELECT pgmatch.grant_access(%s, 'review', 'people')", [role.name])
    page.goto(serve(role.database))
    pair = shown(page)
    assert "only to a role that may read" in page.inner_text(".uncompared") and "2001" not in page.inner_text(
        ".uncompared"
    )
    page.keyboard.press("s")
    expect(page.locator("#status")).to_contain_text("Waiting for a worker")
    assert doubtful.rows("SELECT same, decided_by FROM pgmatch.people_decisions") == [(True, role.name)]
    assert sorted(map(int, pair)) in doubtful.work().groups()


def test_markup_stays_text(customers, serve, page):
    ids = match_markup(customers)
    customers.db.execute(f"DELETE FROM {customers.private('edges')} WHERE NOT accepted")
    plant_score(customers, ids[2], ids[3], 0.5)
    page.goto(serve())
    expect(page.locator(".pair tbody td").first).to_contain_text(MARKUP)
    pair = shown(page)
    page.keyboard.press("d")
    settled(page, 1, 1)
    assert decisions(customers)[pair] is False
    search(page, ids[0])
    expect(page.locator(".entity").first).to_contain_text(MARKUP)
    page.get_by_label(ids[1]).check()
    page.get_by_text("Take out this row").click()
    expect(page.locator("#last")).to_contain_text(ids[1])
    page.click("#decisions-tab")
    expect(page.locator(".decision").first).to_contain_text(MARKUP)
    assert (page.locator("body img, body script, body i").count(), page.title()) == (0, "people · pgmatch review")

"""The review page while other people decide, and while rows change."""

from playwright.sync_api import expect

from tests.customers import COLUMNS, person
from tests.web.steward import decisions, only_edges, settled, shown


def test_two_reviewers_get_different_pairs_and_never_touch_each_others_answers(doubtful, new_role, serve, new_page):
    colleague = new_role()
    doubtful.db.execute("SELECT pgmatch.grant_access(%s, 'review', 'people')", [colleague.name])
    only_edges(doubtful, [(10, 11), (12, 13)])
    ours, theirs = new_page(), new_page()
    ours.goto(serve())
    contested = shown(ours)
    theirs.goto(serve(colleague.database))
    assert shown(theirs) != contested
    theirs.keyboard.press("k")
    expect(theirs.locator("#pairs")).to_contain_text("open on another reviewer’s page")

    doubtful.db.execute(f"UPDATE {doubtful.private('claims')} SET renewed_at = now() - interval '1 hour'")
    theirs.click("#pairs-tab")
    assert shown(theirs) == contested
    ours.keyboard.press("s")
    settled(ours, 1, 0)
    theirs.keyboard.press("d")
    expect(theirs.locator("#error")).to_contain_text(f"Decided “same” by {doubtful.one('SELECT current_user')}")
    assert (shown(theirs), decisions(doubtful)) == (contested, {contested: True})

    theirs.click("#different")
    expect(theirs.locator("#status")).to_contain_text("Waiting for a worker")
    ours.keyboard.press("u")
    expect(ours.locator("#error")).to_contain_text(f"{colleague.name} has since decided")
    assert decisions(doubtful) == {contested: False}
    theirs.keyboard.press("u")
    expect(theirs.locator("#last")).to_contain_text("skipped")
    assert doubtful.rows("SELECT same, decided_by = current_user FROM pgmatch.people_decisions") == [(True, True)]


def test_an_answer_about_a_changed_row_is_refused_and_a_deleted_one_is_not_asked_again(doubtful, serve, page):
    page.goto(serve())
    edited = shown(page)
    doubtful.db.execute(
        f"UPDATE customer SET ({COLUMNS}) = (%s, %s, %s, %s, %s) WHERE id = %s", [*person(99), edited[0]]
    )
    page.keyboard.press("s")
    expect(page.locator("#error")).to_contain_text("A row was changed")
    assert (shown(page), decisions(doubtful)) == (edited, {}) and person(99)[4] in page.inner_text("#card")

    doubtful.db.execute("DELETE FROM customer WHERE id = %s", [edited[0]])
    page.click("#same")
    expect(page.locator("#error")).to_contain_text("has been deleted")
    for _ in range(3):
        assert edited[0] not in shown(page)
        page.keyboard.press("k")
    assert decisions(doubtful) == {}

"""The review page, in a browser."""

import json

import pytest
from playwright.sync_api import expect

from tests.customers import PLANTED, misspelt
from tests.doubts import MARKUP, match_markup, plant_score


@pytest.fixture
def doubtful(matched):
    for step, one in enumerate(range(10, 20, 2)):
        plant_score(matched, one, one + 1, 0.48 - step / 20)
    return matched


def shown(page):
    expect(page.locator(".pair")).to_be_visible()
    _, left, _, right = json.loads(page.get_attribute("#card", "data-pair"))
    return tuple(sorted([left, right]))


def decisions(customers):
    return {row[:2]: row[2] for row in customers.rows("SELECT left_id, right_id, same FROM pgmatch.people_decisions")}


def settled(page, same, different):
    expect(page.locator("#status")).to_contain_text(f"{same} same · {different} different")


def search(page, words):
    page.keyboard.press("/")
    page.keyboard.type(words)
    with page.expect_response(lambda response: response.request.post_data_json == {"words": words}):
        page.keyboard.press("Enter")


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
    assert shown(page) == asked[2]
    page.keyboard.press("u")
    assert shown(page) == asked[1]
    settled(page, 1, 0)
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


def test_a_row_is_taken_out_of_its_entity_and_put_back(matched, serve, page):
    matched.decide(1, 20, True)
    matched.work()
    page.goto(serve())
    search(page, " ".join(misspelt(1)[:2]).upper())
    expect(page.locator(".entity")).to_have_count(1)
    page.get_by_label("20", exact=True).check()
    page.get_by_text("Take out this row").click()
    expect(page.locator(".entity tbody tr")).to_have_count(2)
    assert (matched.groups(), decisions(matched)) == (PLANTED, {("1", "20"): False, ("101", "20"): False})
    page.keyboard.press("u")
    expect(page.locator(".entity tbody tr")).to_have_count(3)
    assert decisions(matched) == {("1", "20"): True}


def test_a_role_with_only_review_access_decides(doubtful, new_role, serve, page):
    role = new_role()
    doubtful.db.execute("SELECT pgmatch.grant_access(%s, 'review', 'people')", [role.name])
    page.goto(serve(role.database))
    pair = shown(page)
    page.keyboard.press("s")
    expect(page.locator("#status")).to_contain_text("Waiting for a worker")
    assert doubtful.rows("SELECT same, decided_by FROM pgmatch.people_decisions") == [(True, role.name)]
    assert sorted(map(int, pair)) in doubtful.work().groups()


def test_markup_stays_text(customers, serve, page):
    ids = match_markup(customers)
    customers.db.execute(f"DELETE FROM {customers.private('edges')} WHERE NOT accepted")
    plant_score(customers, ids[2], ids[3], 0.5)
    page.goto(serve())
    expect(page.locator(".pair td").first).to_contain_text(MARKUP)
    pair = shown(page)
    page.keyboard.press("d")
    settled(page, 1, 1)
    assert decisions(customers)[pair] is False
    search(page, ids[0])
    expect(page.locator(".entity").first).to_contain_text(MARKUP)
    page.get_by_label(ids[1]).check()
    page.get_by_text("Take out this row").click()
    expect(page.locator("#last")).to_contain_text(ids[1])
    assert (page.locator("body img, body script, body i").count(), page.title()) == (0, "people · pgmatch review")

"""What the tests do on the review page, and how they look at what it stored."""

import json

from playwright.sync_api import expect

from tests.doubts import plant_score


def shown(page, card="#card"):
    expect(page.locator(f"{card} .pair")).to_be_visible()
    _, left, _, right = json.loads(page.get_attribute(card, "data-pair"))
    return tuple(sorted([left, right]))


def decisions(customers):
    return {row[:2]: row[2] for row in customers.rows("SELECT left_id, right_id, same FROM pgmatch.people_decisions")}


def settled(page, same, different):
    expect(page.locator("#status")).to_contain_text(f"{same} same · {different} different")


def search(page, words):
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    page.keyboard.insert_text(words)
    with page.expect_response(lambda response: response.request.post_data_json == {"words": words}):
        page.keyboard.press("Enter")


def only_edges(customers, pairs):
    """Leave these as the only pairs to ask about."""
    customers.db.execute(f"DELETE FROM {customers.private('edges')}")
    for one, other in pairs:
        plant_score(customers, one, other, 0.5)

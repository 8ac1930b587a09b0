"""The review server: whom it admits, and what its actions store."""

import re
import signal
import socket
import subprocess
import sys
import urllib.request
from uuid import uuid4

import pytest

from pgmatch.errors import PgmatchError
from pgmatch.jobs.matcher import opened
from pgmatch.jobs.pairs import Pair
from pgmatch.web import cards
from pgmatch.web.reviewing import Review
from pgmatch.web.server import create_app, serving
from pgmatch.web.versions import Overtaken
from tests.customers import PLANTED, person
from tests.web.steward import only_edges

DECISIONS = "SELECT * FROM pgmatch.people_decisions ORDER BY 2, 4, 5"


@pytest.fixture
def review(matched, database):
    review = Review(database, "people")
    review.background.finish()
    review.background = None  # the tests work when they choose to
    return review


def ticks(review, *ids):
    """These rows, in the versions that the page would have."""
    boxes = [re.search(rf'"{id}"\]\'\s+data-version="(\w+)"', review.search(str(id))) for id in ids]
    return {("customer", str(id)): box[1] for id, box in zip(ids, boxes, strict=True)}


def version(review, one, other):
    with opened(review.database, "people") as matcher:
        return cards.load_one(matcher, pair(one, other)).version


def answer(review, one, other, same, seen=None):
    return review.answer("unsure", pair(one, other), seen or version(review, one, other), same)


def pair(one, other):
    return Pair("customer", str(one), "customer", str(other))


def test_only_the_page_itself_is_admitted(review, matched):
    app = create_app(review, "secret")
    client = app.test_client()
    asked = {"deck": "unsure", "pair": pair(10, 11), "version": version(review, 10, 11), "same": True}
    for rule in app.url_map.iter_rules():
        path, method = rule.rule.replace("<path:filename>", "base.css"), "POST" if "POST" in rule.methods else "GET"
        for query, headers, status in [
            ("", {}, 403),
            ("?token=secreé", {}, 403),
            ("?token=secret", {"Host": "rebound.test"}, 400),
            ("?token=secret", {"Origin": "http://localhost:1"}, 403),
            ("?token=secret", {"Origin": "null"}, 403),
            ("?token=secret", {"Sec-Fetch-Site": "cross-site"}, 403),
            ("?token=secret", {"Sec-Fetch-Site": "same-site"}, 403),
        ]:
            response = client.open(path + query, method=method, headers=headers, json=asked)
            assert (response.status_code, "people" in response.text) == (status, False), (path, query, headers)
    assert client.post("/answer?token=secret", data=str(asked)).status_code == 415
    for body in ([], {"pair": [1, 2, 3, 4], "same": True}, asked | {"same": "yes"}):
        assert client.post("/answer?token=secret", json=body).status_code == 400
    assert matched.rows("TABLE pgmatch.people_decisions") == []

    response = client.post("/answer?token=secret", json=asked, headers={"Origin": "http://localhost"})
    assert (response.status_code, "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]) == (
        200,
        True,
    )
    assert matched.rows("SELECT left_id, right_id FROM pgmatch.people_decisions") == [("10", "11")]


def test_questions_leave_out_what_is_passed_decided_or_deleted(review, matched):
    only_edges(matched, [(one, one + 1) for one in (10, 12, 14, 16)])
    review.questions("unsure", page := uuid4(), {}, set())
    answer(review, 13, 12, False)
    matched.db.execute("DELETE FROM customer WHERE id = 14")
    assert [card["pair"] for card in review.questions("unsure", page, {}, {pair(10, 11)})["cards"]] == [pair(16, 17)]
    assert review.questions("unsure", other := uuid4(), {}, {pair(10, 11)}) == {"cards": [], "with_others": True}
    review.leave(page)
    assert len(review.questions("unsure", other, {}, {pair(10, 11)})["cards"]) == 1


def test_rows_taken_out_together_stay_together_and_undo_restores_everything(review, matched):
    for one, other in [(1, 2), (101, 102)]:
        matched.decide(one, other, True)
    matched.db.execute("SELECT pgmatch.add_labels('people', '{1}', '{102}', '{true}')")
    before = matched.work().rows(DECISIONS), matched.entities()
    for wrong in ((1, 2, 101, 102), (2, 3)):
        with pytest.raises(PgmatchError, match="some rows of one entity"):
            review.take_out(ticks(review, *wrong))
    seen = ticks(review, 2, 102)
    step = review.take_out(seen)["undo"]["step"]
    with pytest.raises(Overtaken, match="has changed"):
        review.take_out(seen)
    assert matched.work().groups() == PLANTED
    for _ in range(2):  # as when the first reply was lost
        review.undo(step)
    assert (matched.work().rows(DECISIONS), matched.entities()) == before


def test_a_contradiction_is_refused_and_stores_nothing(review, matched):
    answer(review, 10, 11, True)
    answer(review, 11, 12, True)
    assert re.search(
        r"contradicts .* 10 and 11 are the same .* under Decisions", answer(review, 10, 12, False)["refused"]
    )
    assert [review.status()[count] for count in ("same", "different", "unlearnt")] == [2, 0, 2]

    withdrawal = answer(review, 11, 12, None)
    answer(review, 10, 12, False)
    with pytest.raises(Overtaken, match="contradicts later decisions"):
        review.undo(withdrawal["undo"]["step"])
    assert "agrees" in answer(review, 10, 11, True, seen=version(review, 10, 11)[:33])["note"]
    assert [review.decisions(words, 9).count("<article") for words in ("", "12", "11, 12", "13")] == [2, 1, 2, 0]


def test_search_takes_words_ids_and_any_spelling_of_a_phone(review, matched):
    first, last, born, phone, email = person(7)
    wanted = f'data-entity="{matched.entities()[7]}"'
    for words in (f"{last}, {first}", email, born, f"+1 {phone}", first[:5] + " " + last[:5], "7"):
        assert wanted in review.search(words).partition("<article")[2].partition(">")[0], words
    for words in ("%", "_", "\\", f"{first} nobody", "9" * 30):
        assert "No row has" in review.search(words), words
    assert review.search("").count("<article") == len(PLANTED)


def test_a_reader_and_a_taken_port_are_refused(matched, database, new_role):
    reader = new_role()
    matched.db.execute("SELECT pgmatch.grant_access(%s, 'read', 'people')", [reader.name])
    with pytest.raises(PgmatchError, match="lacks review access"):
        Review(reader.database, "people")
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(PgmatchError, match="--port"):
        serving(database, "people", taken.getsockname()[1]).__enter__()


def test_the_command_serves_on_loopback_until_stopped(matched, url):
    command = [sys.executable, "-m", "pgmatch", "review", "people", "--db", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = process.stdout.readline().strip()
            assert address.startswith("http://127.0.0.1:")
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
                assert b"Are these the same?" in response.read()
        finally:
            process.send_signal(signal.SIGTERM)
        assert address.partition("=")[2] not in process.stderr.read()
    assert process.returncode == 0

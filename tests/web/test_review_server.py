"""The review server: whom it admits, and what its actions store."""

import signal
import socket
import subprocess
import sys
import urllib.request

import pytest

from pgmatch.errors import PgmatchError
from pgmatch.web.reviewing import Pair, Review
from pgmatch.web.server import create_app, serving
from tests.customers import PLANTED, person
from tests.doubts import plant_score

ANSWER = {"pair": ["customer", "10", "customer", "11"], "same": True}


@pytest.fixture
def review(matched, database):
    review = Review(database, "people")
    review.background.finish()
    review.background = None  # the tests work when they choose to
    return review


def rows(*ids):
    return [("customer", str(id)) for id in ids]


def pair(one, other):
    return Pair("customer", str(one), "customer", str(other))


def test_only_the_page_itself_is_admitted(review, matched):
    app = create_app(review, "secret")
    client = app.test_client()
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
            response = client.open(path + query, method=method, headers=headers, json=ANSWER)
            assert (response.status_code, "people" in response.text) == (status, False), (path, query, headers)
    assert client.post("/answer?token=secret", data=ANSWER).status_code == 415
    for body in ([], {"pair": [1, 2, 3, 4], "same": True}, ANSWER | {"same": "yes"}):
        assert client.post("/answer?token=secret", json=body).status_code == 400
    assert matched.rows("TABLE pgmatch.people_decisions") == []

    response = client.post("/answer?token=secret", json=ANSWER, headers={"Origin": "http://localhost"})
    assert (response.status_code, "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]) == (
        200,
        True,
    )
    assert matched.rows("SELECT left_id, right_id FROM pgmatch.people_decisions") == [("10", "11")]


def test_questions_leave_out_what_is_held_decided_or_deleted(review, matched):
    for one in (10, 12, 14, 16):
        plant_score(matched, one, one + 1, 0.5)
    review.questions(set())
    review.answer(pair(13, 12), False)
    matched.db.execute("DELETE FROM customer WHERE id = 14")
    asked = {card["pair"] for card in review.questions({pair(10, 11)})}
    assert asked & {pair(one, one + 1) for one in (10, 12, 14, 16)} == {pair(16, 17)}


def test_rows_taken_out_together_stay_together_and_undo_restores_decisions(review, matched):
    for one, other in [(1, 2), (101, 102), (1, 102)]:
        matched.decide(one, other, True)
    decisions = "SELECT left_id, right_id, same FROM pgmatch.people_decisions ORDER BY 1, 2"
    before = matched.work().rows(decisions)
    for wrong in (rows(1, 2, 101, 102), rows(2, 3), rows(999)):
        with pytest.raises(PgmatchError, match="some rows of one entity"):
            review.take_out(wrong)
    step = review.take_out(rows(2, 102))
    assert matched.work().groups() == PLANTED
    review.undo(step)
    assert (matched.work().rows(decisions), matched.groups()[0]) == (before, [1, 2, 101, 102])


def test_a_contradiction_is_refused_and_stores_nothing(review, matched):
    review.answer(pair(10, 11), True)
    review.answer(pair(11, 12), True)
    with pytest.raises(PgmatchError, match="contradicts"):
        review.answer(pair(10, 12), False)
    assert [review.status()[count] for count in ("same", "different", "unlearnt")] == [2, 0, 2]


def test_search_takes_words_ids_and_any_spelling_of_a_phone(review, matched):
    first, last, born, phone, email = person(7)
    wanted = f'data-entity="{matched.entities()[7]}"'
    for words in (f"{last}, {first}", email, born, f"+1 {phone}", first[:5] + " " + last[:5], "7"):
        assert review.search(words).partition("<article")[2].partition(">")[0].endswith(wanted), words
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

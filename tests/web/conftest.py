"""Headless Chromium, and a review page for it to open."""

import shutil
import threading
from contextlib import ExitStack

import pytest

from pgmatch.web.server import serving
from tests.doubts import plant_score

# The headless shell opens a tab in a fraction of the time.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="package")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("These tests need Chromium on PATH; on Debian, `apt-get install chromium-headless-shell`.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def new_page(browser):
    """Call it for a tab that fails the test on a script error or a broken content policy.

    The tab's `.requests` lists what it fetched.
    """
    faults = []
    with browser.new_context() as context:

        def open_tab():
            page = context.new_page()
            page.requests = []
            page.on("request", lambda request: page.requests.append(request.url))
            page.on("pageerror", faults.append)
            page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
            return page

        yield open_tab
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page()


@pytest.fixture
def doubtful(matched):
    """With five unsure pairs: 10 and 11, 12 and 13, and so on."""
    for step, one in enumerate(range(10, 20, 2)):
        plant_score(matched, one, one + 1, 0.48 - step / 20)
    return matched


@pytest.fixture
def serve(database):
    """Call it for the address of a review page of `people`."""
    with ExitStack() as stack:

        def start(as_role=database):
            server, url = stack.enter_context(serving(as_role, "people", 0))
            threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
            stack.callback(server.shutdown)
            return url

        yield start

"""Headless Chromium, and a review page for it to open."""

import shutil
import threading
from contextlib import ExitStack

import pytest

from pgmatch.web.server import serving

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="package")
def browser():
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        pytest.skip("These tests need Chromium on PATH; on Debian, `apt-get install chromium`.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    """A tab that fails the test on a script error or a broken content policy. `.requests` lists what it fetched."""
    with browser.new_context() as context:
        page, faults = context.new_page(), []
        page.requests = []
        page.on("request", lambda request: page.requests.append(request.url))
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert faults == []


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

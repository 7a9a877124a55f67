import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright


@contextmanager
def opened(path):
    """A file in Chromium. It may ask for nothing else, and its scripts may not fail."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    problems = []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        page.on("pageerror", problems.append)
        page.on("dialog", problems.append)
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or problems.append(r.url))
        page.goto(path.as_uri(), timeout=120_000)
        yield page
    assert not problems

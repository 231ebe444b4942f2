"""A page in the machine's own Chromium, which may reach only loopback addresses and files."""

import shutil
from contextlib import contextmanager
from urllib.parse import urlsplit

from tests.requirements import missing, require_mark

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 375, "height": 740}

LOOPBACK = ("localhost", "127.0.0.1", "::1")
QUIET_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def is_local(url):
    parts = urlsplit(url)
    return parts.scheme in ("file", "data", "blob", "about") or parts.hostname in LOOPBACK


@contextmanager
def chromium_page(viewport=DESKTOP):
    """A Playwright page. A request for anywhere else is stopped, and fails the test when the block ends."""
    require_mark("server")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        missing("chromium is not on PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        missing("playwright is not installed")
    strays = []

    def stop(route):
        strays.append(route.request.url)
        route.abort()

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS) as browser,
    ):
        context = browser.new_context(viewport=viewport)
        context.route(lambda url: not is_local(url), stop)
        yield context.new_page()
    assert not strays, f"The page asked the network for {strays}"

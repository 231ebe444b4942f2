from functools import cache

import pytest

from tests.api.dashboard.visitor import Visitor
from tests.support.browser import DESKTOP, chromium_page
from tests.support.waiting import PATIENCE_SECONDS


@pytest.fixture(scope="package")
def browser_page():
    with chromium_page() as page:
        page.set_default_timeout(PATIENCE_SECONDS * 1000)
        yield page


@pytest.fixture
def page(browser_page):
    """Logged out. A script's error or a breach of the content security policy fails the test."""
    faults = []

    def on_console(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def on_error(error):
        faults.append(error.message)

    browser_page.on("console", on_console)
    browser_page.on("pageerror", on_error)
    yield browser_page
    browser_page.goto("about:blank")
    browser_page.remove_listener("console", on_console)
    browser_page.remove_listener("pageerror", on_error)
    browser_page.context.clear_cookies()
    browser_page.set_viewport_size(DESKTOP)
    assert not faults


@pytest.fixture(scope="package")
def key(service):
    return cache(service.key)


@pytest.fixture
def stranger(page, api):
    return Visitor(page, api.url)


@pytest.fixture
def admin(stranger, key):
    return stranger.logged_in(key("admin"))


@pytest.fixture
def order(service, unruly_export):
    """Makes the unruly kernel misbehave in the shared worker, until the test ends."""
    yield service.order
    service.order(None)

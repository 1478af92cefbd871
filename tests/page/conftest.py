import pytest
from playwright.sync_api import expect

from keirin.settings import Settings
from tests.support.browser import chromium, watched_page
from tests.support.inline import Inline

PATIENCE_MS = 90_000  # it only keeps a broken test from hanging

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture
def api(home):
    inline = Inline(Settings(home=home))
    yield inline
    inline.store.close()


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """Every test also asserts that the page logged no error, and spoke to one host at most."""
    with watched_page(browser, permissions=["clipboard-read", "clipboard-write"]) as opened:
        opened.set_default_timeout(PATIENCE_MS)
        yield opened
        assert opened.problems == []
        assert len(opened.hosts) <= 1 and all(host.startswith("127.0.0.1:") for host in opened.hosts)

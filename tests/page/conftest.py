import re
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from keirin import ServerError
from keirin.settings import Settings
from tests.page.steps import ENDLESS, PATIENCE_MS
from tests.support import samples
from tests.support.browser import chromium, watched_page
from tests.support.commands import up
from tests.support.inline import Inline
from tests.support.servers import program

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


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    program("chromium")  # without which there is no use in starting it
    with up(tmp_path_factory.mktemp("server"), allow_code=1, token_scopes="code") as running:
        running.link = re.fullmatch(r"# Or in a browser: (\S+)\n", running.process.stdout.readline())[1]
        yield running


@pytest.fixture
def visit(server, page):
    page.add_init_script(f"localStorage.setItem('keirin.token', '{server.env['KEIRIN_TOKEN']}')")
    return lambda *steps, url=server.url: page.goto(f"{url}/#/{'/'.join(steps)}")


@pytest.fixture
def endless_job(server):
    job = server.client.submit(server.client.upload(samples.frame(), folds=1), ENDLESS)
    yield job["id"]
    with suppress(ServerError):  # which a test may have done
        server.client.delete(job)

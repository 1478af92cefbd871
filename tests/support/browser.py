"""Headless Chromium, kept from calling its maker's hosts, and pages that note what they should not do."""

from contextlib import contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.servers import program

# Playwright adds a new --user-data-dir.
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    path = program("chromium")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=FLAGS) as browser:
        yield browser


@contextmanager
def watched_page(browser, **options):
    """Its `problems` are console errors, exceptions and dialogs, and its `hosts` those that it sent a request to."""
    with browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options}) as context:
        page = context.new_page()
        page.problems, page.hosts = [], set()

        def note_request(request):
            if host := urlsplit(request.url).netloc:
                page.hosts.add(host)

        page.on("request", note_request)
        page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
        page.on("pageerror", lambda error: page.problems.append(error.stack))
        page.on("dialog", lambda dialog: (page.problems.append(f"a dialog: {dialog.message}"), dialog.dismiss()))
        yield page


def card(page, title):
    return page.get_by_role("region", name=title, exact=True)


def cells(scope):
    """The text of each cell in the body of the table in `scope`, by row, once it has one."""
    rows = scope.locator("tbody tr:not([aria-hidden])")
    rows.first.wait_for()
    return rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")

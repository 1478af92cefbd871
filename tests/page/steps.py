"""What the page's tests do and look for."""

import json
import re

import pandas as pd

from tests.support import samples

PATIENCE_MS = 90_000  # it only keeps a broken test from hanging
MARKUP, FORMULA = "<img src=x onerror=alert(1)>", "=1+1"
ENDLESS = {
    "definitions": [samples.definition("learns"), samples.definition("never-learns", lr=1e-12)],
    "race": {"policy": "none", "max_epochs": 100_000, "epochs_per_chunk": 1},
}


def race(server, table, spec=None, **options):
    dataset = server.client.upload(table, **{"folds": 1, **options})
    return server.client.wait(server.client.submit(dataset, spec or samples.small_spec()))


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def fact(scope, name):
    return scope.locator(f"dt:text-is({json.dumps(name)}) + dd")


def number(text):
    return float(text.replace(",", ""))


def is_shown_as(value, text):
    """To the last digit that is shown."""
    digits, _, power = text.partition("e")
    return abs(number(text) - value) <= 0.51 * 10 ** (int(power or 0) - len(digits.partition(".")[2]))


def assert_shown(rows, expected):
    assert len(rows) == len(expected)
    for texts, values in zip(rows, expected, strict=True):
        assert all(is_shown_as(value, text) for text, value in zip(texts, values, strict=True)), (texts, values)


def shorten_races(page, spec):
    """The page asks for the default portfolio, which takes many times as long as these definitions."""

    def extend(route):
        given = route.request.post_data_json
        route.continue_(post_data=json.dumps(given | spec))

    page.route("**/v1/jobs", extend)


def has_ink(canvas):
    return canvas.evaluate("c => c.getContext('2d').getImageData(0, 0, c.width, c.height).data.some(Boolean)")


def drop(page, *paths, on="Drop a table"):
    page.get_by_label(on).set_input_files(paths)


def label_menu(page):
    return page.get_by_role("combobox", name=re.compile("^Label"))


def shown_id(page, prefix):
    return re.search(rf"{prefix}_\w+", page.url)[0]


def saved_predictions(page):
    with page.expect_download() as download:
        button(page, "Save as CSV").click()
    return pd.read_csv(download.value.path(), dtype=str, keep_default_na=False, encoding="utf-8-sig")


def forgive(page, *signs):
    """A browser logs each refused or broken request as an error."""
    page.problems[:] = [problem for problem in page.problems if not any(sign in problem for sign in signs)]

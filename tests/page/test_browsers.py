"""From a dropped file to saved predictions, with no request changed on its way, in each browser."""

import pandas as pd
from playwright.sync_api import expect

from tests.page.firefox import firefox
from tests.page.steps import button, drop, fact, saved_predictions, shown_id
from tests.support import samples
from tests.support.browser import card
from tests.support.waiting import until

DROPZONE = "//label[@class='dropzone']/input"
HAS_INK = """const canvas = document.querySelector("canvas");
return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean)"""


def predictions_of(server, job, path):
    return [answer["prediction"] for answer in server.client.predict(job, path)]


def test_the_default_portfolio_races_in_chromium(server, page, visit, tmp_path):
    visit()
    drop(page, path := samples.csv_file(tmp_path, n_rows=150))
    page.get_by_text("More", exact=True).click()
    page.get_by_role("combobox", name="Folds").select_option("1")
    expect(fact(page, "Validation")).to_be_visible()
    button(page, "Start the race").click()
    card(page, "Leaderboard").wait_for()
    job = server.client.wait(shown_id(page, "job"))
    assert len({one["family"] for one in server.client.definitions(job)}) > 3

    page.get_by_role("link", name="See the winner").click()
    expect(card(page, "Winner")).to_contain_text("clearly better than the baseline")
    page.get_by_role("link", name="Try it").click()
    drop(page, path)
    assert saved_predictions(page)["prediction"].tolist() == predictions_of(server, job, path)


def test_the_main_path_works_in_firefox(server, tmp_path):
    path = samples.csv_file(tmp_path, n_rows=150)
    with firefox(tmp_path) as browser:
        browser.call("Navigate", url=server.link)
        browser.type(DROPZONE, path)
        browser.click("More choices")
        browser.type("//input[@name='families']", "linear")
        browser.click("Start the race")
        browser.click("See the winner →")
        browser.find("//*[contains(text(), 'It is clearly better than the baseline')]")
        until(lambda: browser.call("ExecuteScript", script=HAS_INK))
        browser.click("Try it")
        browser.click("Predict")
        browser.find("//*[contains(text(), 'What moves the probability')]")
        browser.type(DROPZONE, path)
        browser.click("Save as CSV")
        expected, saved = predictions_of(server, server.client.jobs()[0], path), tmp_path / "binary-predictions.csv"
        until(lambda: saved.exists() and saved.read_bytes().count(b"\n") > len(expected))
    assert pd.read_csv(saved)["prediction"].tolist() == expected

"""Putting a dataset right, and starting one race on it."""

import os

from playwright.sync_api import expect

from tests.page.steps import button, drop, fact, forgive, label_menu, shorten_races, shown_id
from tests.support import samples
from tests.support.browser import card, cells


def test_one_refusal_after_another_is_put_right_without_a_second_upload(server, page, visit, tmp_path):
    table = samples.frame().assign(height=lambda t: t["height"].astype(str), code=[f"c{row}" for row in range(600)])
    table.loc[400, "height"] = "tall"
    table.to_csv(tmp_path / "stray.csv", index=False)
    visit()
    drop(page, tmp_path / "stray.csv")
    expect(page.get_by_role("alert")).to_contain_text("Choose another column with “Label”.")
    expect(button(page, "Start the race")).to_be_disabled()
    assert cells(card(page, "Columns"))[-1][3] == "c0c1c2c3c4"

    page.reload()  # so the page no longer holds the file
    label_menu(page).select_option("label")
    expect(page.get_by_role("alert")).to_contain_text("Fix the cell or untick “height” under Columns.")
    page.get_by_label("Use height").uncheck()
    expect(page.get_by_text("so none is lost")).to_be_visible()
    expect(fact(page, "Train and validation")).to_have_text("480")

    page.get_by_label("Use code").check()
    expect(page.get_by_label("Kind of code")).to_have_value("categorical")
    page.get_by_label("Kind of colour").select_option("text")
    expect(page.get_by_label("Kind of colour").locator("option").first).to_have_text("Detect it")
    page.get_by_label("Test part").select_option("None")
    expect(fact(page, "Test")).to_have_text("0")
    columns = {c["name"]: (c["kind"], c["role"]) for c in server.client.get(shown_id(page, "ds"))["columns"]}
    assert columns["height"][1] == "dropped"
    assert (columns["code"], columns["colour"]) == (("categorical", "feature"), ("text", "feature"))
    assert sum(one["name"] == "stray.csv" for one in server.client.datasets()) == 2  # one is from before the reload


def test_choices_outlast_a_reload_a_lost_reply_starts_one_job_and_its_dataset_stays(server, page, visit, tmp_path):
    visit()
    drop(page, samples.csv_file(tmp_path))
    page.get_by_label("Use colour").uncheck()
    page.get_by_role("textbox", name="Name").fill("only once")
    page.get_by_label("Metric").select_option("Log loss")
    page.reload()
    expect(page.get_by_label("Use colour")).not_to_be_checked()
    expect(card(page, "The race")).to_contain_text("Lower is better.")

    def lose_the_reply(route):
        route.fetch(post_data=route.request.post_data_json | samples.trees_spec(1))
        route.abort()

    page.route("**/v1/jobs", lose_the_reply, times=1)
    button(page, "Start the race").click()
    expect(page.get_by_role("alert")).to_have_text("The server could not be reached, and is back. Try again.")
    used = shown_id(page, "ds")
    shorten_races(page, samples.trees_spec(1))
    button(page, "Start the race").click()
    expect(page.get_by_role("heading", name="only once")).to_be_visible()
    (job,) = [job for job in server.client.jobs() if job["name"] == "only once"]
    assert server.client.wait(job)["metric"] == "log_loss" and job["dataset"] == used

    page.go_back()
    label_menu(page).select_option("height")
    expect(fact(page, "Task")).to_have_text("Regression")
    assert server.client.get(used)["label"] == "label"
    forgive(page, "net::ERR_FAILED")


def test_a_file_that_has_changed_on_disk_is_asked_for_again(page, visit, tmp_path):
    file = samples.csv_file(tmp_path, name="mended.csv")
    visit()
    page.route("**/v1/datasets", lambda route: route.fulfill(status=413, json={"detail": "Too large."}), times=1)
    drop(page, file)
    expect(page.get_by_role("alert")).to_contain_text("Too large.")
    samples.csv_file(tmp_path, name=file.name, n_rows=100)
    os.utime(file, (0, 0))
    button(page, "Try again").click()
    expect(page.get_by_role("alert")).to_have_text("mended.csv has changed or moved. Choose it again.")
    forgive(page, "413")


MESSAGES = {
    "Fix the cell or pass --drop 'it'\"'\"'s so'.": "Fix the cell or untick “it's so” under Columns.",
    "If so, pass --kind a=b=numeric.": "If so, set the kind of “a=b” to numeric.",
    'Column "a --label" is odd. Pass --task binary.': 'Column "a --label" is odd. Set Task to binary.',
    "Pass --read-as images, or leave out --folds.": "Set “Read as” to images, or leave out “Folds”.",
}
# What is typed, how the training file was written, and the number.
NUMBERS = [
    ("4.407", {"decimal": ","}, 4.407),
    ("4,407", {"decimal": ","}, 4.407),
    ("4.407", {"decimal": ",", "in_thousands": ["x"]}, 4407),
    ("4,407", {"decimal": "."}, 4407),
    ("4,407", {"decimal": ".", "decimal_exceptions": ["x"]}, 4.407),
    ("4,5", {"decimal": "."}, 4.5),
    ("4,407", None, None),
    ("$1,200", {"decimal": "."}, None),
    ("1e999", {"decimal": "."}, None),
]


def test_flags_become_controls_and_typed_numbers_have_one_reading(page, visit):
    def call(module, function, *arguments):
        return page.evaluate(f"async a => (await import('/page/{module}.js')).{function}(...a)", arguments)

    visit()
    assert {message: call("core/messages", "inPageWords", message) for message in MESSAGES} == MESSAGES
    assert [call("model/numbers", "readNumber", text, "x", how) for text, how, _ in NUMBERS] == [n for *_, n in NUMBERS]
    assert [call("core/format", "figure", value) for value in (0.001312, 0.001334)] == ["0.001312", "0.001334"]

"""The page's main paths in Chromium, on a real stack."""

import csv
import json
import os
import re
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn import metrics

from keirin.errors import InputWarning
from tests.page.relay import relay_to
from tests.page.steps import (
    FORMULA,
    MARKUP,
    assert_shown,
    button,
    drop,
    fact,
    forgive,
    has_ink,
    is_shown_as,
    label_menu,
    number,
    race,
    shorten_races,
)
from tests.support import pictures, samples
from tests.support.browser import card, cells
from tests.support.commands import keirin
from tests.support.waiting import until

QUOTES = 'it\'s "$(echo 1)" `echo 2` \\n </script><!--'


def test_signing_in_takes_a_token_or_the_link_and_leaves_no_token_in_the_address(server, page):
    page.goto(server.url)
    page.get_by_label("Token").fill("keirin_wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("The token is unknown or revoked.")
    assert "401" in page.problems.pop()

    page.get_by_label("Token").fill(keirin("token", "create", "--owner", "new", env=server.env).stdout)
    page.keyboard.press("Enter")
    expect(page.get_by_text("No jobs yet")).to_be_visible()
    button(page, "Sign out").click()
    page.reload()
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()

    page.goto(server.link)
    expect(page.get_by_role("heading", name="Start a race")).to_be_visible()
    history = page.context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
    assert page.url == f"{server.url}/" and not any("token" in entry["url"] for entry in history)


def test_a_table_goes_from_upload_to_prediction(server, page, visit, tmp_path):
    table = samples.frame().assign(noise=np.arange(600) % 7)
    table.to_csv(tmp_path / "shapes.csv", index=False)
    (tmp_path / "empty.csv").touch()
    shorten_races(page, samples.small_spec())
    visit()
    page.get_by_label("Drop a table or a zip").set_input_files(tmp_path / "empty.csv")
    expect(page.get_by_role("alert")).to_contain_text("empty.csv: the file is empty.")
    assert "422" in page.problems.pop()

    drop(page, tmp_path / "shapes.csv")
    page.get_by_text("More", exact=True).click()
    page.get_by_role("textbox", name="Encoding").fill("cp850")
    page.keyboard.press("Enter")
    expect(fact(page, "Encoding")).to_have_text("CP850")
    expect(page.get_by_text("A guess: it is the last column")).to_be_visible()
    label_menu(page).select_option("label")
    expect(fact(page, "Task")).to_have_text("Binary")
    expect(page.get_by_label("Kind of colour").locator(":checked")).to_have_text("categorical")
    assert cells(card(page, "Columns"))[0][3] == "".join(map(str, table["height"][:5]))
    page.get_by_label("Use noise").uncheck()
    page.get_by_role("spinbutton", name="Time budget").fill("5")
    button(page, "Start the race").click()

    page.get_by_role("link", name="See the winner").wait_for()
    job = server.client.get(re.search(r"job_\w+", page.url)[0])
    assert (job["label"], job["spec"]["time"]) == ("label", 300)
    assert all(has_ink(card(page, title).locator("canvas")) for title in ("Learning curves", "Chunks by worker"))
    assert cells(card(page, "Leaderboard"))[0][1].startswith(job["winner"]["name"])
    page.get_by_role("link", name="See the winner").click()
    assert {row[0] for row in cells(card(page, "Permutation importance"))} == {"height", "width", "colour"}

    page.get_by_role("link", name="Try it").click()
    row = {"height": "2", "width": "", "colour": "blue"}
    for name, value in row.items():
        page.get_by_label(name, exact=True).fill(value)
    button(page, "Predict").click()
    (answer,) = server.client.predict(job, [row | {"width": None}])
    shown = cells(page.get_by_role("table").filter(has_text="Probability"))
    assert [name for name, *_ in shown] == ["yes", "no"]
    assert_shown([row[2:] for row in shown], [[answer["probabilities"][name]] for name in ("yes", "no")])

    with page.expect_download() as download:
        button(page, "Download model").click()
    assert "manifest.json" in zipfile.ZipFile(download.value.path()).namelist()


def test_a_threshold_and_a_direction_go_from_the_form_to_the_answer(server, page, visit):
    shorten_races(page, samples.trees_spec(2))
    visit("datasets", server.client.upload(samples.frame(), folds=1)["id"])
    page.get_by_label("As height rises").select_option(label="Never falls")
    page.get_by_label("Threshold").fill("recall=2")
    button(page, "Start the race").click()
    expect(page.get_by_role("alert")).to_contain_text("threshold")
    assert "422" in page.problems.pop()
    page.get_by_label("Threshold").fill("recall=0.95")
    button(page, "Start the race").click()

    page.get_by_role("link", name="See the winner").click()
    job = server.client.get(re.search(r"job_\w+", page.url)[0])
    threshold = f"{job['winner']['threshold']['probability']:.4f}"[:-1]
    assert job["spec"]["increasing"] == ["height"] and job["winner"]["threshold"]["recall"] >= 0.95
    expect(card(page, "Threshold")).to_contain_text(threshold)
    until(lambda: has_ink(card(page, "Threshold").locator("canvas")))
    expect(page.get_by_text("Do not rely on it")).to_have_count(0)
    with page.expect_download() as download:
        button(page, "validation.csv").click()
    assert len(pd.read_csv(download.value.path())) == server.client.get(job["dataset"])["parts"]["validation"]

    page.get_by_role("link", name="Try it").click()
    row = {"height": "0", "width": "0", "colour": "blue"}
    for name, value in row.items():
        page.get_by_label(name, exact=True).fill(value)
    page.keyboard.press("Enter")
    expect(card(page, "Prediction")).to_contain_text(f"above a probability of {threshold}")
    page.get_by_role("spinbutton", name="Threshold").fill("0.001")
    page.keyboard.press("Enter")
    expect(card(page, "Prediction").locator(".answer strong")).to_have_text("yes")
    (answer,) = server.client.predict(job, [row], explain=3)
    shown = cells(page.get_by_role("table").filter(has_text="Effect"))
    assert [name for name, *_ in shown] == [reason["column"] for reason in answer["reasons"]]
    assert_shown([row[2:] for row in shown], [[reason["effect"]] for reason in answer["reasons"]])


def test_a_score_that_flatters_is_warned_of_and_the_split_can_be_mended(server, page, visit, tmp_path):
    random, customers = np.random.RandomState(0), np.arange(600) // 8
    table = pd.DataFrame({"customer": [f"C{n}" for n in customers], "noise": random.rand(600)})
    job = race(server, table.assign(label=random.normal(size=75)[customers]), samples.trees_spec(2))
    (report := tmp_path / "report.html").write_bytes(server.client._report(job, "report.html"))
    page.goto(report.as_uri())
    expect(page.get_by_text("pass --group customer")).to_be_visible()
    visit("jobs", job["id"], "winner")
    advice = page.get_by_text("set Split to “Whole groups of customer”.")
    expect(advice).to_be_visible()

    shorten_races(page, samples.trees_spec(2))
    visit("datasets", job["dataset"])
    expect(advice).to_be_visible()
    page.get_by_role("combobox", name="Split").select_option(label="Whole groups of customer")
    expect(advice).to_have_count(0)
    button(page, "Start the race").click()
    page.get_by_role("link", name="See the winner").click()
    expect(page.get_by_text("Do not rely on it")).to_be_visible()

    page.get_by_role("link", name="Try it").click()
    page.get_by_label("noise").fill("500")
    page.get_by_label("Interval").fill("0.9")
    page.keyboard.press("Enter")
    expect(card(page, "Prediction")).to_contain_text("far outside the training range")
    with pytest.warns(InputWarning):
        (answer,) = server.client.predict(re.search(r"job_\w+", page.url)[0], [{"noise": 500}], interval=0.9)
    ends = page.get_by_text("90% interval: ").inner_text().partition(": ")[2].split(" to ")
    assert_shown([ends], [[answer["lower"], answer["upper"]]])


def test_columns_whose_names_hold_line_breaks_can_be_the_label_or_be_dropped(server, page, visit):
    names = {"label": "is it\nso", "width": "how\rwide", "colour": "which\r\ncolour"}
    table = samples.frame().rename(columns=names).assign(last=np.arange(600) % 7)
    uploaded = server.client.upload(table, folds=1)
    assert {*names.values()} < {column["name"] for column in uploaded["columns"]}
    visit("datasets", uploaded["id"])
    for name in ("how wide", "which colour"):
        page.get_by_label(f"Use {name}").uncheck()
    label_menu(page).select_option(index=list(table).index(names["label"]))
    expect(fact(page, "Task").get_by_text("Binary").or_(page.get_by_role("alert"))).to_have_text("Binary")
    derived = server.client.get(re.search(r"ds_\w+", page.url)[0])
    assert derived["label"] == names["label"]
    assert {c["name"] for c in derived["columns"] if c["role"] == "dropped"} == {names["width"], names["colour"]}


def test_images_go_from_upload_to_prediction_and_their_names_stay_text(server, page, visit, tmp_path):
    files = pictures.images(20, ("across", "down"))
    files = {path.replace("across/", f"{MARKUP}/").replace("down/", f"{FORMULA}/"): png for path, png in files.items()}
    files[f"{FORMULA}/{MARKUP}.png"] = b"not a picture"
    mislabelled = {f"{FORMULA}/{MARKUP}.png": pictures.saved(pictures.picture("across", 500))}
    test = mislabelled | {f"{MARKUP}/fine.png": pictures.saved(pictures.picture("across", 501))}
    shorten_races(page, {"definitions": [pictures.small_net()]})
    visit()
    page.get_by_label("Drop a table or a zip").set_input_files(pictures.write_zip(tmp_path / f"{MARKUP}.zip", files))
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.zip")
    assert card(page, "Some of them").get_by_role("img").first.evaluate("img => img.decode().then(() => img.width)")
    drop(page, pictures.write_zip(tmp_path / "test.zip", test), on="Test file")
    expect(fact(page, "Test")).to_have_text("2")
    expect(page.get_by_label("Test part").locator(":checked")).to_have_text("test.zip")
    assert {row[0] for row in cells(card(page, "Classes"))} == {MARKUP, FORMULA}
    assert cells(card(page, "Skipped files"))[0][0].endswith(f"{FORMULA}/{MARKUP}.png")
    button(page, "Start the race").click()

    page.get_by_role("link", name="See the winner").click()
    mistake = card(page, "Worst mistakes").locator("figure")
    expect(mistake).to_contain_text(f"Is {FORMULA}Said {MARKUP}")
    assert mistake.get_by_role("img", name=f"{MARKUP}.png").evaluate("img => img.decode().then(() => img.naturalWidth)")

    page.get_by_role("link", name="Try it").click()
    content = list(pictures.saved(pictures.picture("down", 600)))
    dragged = page.evaluate_handle(
        """([name, content]) => {
            const dragged = new DataTransfer();
            dragged.items.add(new File([new Uint8Array(content)], name, { type: "image/png" }));
            return dragged;
        }""",
        [f"{MARKUP}.png", content],
    )
    page.get_by_text("Drop images here").dispatch_event("drop", {"dataTransfer": dragged})
    expect(card(page, "Prediction").locator(".answer")).to_have_text(f"{MARKUP}.png{FORMULA}")

    three = {"a.png": bytes(content), "notes.txt": b"no picture", "b.png": bytes(content)}
    drop(page, *sorted(pictures.write_folder(tmp_path / "three", three).iterdir()), on="Drop images here")
    expect(card(page, "Prediction")).to_contain_text("2 predictions for 3 files")
    expect(card(page, "Prediction")).to_contain_text("notes.txt")
    assert all(name in card(page, "Use it").locator("code").inner_text() for name in three)
    forgive(page, "422")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_the_figures_on_the_page_are_scikit_learns(server, page, visit, task):
    test = samples.frame(task, n_rows=300, seed=1)
    job = race(server, samples.frame(task), samples.small_spec(1, max_epochs=2), test=test)
    answers = server.client.predict(job, test)
    truth, predicted = test["label"], [answer["prediction"] for answer in answers]
    visit("jobs", job["id"], "winner")
    shown = {name: figures for name, *figures in cells(card(page, "Metrics"))}
    if task == "regression":
        scores = {"RMSE": metrics.root_mean_squared_error, "MAE": metrics.mean_absolute_error, "R²": metrics.r2_score}
        scores |= {"MAPE": metrics.mean_absolute_percentage_error, "RMSLE": metrics.root_mean_squared_log_error}
        expected = {name: score(truth, predicted) for name, score in scores.items()}
        expect(card(page, "Residuals")).to_be_visible()
    else:
        chances = pd.DataFrame([answer["probabilities"] for answer in answers])
        expected = class_metrics(page, truth, predicted, chances)
    assert shown.keys() == expected.keys()
    for name, (value, interval, *_) in shown.items():
        if interval == "\N{EN DASH}":  # no row that is left out changes such a score
            assert number(value) == expected[name] in (0, 1), name
            continue
        low, high = map(number, interval.split(" to "))
        assert is_shown_as(expected[name], value) and low <= number(value) <= high, name
    assert card(page, "Winner").locator("strong").inner_text() in [value for value, *_ in shown.values()]


def class_metrics(page, truth, predicted, chances):
    """Check the figures by class, and return those of the whole."""
    by_class = cells(card(page, "By class"))
    names, in_order = [row[0] for row in by_class], sorted(chances)
    precision, recall, f1, support = metrics.precision_recall_fscore_support(truth, predicted, labels=names)
    losses = [metrics.log_loss(truth[truth == n], chances[truth == n][in_order], labels=in_order) for n in names]
    assert_shown([row[1:] for row in by_class], list(zip(support, precision, recall, f1, losses, strict=True)))

    confusion = cells(card(page, "Confusion matrix"))
    counts = metrics.confusion_matrix(truth, predicted, labels=[row[0] for row in confusion])
    assert_shown([row[1:] for row in confusion], counts)

    aucs = {name: metrics.roc_auc_score(truth == name, chances[name]) for name in names}
    positives = ["yes"] if len(names) == 2 else names
    legend = card(page, "ROC").get_by_role("listitem").all_text_contents()
    assert sorted(legend) == sorted(f"{name}{aucs[name]:.4f}" for name in positives)
    return {
        "Accuracy": metrics.accuracy_score(truth, predicted),
        "Balanced accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "MCC": metrics.matthews_corrcoef(truth, predicted),
        "PR AUC": np.mean([metrics.average_precision_score(truth == name, chances[name]) for name in positives]),
        "Precision": metrics.precision_score(truth, predicted, labels=positives, average="macro"),
        "Recall": metrics.recall_score(truth, predicted, labels=positives, average="macro"),
        "AUC": np.mean([aucs[name] for name in positives]),
        "F1": metrics.f1_score(truth, predicted, labels=positives, average="macro"),
        "Log loss": metrics.log_loss(truth, chances[in_order], labels=in_order),
    }


@pytest.fixture(scope="module")
def hostile(server, tmp_path_factory):
    """The job and the folder of a `keirin fit` in which everything has an awkward name."""
    folder, table = tmp_path_factory.mktemp("hostile"), samples.frame()
    table["label"] = table["label"].map({"yes": MARKUP, "no": FORMULA})
    table["colour"] = table["colour"].replace("red", QUOTES)
    table.rename(columns={"height": MARKUP, "width": FORMULA, "colour": QUOTES}).to_csv(
        folder / f"{MARKUP}.csv", index=False
    )
    names = [MARKUP, FORMULA, "a/b?c#d%e</script>"]
    spec = {
        "definitions": list(map(samples.definition, names)),
        "race": {"max_epochs": 3},
        "objectives": ["parameters"],
    }
    (folder / "spec.json").write_text(json.dumps(spec))
    done = keirin("fit", f"{MARKUP}.csv", "--spec", "spec.json", "--json", env=server.env, cwd=folder)
    return json.loads(done.stdout), folder / "model", names


@pytest.mark.parametrize("where", ["page", "report.html"])
def test_markup_and_formulas_in_names_stay_text(hostile, page, visit, where):
    job, folder, names = hostile
    if where == "page":
        visit("jobs", job["id"], "winner")
    else:
        page.context.set_offline(True)
        page.goto((folder / "report.html").as_uri())
    expect(page.get_by_role("heading", level=1)).to_have_text(f"{MARKUP}.csv")
    assert is_shown_as(job["winner"]["test"]["auc"], card(page, "Winner").locator("strong").inner_text())
    for title in ("By class", "Confusion matrix"):
        assert {row[0] for row in cells(card(page, title))} == {MARKUP, FORMULA}
    assert {row[0] for row in cells(card(page, "Permutation importance"))} == {MARKUP, FORMULA, QUOTES}
    assert {*cells(card(page, "Worst mistakes"))[0][:2]} == {MARKUP, FORMULA}
    assert cells(card(page, "Pareto front: parameters"))[0][0] == job["winner"]["name"]
    assert page.locator("img").count() == 0

    page.get_by_role("link", name="Race", exact=True).click()
    for name in names:
        card(page, "Leaderboard").get_by_role("link", name=name).click()
        expect(page.get_by_role("heading", name=name, exact=True)).to_be_visible()
        assert {row[0] for row in cells(card(page, "By class"))} == {MARKUP, FORMULA}
        assert page.locator("img").count() == 0
        page.go_back()
    until(lambda: has_ink(card(page, "Learning curves").locator("canvas")))
    assert bool(page.hosts) == (where == "page")


def test_a_spreadsheet_finds_no_formula_in_report_csv(hostile):
    _, folder, names = hostile
    rows = list(csv.DictReader((folder / "report.csv").read_text().splitlines()))
    assert {row["name"] for row in rows} == {*names, f"'{FORMULA}"} - {FORMULA}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


def test_the_copied_calls_run_as_they_are_and_hold_no_token(server, hostile, page, visit):
    job, row = hostile[0], {MARKUP: "0.25", FORMULA: None, QUOTES: QUOTES}
    visit("jobs", job["id"], "try")
    for name, value in row.items():
        page.get_by_label(name, exact=True).fill(value or "")
    page.get_by_label("Threshold").fill("0.01")
    (expected,) = server.client.predict(job, [row], explain=8, threshold=0.01)
    env = os.environ | {"KEIRIN_TOKEN": server.env["KEIRIN_TOKEN"], "no_proxy": "127.0.0.1"}
    for language, runner in {"curl": "bash", "Python": sys.executable}.items():
        page.get_by_text(language, exact=True).click()
        button(page, "Copy").click()
        button(page, "Copied").wait_for()
        code = page.evaluate("navigator.clipboard.readText()")
        printed = subprocess.run([runner, "-c", code], env=env, capture_output=True, text=True, check=True).stdout
        assert env["KEIRIN_TOKEN"] not in code
        assert json.loads(printed) == {"predictions": [expected]} if runner == "bash" else printed == f"{[expected]}\n"


def test_the_keyboard_pauses_resumes_and_cancels(server, page, visit, endless_job):
    visit("jobs", endless_job)
    status = page.locator(".titled .badge")
    expect(status).to_have_text("Running")
    for key, shown, in_api in [("Tab", "Running", "running")] * 2 + [("Enter", "Paused", "paused")]:
        page.keyboard.press(key)
        expect(status).to_have_text(shown)
        assert server.client.get(endless_job)["status"] == in_api
    expect(button(page, "Resume")).to_be_focused()
    page.keyboard.press("Space")
    expect(status).to_have_text("Running")

    for key in ("Tab", "Enter", "Escape"):
        page.keyboard.press(key)
    assert server.client.get(endless_job)["status"] == "running"
    expect(page.get_by_role("dialog")).to_have_count(0)
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(status).to_have_text("Cancelled")
    assert server.client.get(endless_job)["status"] == "cancelled"
    expect(button(page, "Pause")).to_be_hidden()


def test_the_race_catches_up_after_a_lost_connection(server, page, visit, endless_job):
    def epochs():
        return {definition["name"]: definition["epoch"] for definition in server.client.definitions(endless_job)}

    def shown():
        return {row[1].removesuffix("mlp"): number(row[4]) for row in cells(card(page, "Leaderboard"))}

    asked = []
    page.on("request", lambda sent: sent.url.endswith("/events") and asked.append(int(sent.headers["last-event-id"])))
    with relay_to(server.url) as relay:
        visit("jobs", endless_job, url=relay.url)
        until(lambda: all(shown().values()))
        relay.is_cut = True
        expect(page.get_by_text("Reconnecting")).to_be_visible()
        before = shown()
        until(lambda: all(epoch > before[name] + 3 for name, epoch in epochs().items()))
        server.client.pause(endless_job)
        relay.is_cut = False
        expect(page.get_by_text("Reconnecting")).to_be_hidden()
        expect(button(page, "Resume")).to_be_visible()
        until(lambda: shown() == epochs())
        times = [f"{definition['seconds']:.1f} s" for definition in server.client.definitions(endless_job)]
        until(lambda: sorted(row[5] for row in cells(card(page, "Leaderboard"))) == sorted(times))
        page.close()
    assert asked[0] == 0 < asked[-1]
    forgive(page, "net::ERR_")


def test_debug_shows_the_fault_the_graph_and_each_epochs_heatmaps(server, page, visit):
    definitions = [samples.definition("steady"), samples.definition("reckless", optimizer="sgd", lr=1e30)]
    job = race(server, samples.frame(), {"definitions": definitions, "race": {"max_epochs": 3}, "debug": True})
    traced = {n: server.client._api.json("GET", f"/v1/jobs/{job['id']}/debug/{n}") for n in ("steady", "reckless")}
    visit("jobs", job["id"], "definitions", "reckless")
    fault = traced["reckless"]["fault"]
    shown = card(page, "The first NaN or Inf").locator("dd")
    expect(shown).to_have_text([str(fault[key]) for key in ("layer", "part", "epoch", "batch")])

    expect(card(page, "Weights and gradients")).to_contain_text("There are none")
    page.get_by_role("link", name="All definitions").click()
    expect(card(page, "Leaderboard").locator("dt")).to_have_text(["diverged"])
    card(page, "Leaderboard").get_by_role("link", name="steady").click()
    assert [row[0] for row in cells(card(page, "The net"))] == [node["name"] for node in traced["steady"]["graph"]]
    assert {"Data", "Forward", "Backward", "Optimiser"} < {row[0] for row in cells(card(page, "Where the time went"))}
    maps = card(page, "Weights and gradients")
    expect(maps.get_by_role("status")).to_have_text("Epoch 3")
    latest = maps.locator("figure").all_text_contents()
    assert len(latest) == len(traced["steady"]["heatmaps"]["layers"])
    maps.get_by_role("slider").press("Home")
    expect(maps.get_by_role("status")).to_have_text("Epoch 1")
    assert maps.locator("figure").all_text_contents() != latest
    until(lambda: has_ink(maps.locator("canvas").first) and has_ink(card(page, "Loss by batch").locator("canvas")))


def test_a_job_with_stages_links_to_them_and_a_failed_one_says_why(server, page, visit):
    doomed = {"definitions": [samples.definition("doomed", optimizer="sgd", lr=1e30)]}
    job = server.client.submit(server.client.upload(samples.frame(), folds=1), stages=[samples.small_spec(1), doomed])
    visit("jobs", job["id"])
    expect(page.get_by_role("alert")).to_contain_text("The job failed. Stage 2 failed.")
    first = card(page, "Parts").get_by_role("link", name="Stage 1")
    expect(first).to_have_attribute("href", re.compile("/winner$"))  # the list follows the job at its own pace
    first.click()
    expect(card(page, "Winner")).to_contain_text("net-0")
    page.get_by_role("link", name="The whole job").click()
    card(page, "Parts").get_by_role("link", name="Stage 2").click()
    expect(card(page, "Leaderboard")).to_contain_text("diverged")


def test_no_view_is_wider_than_a_phone_and_the_theme_follows_the_system_or_the_switch(hostile, page, visit):
    def background():
        return page.evaluate("getComputedStyle(document.documentElement).backgroundColor")

    job, _, _ = hostile
    page.set_viewport_size({"width": 360, "height": 700})
    visit()
    views = {"": "Jobs", "datasets": "Uploaded", "models": "Stored", f"datasets/{job['dataset']}": "Columns"}
    tabs = {"race": "Leaderboard", f"definitions/{FORMULA}": "Settings", "winner": "Metrics", "try": "Input"}
    for route, title in (views | {f"jobs/{job['id']}/{tab}": title for tab, title in tabs.items()}).items():
        page.evaluate("route => location.hash = `#/${route}`", route)
        card(page, title).wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, route
        if title == "Leaderboard":
            expect(card(page, title).get_by_role("cell", name="Completed").first).to_be_visible()

    light = background()
    page.emulate_media(color_scheme="dark")
    until(lambda: background() != light)
    button(page, "Dark theme").click()
    page.reload()
    expect(button(page, "Dark theme")).to_have_attribute("aria-pressed", "false")
    assert background() == light

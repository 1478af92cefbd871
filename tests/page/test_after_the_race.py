"""Judging a winner, and predicting with it."""

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.page.steps import FORMULA, assert_shown, button, drop, fact, number, race, saved_predictions
from tests.support import samples
from tests.support.browser import card, cells

TEST = samples.frame(n_rows=80, seed=1)


@pytest.fixture(scope="module")
def job(server, tmp_path_factory):
    """From a file with semicolons and decimal commas."""
    path = tmp_path_factory.mktemp("german") / "formen.csv"
    samples.frame().to_csv(path, sep=";", decimal=",", index=False)
    return race(server, path, samples.trees_spec(4), test=TEST)


def test_the_verdict_and_each_threshold_agree_with_the_predictions(server, page, visit, job):
    chances = np.array([answer["probabilities"]["yes"] for answer in server.client.predict(job, TEST)])
    is_yes = (TEST["label"] == "yes").to_numpy()
    visit("jobs", job["id"], "winner")
    expect(card(page, "Winner")).to_contain_text("clearly better than the baseline")
    expect(card(page, "Winner")).to_contain_text(f"It gets {np.mean((chances > 0.5) == is_yes):.0%}"[:-2])
    expect(card(page, "Winner")).to_contain_text("Higher is better.")

    scope = card(page, "Threshold")
    scope.get_by_label("Cost of a miss").fill("5")
    for step in (lambda: scope.get_by_role("slider").press("End"), button(scope, "Least cost").click):
        step()
        is_said = chances > number(fact(scope, "Threshold").inner_text())
        alarms, misses = (is_said & ~is_yes).sum(), (~is_said & is_yes).sum()
        shown = [number(fact(scope, name).inner_text()) for name in ("False alarms", "Misses", "Cost")]
        assert shown == [alarms, misses, alarms + 5 * misses]
    assert shown[2] == min(((chances >= at) & ~is_yes).sum() + 5 * ((chances < at) & is_yes).sum() for at in chances)


def test_a_typed_number_is_read_as_in_a_file_and_an_old_answer_is_marked(server, page, visit, job):
    visit("jobs", job["id"], "try")
    for name, value in {"height": "1.407", "width": "0,5", "colour": "red"}.items():
        page.get_by_label(name, exact=True).fill(value)
    expect(card(page, "Input").get_by_role("status").filter(has_text="Read")).to_have_text(
        ["Read as 1.407", "Read as 0.5"]
    )
    button(page, "Predict").click()
    (answer,) = server.client.predict(job, [{"height": 1.407, "width": 0.5, "colour": "red"}])
    shown = cells(page.get_by_role("table").filter(has_text="Probability"))
    assert_shown([row[2:] for row in shown], [[answer["probabilities"][name]] for name, *_ in shown])

    marked = page.get_by_text("The input has changed since this answer")
    expect(marked).to_be_hidden()
    page.get_by_label("height", exact=True).fill("4407")
    expect(marked).to_be_visible()
    button(page, "Predict").click()
    expect(card(page, "Prediction")).to_contain_text("far outside the training range")
    expect(marked).to_be_hidden()


def test_the_latest_file_wins_and_all_its_rows_can_be_seen_and_saved(server, page, visit, job, tmp_path):
    table = samples.frame(n_rows=250, seed=2).drop(columns="label")
    table.insert(3, "id", [FORMULA, "-1", 'a "b", c', *map(str, range(3, 250))])
    table.to_csv(tmp_path / "second.csv", index=False)
    visit("jobs", job["id"], "try")
    held = []
    page.route("**/predict", lambda route: held.append(route), times=1)
    with page.expect_event("requestfailed"):
        with page.expect_request("**/predict"):
            drop(page, samples.csv_file(tmp_path, name="first.csv"))
        page.get_by_label("Reasons").fill("1")
        drop(page, tmp_path / "second.csv")
    expect(card(page, "Prediction")).to_contain_text("250 predictions for second.csv")
    page.get_by_label("Page").fill("3")
    last = cells(card(page, "Prediction"))[-1]
    assert (last[0], last[4]) == ("250", "249")

    saved, answers = saved_predictions(page), server.client.predict(job, table, explain=1)
    assert saved["id"][:3].tolist() == [f"'{FORMULA}", "-1", 'a "b", c']
    assert saved["prediction"].tolist() == [answer["prediction"] for answer in answers]
    assert saved["probability_yes"].map(float).tolist() == [answer["probabilities"]["yes"] for answer in answers]
    assert saved["reason_1"].tolist() == [answer["reasons"][0]["column"] for answer in answers]


def test_two_models_stand_side_by_side_and_are_scored_on_one_file(server, page, visit, job, tmp_path):
    blind = race(server, samples.frame().assign(w=2), samples.trees_spec(1), label="label", drop=["height"], weight="w")
    visit("jobs", blind["id"], "winner")
    expect(card(page, "Winner")).to_contain_text("a row counts as much as its column “w” says")
    page.get_by_role("link", name="Compare").click()
    page.get_by_label("Second model").select_option(job["model"])
    shown = {name: scores for name, *scores in cells(card(page, "Side by side"))}
    assert_shown([shown["Test AUC"]], [[one["winner"]["test"]["auc"] for one in (blind, job)]])
    TEST.to_csv(tmp_path / "new.csv", index=False)
    drop(page, tmp_path / "new.csv", on="Drop labelled data")
    expect(card(page, "On the same rows")).to_contain_text("new.csv: The second model is better on these 80 rows")


def test_many_classes_show_their_mix_ups_in_full_and_unseen_ones_are_named(server, page, visit):
    random = np.random.RandomState(0)
    numbers = np.arange(600) % 15
    names = [f"a very long name that only its end tells apart {n}" for n in numbers]
    table = pd.DataFrame({"x": numbers + random.normal(size=600), "label": names})
    test = pd.concat([table[:150], table[:3].assign(label="new")]).assign(x=lambda rows: rows["x"] + 0.01)
    job = race(server, table, samples.trees_spec(1), test=test)
    visit("jobs", job["id"], "winner")
    expect(card(page, "Winner")).to_contain_text("3 are of a class that training never saw")
    assert set(cells(card(page, "Commonest mix-ups"))[0][:2]) <= set(names)
    expect(card(page, "ROC").get_by_role("listitem")).to_have_count(6)

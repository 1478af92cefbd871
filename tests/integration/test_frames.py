"""`fit` and prediction with tables in memory, and what the model says of its race."""

import io
import pickle
import re
import sys
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import keirin
from tests.support import samples

pytestmark = pytest.mark.filterwarnings("ignore::keirin.errors.InputWarning")

QUICK = {"spec": samples.trees_spec(max_epochs=1), "folds": 1, "no_refit": True}
FORMS = {
    "pandas": lambda table: table,
    "polars": pl.from_pandas,
    "lazy": lambda table: pl.from_pandas(table).lazy(),
    "arrow": lambda table: pa.table(table.set_axis(table.index[::-1].tolist())),  # with a column for the index
    "stream": lambda table: pa.table(table).to_reader(),
    "array": lambda table: table.astype(object).to_numpy(),
    "dicts": lambda table: table.to_dict("records"),
}


def mixed(seed=0):
    table, number = samples.frame(n_rows=200, seed=seed), pd.Series(np.arange(200))
    table.insert(0, "count", (number % 7).astype("Int64").mask(number % 11 == 0))
    table.insert(0, "is_tall", table["height"] > 1)
    table.insert(0, "when", pd.Timestamp("2024-01-01 09:30").as_unit("ns") + pd.to_timedelta(number % 50, "D"))
    return table.assign(colour=table["colour"].astype("category"))


def weights(model):
    return model.manifest["files"]["weights.safetensors"]


@pytest.fixture(scope="module")
def of_file(url, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    mixed().to_csv(folder / "rows.csv", index=False)
    mixed(seed=1).to_csv(folder / "new.csv", index=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KEIRIN_HOME", str(folder))
        model = keirin.fit(folder / "rows.csv", **QUICK, server=url)
    return model, model.predict_proba(folder / "new.csv")


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_rows_in_any_form_give_the_model_and_the_predictions_that_their_file_gives(url, of_file, form):
    (expected, probabilities), table, new = of_file, mixed(), mixed(seed=1).drop(columns="label")
    y = table.pop("label")
    model = keirin.fit(form(table), y, **QUICK, server=url)
    assert weights(model) == weights(expected)
    assert [one["kind"] for one in model.manifest["columns"]] == [one["kind"] for one in expected.manifest["columns"]]
    for one in (model, expected):
        np.testing.assert_array_equal(one.predict_proba(form(new)), probabilities)


def test_the_client_sends_any_form(url, of_file, tmp_path):
    model, probabilities = of_file
    model.save(tmp_path / "model")
    with keirin.Client(url) as client:
        served = client.import_model(tmp_path / "model")
        for form in ("lazy", "array"):
            answers = client.predict(served, FORMS[form](mixed(seed=1).drop(columns="label")))
            np.testing.assert_allclose([answer["probabilities"]["yes"] for answer in answers], probabilities[:, 1])


def test_an_arrays_columns_go_by_number_and_the_test_rows_may_be_a_pair(url):
    X = np.random.default_rng(0).normal(size=(260, 3))
    y = np.where(X[:, 0] > 0, "1", "0")
    model = keirin.fit(X[:200], y[:200], test=(X[200:], y[200:]), drop=[2], increasing=[0], **QUICK, server=url)
    assert [column["name"] for column in model.manifest["columns"]] == ["0", "1"]
    assert (model.manifest["increasing"], model.classes_.tolist()) == (["0"], ["0", "1"])
    assert model.manifest["test"]["accuracy"] == pytest.approx((model.predict(X[200:]) == y[200:]).mean())


def test_fit_prints_nothing_where_nobody_looks(url, capfd):
    keirin.fit(mixed(), **QUICK, server=url)
    assert capfd.readouterr() == ("", "")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("progress", [True, False])
def test_fit_shows_the_board_on_a_terminal_unless_told_not_to(url, monkeypatch, progress):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("TERM", "xterm")
    with pytest.warns(UserWarning, match="No definition reached") as caught:
        keirin.fit(samples.frame(), **QUICK, stop_at=0.9999, server=url, progress=progress)
    shown = terminal.getvalue()
    assert re.search(r"succeeded · \d+ s · 1 epoch · 1 completed", shown) if progress else shown == ""
    assert "No definition reached" not in shown and caught[0].filename == __file__


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_the_leaderboard_and_the_importance_survive_and_are_shown_escaped(url, tmp_path):
    table = samples.frame().rename(columns={"height": "<b>height", "label": "<script>y"})
    definitions = [samples.definition("slow", lr=1e-5), samples.definition("<img src=x>")]
    definitions.insert(0, samples.definition("diverges", optimizer="sgd", lr=1e30))
    model = keirin.fit(table, spec={"definitions": definitions, "race": {"max_epochs": 3}}, folds=1, server=url)
    ranked = [(one["name"], one["status"], one["weight"]) for one in model.leaderboard]
    assert ranked == [("<img src=x>", "completed", 1), ("slow", "pruned", 0), ("diverges", "failed", 0)]
    assert model.leaderboard[0]["score"] == pytest.approx(model.manifest["validation"]["auc"])
    assert next(iter(model.importance)) == "<b>height"

    model.save(tmp_path / "model")
    for again in (keirin.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert (again.leaderboard, again.importance) == (model.leaderboard, model.importance)
    page = Page(model._repr_html_())
    assert not page.tags & {"b", "img", "script"}
    assert {"<b>height", "<img src=x>"} <= set(page.texts) and '"<script>y"' in page.texts[0]


def test_after_stop_at_the_leaderboard_leaves_out_the_rivals_whose_progress_is_a_matter_of_timing(url):
    model = keirin.fit(samples.frame(), spec=samples.small_spec(), stop_at=0.6, folds=1, no_refit=True, server=url)
    assert [one["name"] for one in model.leaderboard] == [model.manifest["members"][0]["name"]]


def test_a_model_of_the_first_release_has_neither_and_still_shows_itself():
    model = keirin.load(samples.ROOT / "tests/release/fixtures/0.1.0/models/trees-binary.zip")
    assert (model.leaderboard, model.importance) == ([], {})
    assert "Scores" in Page(model._repr_html_()).texts

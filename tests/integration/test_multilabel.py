"""Several labels to a row, in one model."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import keirin
from keirin import InputError, limits
from keirin.errors import InputWarning
from tests.support import contents, samples
from tests.support.inline_server import inline_server

SPARSE = {"definitions": [{"family": "sparse_linear"}], "race": {"max_epochs": 3}}


def matrix(cells, labels=contents.TOPICS):
    return np.array([[label in cell for label in labels] for cell in cells])


@pytest.mark.parametrize("write", ["|".join, "; ".join, ",".join, json.dumps, repr])
def test_labels_are_read_however_they_are_listed_and_predicted_the_same_way(api, write):
    test = contents.tagged_messages(60, seed=1, write=write)
    job = api.race_on(api.dataset(contents.tagged_messages(write=write), task="multilabel", test=test), **SPARSE)
    model, scores = api.model(job), job["winner"]["test"]
    predicted = model.predict(test)
    assert (job["task"], job["metric"], list(model.classes_)) == ("multilabel", "micro_f1", list(contents.TOPICS))
    assert scores["micro_f1"] > 0.95
    for name, average in {"micro_f1": "micro", "f1": "macro"}.items():
        assert scores[name] == pytest.approx(f1_score(matrix(test.topics), matrix(predicted), average=average))
    assert np.array_equal(matrix(predicted), model.predict_proba(test) > list(model.manifest["thresholds"].values()))
    assert list(model.predict([{"text": "my new visa and the pin"}])) == [
        (json.dumps if write is repr else write)(["card", "pin"])
    ]


@pytest.mark.parametrize(
    "definition",
    [
        samples.definition("net", lr=0.05),
        *samples.trees_spec(min_rows_per_leaf=5)["definitions"],
        {"family": "sparse_linear"},
    ],
    ids=["net", "trees", "linear"],
)
def test_a_table_has_figures_for_each_label(api, definition):
    dataset = api.dataset(samples.frame("multilabel"), task="multilabel")
    job = api.race_on(dataset, definitions=[definition], race={"max_epochs": 10})
    assert job["winner"]["test"]["micro_f1"] > 0.9
    insights = api.get(f"/v1/models/{job['model']}/insights")
    assert [one["name"] for one in insights["classes"]] == ["red", "tall", "wide"]
    assert min(one["f1"] for one in insights["classes"]) > 0.75


def test_an_ensemble_answers_through_the_api_with_every_labels_probability(api):
    listed = [samples.definition("net"), *samples.trees_spec()["definitions"]]
    dataset = api.dataset(samples.frame("multilabel"), task="multilabel", folds=2)
    job = api.race_on(dataset, definitions=listed, race={"max_epochs": 4}, ensemble=True)
    rows = [{"height": 2, "width": 2, "colour": "blue"}, {"height": -2, "width": -2, "colour": "blue"}]
    both, neither = api.http.post(f"/v1/models/{job['model']}/predict", json={"rows": rows, "explain": 1}).json[
        "predictions"
    ]
    assert (both["prediction"], neither["prediction"]) == ("tall|wide", "")
    assert both["probabilities"].keys() == {"red", "tall", "wide"} and both["reasons"][0]["column"] in (
        "height",
        "width",
    )
    with pytest.raises(InputError, match="regression"):
        api.model(job).predict_interval(rows, 0.8)


def test_it_switches_by_itself_only_where_there_is_no_doubt(api):
    def read(write):
        dataset = api.dataset(contents.tagged_messages(write=write))
        return dataset["task"], any("--task multilabel" in one for one in dataset["warnings"])

    assert read("|".join)[0] == "multilabel"
    assert read(", ".join) == ("multiclass", True)
    assert read(lambda topics: f"Banking|{(*topics, 'other')[0]}") == ("multiclass", False)


def test_too_many_labels_or_too_few_are_refused(api):
    table = samples.frame(n_rows=limits.LABELS + 1)
    many = table.assign(label=[f"all|tag{n}" for n in range(len(table))])
    assert "more than 1,000 different labels" in api.dataset(many, task="multilabel")["error"]
    assert (
        "fewer than two"
        in api.dataset(table.assign(label=["one", None, "one"] * 333 + ["one"] * 2), task="multilabel")["error"]
    )


def test_what_suits_one_label_alone_is_refused(api):
    dataset = api.dataset(contents.tagged_messages())
    assert "multilabel" in api.refusal(dataset, metric="mcc")
    assert "multilabel" in api.refusal(dataset, definitions=[{"family": "neighbours"}])
    assert "threshold" in api.refusal(dataset, threshold="recall=0.8")


@pytest.mark.parametrize(
    "write",
    [
        " ".join,
        "，".join,
        lambda topics: repr(tuple(topics)),
        lambda topics: repr(set(topics)),
        lambda topics: "{" + ",".join(topics) + "}",
        lambda topics: str(np.array(topics)),
    ],
    ids=["spaces", "chinese", "tuple", "set", "postgres", "numpy"],
)
def test_lists_as_other_programs_write_them_have_the_same_labels(api, write):
    read = api.dataset(contents.tagged_messages(write=write), task="multilabel")
    assert read["classes"] == {"card": 96, "loan": 95, "pin": 94}


def test_numbered_labels_are_in_order_and_a_stray_mark_is_part_of_a_label(api):
    def labels(table):
        return list(api.dataset(table, task="multilabel")["classes"])

    numbers = {"card": 3, "loan": 12, "pin": 7}
    assert labels(contents.tagged_messages(write=lambda some: str(np.array([numbers[one] for one in some])))) == [
        "3",
        "7",
        "12",
    ]
    table = contents.tagged_messages(write=",".join)
    table.loc[0, "topics"] = "card,q;a"
    assert labels(table) == ["card", "loan", "pin", "q;a"]


def test_cells_that_list_nothing_are_remarked_on(api):
    dataset = api.dataset(contents.tagged_messages(write="+".join), task="multilabel")
    assert any("at most one label in each row" in one for one in dataset["warnings"])


def test_later_rows_may_list_their_labels_in_another_way(api, tmp_path):
    contents.tagged_messages(write=list).to_parquet(tmp_path / "lists.parquet")
    dataset = api.dataset_of_files(tmp_path / "lists.parquet", folds=1)
    assert not any("read as text" in one for one in dataset["warnings"])
    model, rows = api.model(api.race_on(dataset, **SPARSE)), contents.tagged_messages(40, seed=1, write=list)
    scores = model.evaluate(rows)
    assert scores["micro_f1"] > 0.95
    assert scores == model.evaluate(rows.to_dict("records")) == model.evaluate(contents.tagged_messages(40, seed=1))

    renamed = contents.tagged_messages(write=lambda topics: "|".join(topics).replace("pin", "code"))
    other = api.model(api.race_on(api.dataset(renamed), **SPARSE))
    with pytest.warns(InputWarning), pytest.raises(InputError, match='only one knows the label "pin"'):
        model.compare(other, rows)
    assert model.compare(other, rows[["pin" not in topics for topics in rows.topics]])["better"] is None


@pytest.mark.parametrize("form", ["lists", "array", "table"])
def test_y_may_hold_lists_or_indicators_and_x_a_list_of_texts(tmp_path, monkeypatch, form):
    monkeypatch.setenv("KEIRIN_HOME", str(tmp_path / "home"))
    table = contents.tagged_messages(write=sorted)
    indicators = matrix(table.topics).astype(int)
    y = {"lists": list(table.topics), "array": indicators, "table": pd.DataFrame(indicators, None, [*contents.TOPICS])}
    with inline_server(tmp_path / "server") as url:
        model = keirin.fit(list(table.text), y[form], spec=SPARSE, folds=1, server=url, progress=False)
    assert list(model.classes_) == (["0", "1", "2"] if form == "array" else list(contents.TOPICS))
    assert np.mean((model.predict_proba(table.text) > 0.5) == indicators) > 0.98


def test_mlflow_lists_the_same_labels(api):
    pytest.importorskip("mlflow")
    from keirin.model.export.pyfunc import Pyfunc

    job, rows = api.race_on(api.dataset(contents.tagged_messages()), **SPARSE), contents.tagged_messages(9, seed=1)
    assert list(Pyfunc(api.bundle(job)).predict(rows).prediction) == list(api.model(job).predict(rows))

"""Several labels to a row, in one model."""

import json

import numpy as np
import pytest
from sklearn.metrics import f1_score

from keirin import InputError, limits
from tests.support import contents, samples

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

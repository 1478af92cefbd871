"""Folds, heats, ensembles, calibration and weights, from an upload to a packed model."""

import io
import zipfile
from random import Random

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score

import keirin
from keirin import tensorfile
from keirin_worker.runtime import sweeper
from tests.support.samples import definition, frame, one_of_each_family

# At this rate the nets err in different ways, so that a mix beats each.
HASTY = [d if d["family"] == "trees" else d | {"training": {"lr": 0.1, "batch_size": 32}} for d in one_of_each_family()]
MIXED = {"definitions": HASTY, "race": {"policy": "none", "max_epochs": 6}}


def model_of(api, job, tmp_path):
    (tmp_path / "model.zip").write_bytes(api.http.get(f"/v1/models/{job['model']}/download").data)
    return keirin.load(tmp_path / "model.zip")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_an_ensemble_is_one_model_and_validates_no_worse_than_any_member(api, tmp_path, task):
    metric = "rmse" if task == "regression" else "log_loss"
    new = frame(task, seed=1)
    job = api.race(MIXED | {"ensemble": True, "metric": metric, "keep": 1}, frame(task), test=new, folds=2)
    winner, definitions = job["winner"], api.definitions(job)
    assert winner["name"] == "ensemble"
    assert sum(member["weight"] for member in winner["members"]) == pytest.approx(1)
    assert all(member["epoch"] == definitions[member["name"]]["best_epoch"] for member in winner["members"])
    assert winner["validation"][metric] < min(d["score"] for d in definitions.values())
    assert model_of(api, job, tmp_path).evaluate(new) == pytest.approx(winner["test"])
    assert sum(d["kept"] for d in definitions.values()) == 1


def test_a_mixed_ensemble_is_the_same_whatever_the_chunks_and_their_order(stack):
    heated = [d | {"heat": "trees" if d["family"] == "trees" else "nets"} for d in one_of_each_family()]
    spec = {"definitions": heated, "ensemble": True, "keep": 2}
    expected = stack.outcome(
        f"/v1/jobs/{stack.race(spec | {'race': {'max_epochs': 5, 'epochs_per_chunk': 3}}, folds=2)['id']}"
    )
    random, path = Random(0), stack.submit(spec | {"race": {"max_epochs": 5, "epochs_per_chunk": 1}}, folds=2)
    while stack.get(path)["status"] != "succeeded":
        if not stack.messages:
            sweeper.sweep(stack.store)
        stack.deliver(*stack.messages.pop(random.randrange(len(stack.messages))))
    assert stack.outcome(path) == expected
    ends = {name: (d["status"], d["reason"]) for name, d in expected[2].items()}
    assert ends.pop("trees") == ("completed", "trained to its last epoch, 5")
    assert sorted(status for status, _ in ends.values()) == ["completed", "pruned", "pruned", "pruned"]
    assert ("pruned", "not the best at epoch 3, in heat nets") in ends.values()


def test_a_small_table_trains_every_fold_and_the_model_is_their_mean(api, tmp_path):
    spec = {"definitions": [definition("linear", [])], "race": {"max_epochs": 2}, "refit": False}
    job = api.race(spec, frame("regression")[["height", "label"]], folds=None)
    archive = zipfile.ZipFile(io.BytesIO(api.http.get(f"/v1/models/{job['model']}/download").data))
    weights = tensorfile.loads("weights", archive.read("weights.safetensors"))[0]
    model = model_of(api, job, tmp_path)
    slopes = [
        weights[f"fold{i}.layers.0.weight"].item() * encoder.label_scale / encoder.numeric[0].scale
        for i, encoder in enumerate(model._predictor._encoders)
    ]
    assert len(set(slopes)) == 5
    assert np.diff(model.predict([{"height": 0}, {"height": 1}])).item() == pytest.approx(np.mean(slopes), rel=1e-4)


def test_f1_on_a_rare_class_brings_class_weights_and_a_threshold_but_keeps_honest_probabilities(api, tmp_path):
    def rare(seed):
        table = frame("regression", n_rows=3000, seed=seed)
        noise = np.random.RandomState(seed + 9).normal(0, 130, len(table))
        return table.assign(label=np.where(table["label"] + noise > 1280, "fraud", "fine"))

    spec, new = {"definitions": [definition("net")], "race": {"max_epochs": 6}}, rare(1)
    plain, tuned = (api.race(spec | {"metric": metric}, rare(0), test=new) for metric in ("auc", "f1"))
    assert [api.definitions(job)["net"]["training"]["class_weights"] for job in (plain, tuned)] == ["none", "balanced"]
    assert tuned["winner"]["test"]["f1"] > plain["winner"]["test"]["f1"] + 0.1
    model, is_fraud = model_of(api, tuned, tmp_path), new["label"] == "fraud"
    assert f1_score(is_fraud, model.predict(new) == "fraud") == pytest.approx(tuned["winner"]["test"]["f1"])
    assert model.predict_proba(new)[:, 1].mean() == pytest.approx(is_fraud.mean(), abs=0.02)


@pytest.mark.parametrize("chosen", [0, -1], ids=["net", "trees"])
def test_rows_of_weight_zero_teach_nothing_and_count_for_nothing(api, chosen):
    honest, lies = frame(), frame(n_rows=900, seed=1)
    lies["label"] = lies["label"].map({"yes": "no", "no": "yes"})
    table = pd.concat([honest.assign(trust=1), lies.assign(trust=0)])
    spec = {"definitions": [one_of_each_family()[chosen]], "race": {"max_epochs": 6}}
    weighted = api.race(spec, table, label="label", weight="trust")["winner"]
    assert weighted["validation"]["auc"] > 0.85 and weighted["test"]["auc"] > 0.85
    assert api.race(spec, table, label="label", drop="trust")["winner"]["test"]["auc"] < 0.7


def test_trees_refuse_what_only_nets_can_use(api):
    body = {"dataset": api.dataset()["id"], "definitions": [{"family": "trees", "training": {"lr": 0.1}}]}
    detail = api.http.post("/v1/jobs", json=body).json["detail"]
    assert detail == "definitions[0].training.lr: Applies to nets, not to trees. Set params.learning_rate instead."


def test_trees_that_find_nothing_to_split_still_give_a_model(api):
    spec = {"definitions": [{"family": "trees", "params": {"min_rows_per_leaf": 1000}}], "race": {"max_epochs": 3}}
    winner = api.race(spec, frame("multiclass"))["winner"]
    assert winner["test"]["accuracy"] == winner["baseline"]["accuracy"]


def test_trees_split_the_categories_of_a_tiny_table(api):
    table = pd.DataFrame({"code": list("abcdefgh") * 25, "label": list("xyyxxyxy") * 25})
    assert (
        api.race({"definitions": [{"family": "trees"}], "race": {"max_epochs": 2}}, table)["winner"]["test"]["auc"] == 1
    )


def test_the_choices_that_class_weights_gave_in_the_race_are_the_models(api):
    spec = {"definitions": [definition("net")], "race": {"max_epochs": 3}, "metric": "f1", "tune_threshold": False}
    job = api.race(spec)
    assert api.definitions(job)["net"]["training"]["class_weights"] == "balanced"
    assert job["winner"]["validation"]["f1"] == pytest.approx(api.definitions(job)["net"]["score"])


def test_auc_gives_way_when_a_class_has_no_weight(api):
    table = frame().assign(trust=lambda rows: (rows["label"] == "no") * 1)
    assert (
        api.race({"definitions": [definition("net", epochs=1)]}, table, label="label", weight="trust")["metric"]
        == "log_loss"
    )

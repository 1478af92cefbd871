"""Families that bring their own learner: the example of XGBoost, held to what trees and nets are, and faulty ones."""

import io
from pathlib import Path

import numpy as np
import pytest

import keirin
from tests.support import plugins, samples

XGBOOST = {"rounds_per_epoch": 5, "learning_rate": 0.2, "max_depth": 3, "subsample": 0.8, "colsample_bytree": 0.7}
BOOSTED = {"name": "boosted", "family": "xgboost", "params": XGBOOST}
NET, *_, TREES = samples.one_of_each_family()


@pytest.fixture(scope="module", autouse=True)
def installed(tmp_path_factory):
    site = plugins.install_example(tmp_path_factory.mktemp("site"))
    families = {"linear": "own_learners:Linear", "half": "own_learners:Half"}
    families |= {name.lower(): f"own_learners:{name}" for name in ("Seeing", "Robust", "Unusual")}
    plugins.install(site, "own", {"keirin.families": families}, [Path(__file__).with_name("own_learners.py")])
    with plugins.on_the_path(site):
        yield


def downloaded(api, job, folder):
    (folder / "model.zip").write_bytes(api.http.get(f"/v1/models/{job['model']}/download").data)
    return keirin.load(folder / "model.zip")


def linear(name, **params):
    return {"name": name, "family": "linear", "params": params, "training": {"lr": 0.5}}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("definition", [BOOSTED, TREES, NET], ids=["xgboost", "trees", "mlp"])
def test_a_family_learns_the_same_in_any_chunks_and_predicts_what_it_validated(api, definition, task):
    dataset = api.dataset(samples.frame(task), folds=2)
    jobs = [
        api.race_on(dataset, definitions=[definition], race={"max_epochs": 6, "epochs_per_chunk": size})
        for size in (1, 6)
    ]
    one, other = (api.outcome(f"/v1/jobs/{job['id']}") for job in jobs)
    assert one == other

    winner, metric = jobs[0]["winner"], {"binary": "auc", "multiclass": "accuracy", "regression": "r2"}[task]
    assert winner["test"][metric] > winner["baseline"][metric] + 0.15
    curve = one[2][definition["name"]]["curve"]
    assert winner["validation"][metric] == pytest.approx(
        curve[winner["members"][0]["epoch"] - 1]["validation"][metric], abs=1e-4
    )
    assert curve[-1]["train_loss"] < curve[0]["train_loss"]
    assert curve[-1]["train_loss"] == pytest.approx(curve[-1]["validation_loss"], rel=0.7)


def test_xgboost_races_beside_the_built_in_families_and_joins_their_ensemble(api, tmp_path):
    rivals = [samples.definition("mlp"), TREES | {"params": {"leaves": 4, "rounds_per_epoch": 5, "learning_rate": 0.2}}]
    spec = {"definitions": [*rivals, BOOSTED], "race": {"policy": "none", "max_epochs": 6}, "ensemble": True}
    job = api.race(spec, samples.frame("regression", n_rows=1500), folds=3)
    members = {member["name"] for member in job["winner"]["members"]}
    assert "boosted" in members and len(members) > 1

    rows = samples.frame("regression", n_rows=200, seed=1).assign(colour=lambda rows: rows["colour"].fillna("pink"))
    sent = {"file": (io.BytesIO(rows.to_csv(index=False).encode()), "rows.csv")}
    served = [
        row["prediction"] for row in api.http.post(f"/v1/models/{job['model']}/predict", data=sent).json["predictions"]
    ]
    model = downloaded(api, job, tmp_path)
    assert model.predict(rows).tolist() == served
    assert np.corrcoef(served, rows["label"])[0, 1] > 0.85
    assert model.predict(rows[:1]) == pytest.approx(served[:1])


def test_xgboost_is_searched_over_its_own_space_and_can_be_asked_for_by_name(api):
    dataset, race = api.dataset(), {"max_epochs": 2}
    found = api.definitions(api.race_on(dataset, search={"family": "xgboost", "count": 4}, race=race))
    assert len({definition["params"]["learning_rate"] for definition in found.values()}) == 4
    assert api.race_on(dataset, families=["xgboost"], race=race)["winner"]["name"] == "xgboost"


def test_xgboost_follows_the_weights_of_rows(api):
    table = samples.frame().assign(weight=lambda rows: np.where(rows["label"] == "yes", 1e-4, 1.0))
    job = api.race({"definitions": [BOOSTED], "race": {"max_epochs": 2}}, table, weight="weight", label="label")
    answers = api.http.post(
        f"/v1/models/{job['model']}/predict", json={"rows": [{"height": 2, "width": 0, "colour": "blue"}]}
    )
    assert answers.json["predictions"][0]["prediction"] == "no"


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (
            {"definitions": [BOOSTED | {"training": {"lr": 0.5}}]},
            "Applies to nets, not to xgboost. Set params.learning",
        ),
        ({"definitions": [BOOSTED | {"training": {"shards": 2}}]}, "training.shards: Applies to nets, not to xgboost."),
        ({"definitions": [BOOSTED | {"training": {"loss": "focal"}}]}, "xgboost takes only cross_entropy, mse."),
        ({"definitions": [BOOSTED | {"params": {"max_depth": 0}}]}, "definitions[0].params.max_depth: Must be"),
        ({"definitions": [linear("a")]}, '"linear" does not suit a binary task.'),
        (
            {"definitions": [{"family": "half"}]},
            "The family half must have `build`, or take a table and have `learner` and `open`.",
        ),
        ({"search": {"family": "xgboost", "algorithm": "pbt"}}, "the family xgboost trains by itself."),
        ({"definitions": [{"family": "seeing"}]}, "The family seeing must have `build`, or take a table"),
        ({"search": {"family": "half"}}, "The family half must have"),
    ],
)
def test_what_a_family_cannot_do_is_refused_at_once(api, spec, message):
    assert message in api.refusal(api.dataset(), **spec)


def test_each_mistake_of_a_learner_ends_its_definition_alone_and_is_named(api):
    reasons = {
        "raises": "failed in epoch 2: RuntimeError: no second epoch",
        "nan": "diverged in epoch 1: the loss is NaN or infinite",
        "no loss": "failed in epoch 1: its family's train_epoch returned None, and must return the training loss",
        "flat": "failed in epoch 1: its family's outputs have the shape (96,), and must have (96, 1)",
    }
    listed = [linear("sound"), *(linear(mistake, mistake=mistake) for mistake in reasons)]
    job = api.race({"definitions": listed, "race": {"policy": "none", "max_epochs": 5}}, samples.frame("regression"))
    assert (job["winner"]["name"], job["winner"]["test"]["r2"] > 0.6) == ("sound", True)
    found = api.definitions(job)
    assert {name: found[name]["reason"][: len(reason)] for name, reason in reasons.items()} == reasons


def test_a_predictor_that_drops_rows_fails_the_job_instead_of_giving_a_model(api):
    job = api.race(
        {"definitions": [linear("a", mistake="open")], "race": {"max_epochs": 1}}, samples.frame("regression")
    )
    assert job["status"] == "failed"
    assert "its family's outputs have the shape (119, 1), and must have (120, 1)" in job["error"]


def test_under_limits_a_family_that_cannot_be_measured_drops_out_with_its_reason(api):
    job = api.race({"definitions": [BOOSTED, NET], "limits": {"size": 10**6}, "race": {"max_epochs": 1}})
    assert job["winner"]["name"] == "mlp"
    assert "xgboost cannot be held to limits or objectives" in api.definitions(job)["boosted"]["reason"]


def test_a_model_whose_family_is_not_installed_says_so(api, tmp_path, monkeypatch):
    job = api.race({"definitions": [BOOSTED], "race": {"max_epochs": 1}})
    installed = keirin.registry._installed()
    monkeypatch.setitem(installed, "keirin.families", [p for p in installed["keirin.families"] if p.name != "xgboost"])
    with pytest.raises(keirin.InputError, match='no family "xgboost"'):
        downloaded(api, job, tmp_path).predict(samples.frame())


def test_a_family_without_the_usual_loss_gets_its_own(api):
    job = api.race(
        {"definitions": [{"name": "a", "family": "robust"}], "race": {"max_epochs": 1}}, samples.frame("regression")
    )
    assert api.definitions(job)["a"]["training"]["loss"] == "mae"


@pytest.mark.parametrize(
    "spec", [{"definitions": [{"family": "unusual"}]}, {"search": {"family": "unusual", "count": 2}}]
)
def test_a_family_of_nets_is_not_held_to_what_its_other_members_are_called_nor_to_exact_types(api, spec):
    job = api.race(spec | {"race": {"max_epochs": 2}})
    assert job["status"] == "succeeded", job["error"]
    for definition in api.definitions(job).values():
        assert (definition["training"]["step_size"], definition["training"]["nesterov"]) == (6.75, None)

"""Reasons add up, find a planted cause in every family, and agree with the libraries that have their own."""

import io

import numpy as np
import pandas as pd
import pytest

import keirin
from keirin import registry
from keirin.boosting.features import own_columns
from keirin.data.cells.values import feature_cells
from keirin.data.reading import table_from_records
from keirin.families import load_family
from keirin.families.catboost import shapley
from tests.support import samples
from tests.support.commands import invoke

FAMILIES = [name for name in registry.families.names() if load_family(name).takes == "table"]


def planted(task, n_rows=700, seed=0):
    """The label follows `dose`, and the commonest `plan` lowers it. The other columns are idle."""
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(
        {
            "idle": random.normal(size=n_rows).round(2),
            "dose": random.normal(size=n_rows).round(2),
            "seen": pd.Timestamp("2020") + pd.to_timedelta(random.randint(5, size=n_rows), "D"),
            "=shop": random.choice(["north", "south", None], n_rows),
            "plan": random.choice(["basic", "plus"], n_rows, p=[0.6, 0.4]),
        }
    )
    signal = frame.dose - 2 * (frame.plan == "basic") + 0.2 * random.normal(size=n_rows)
    frame.loc[random.rand(n_rows) < 0.1, "idle"] = np.nan
    cuts = {"binary": [-0.8], "multiclass": [-2, 0]}.get(task)
    return frame.assign(label=np.array([*"abc"])[np.digitize(signal, cuts)] if cuts else 50 + 5 * signal)


def effects_of(answers):
    return pd.DataFrame([{one["column"]: one["effect"] for one in answer["reasons"]} for answer in answers])


def assert_adds_up(model, answers):
    for answer in answers:
        explained = model.manifest["positive"] or answer["prediction"]
        value = answer["probabilities"][explained] if answer["probabilities"] else answer["prediction"]
        assert answer["base"] + sum(one["effect"] for one in answer["reasons"]) == pytest.approx(value, abs=1e-6)
        assert (np.diff([abs(one["effect"]) for one in answer["reasons"]]) <= 0).all()


def spec_of(family, **params):
    if family == "catboost":
        pytest.importorskip("catboost")
    training = {"lr": 0.01, "batch_size": 32} if load_family(family).is_net else {}
    small = {"widths": [32]} if "widths" in load_family(family).schema().fields else {}
    definition = {"family": family, "params": small | params, "training": training}
    return {"definitions": [definition], "race": {"max_epochs": 6}, "refit": False}


@pytest.mark.parametrize(
    ("task", "family", "params"),
    [
        *((["regression", "binary"][place % 2], family, {}) for place, family in enumerate(FAMILIES)),
        *(("regression", name, {"tweedie_power": 1.5}) for name in ("trees", "catboost")),
        ("binary", "trees", {"linear_leaves": True}),
        ("binary", "trees", {"arithmetic_features": 2, "target_encoding_from": 2}),
    ],
)
def test_every_family_finds_the_planted_causes(api, task, family, params):
    model, rows = api.model(api.race(spec_of(family, **params), planted(task))), planted(task, 150, seed=1)
    assert_adds_up(model, answers := model.explain(rows))
    effects = effects_of(answers)
    assert set(effects.abs().mean().nlargest(2).index) == {"dose", "plan"}
    assert np.corrcoef(effects.dose, rows.dose)[0, 1] > (
        0.8 if task == "regression" else 0.6
    )  # a probability levels off
    assert np.mean((effects.plan < 0) == (rows.plan == "basic")) > 0.97
    assert np.ptp([answer["base"] for answer in answers]) == 0
    assert effects_of(model.explain(rows[7:8])).loc[0].to_dict() == pytest.approx(effects.loc[7].to_dict(), abs=1e-4)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_an_ensemble_gives_the_same_reasons_from_the_command_python_and_http(api, tmp_path, task):
    definitions = [spec_of(family)["definitions"][0] for family in ("trees", "mlp", "linear")]
    job = api.race(
        {"definitions": definitions, "race": {"policy": "none", "max_epochs": 4}, "ensemble": True},
        planted(task),
        folds=2,
    )
    model, path = api.model(job), tmp_path / "rows.csv"
    planted(task, 60, seed=1).to_csv(path, index=False)
    assert_adds_up(model, answers := model.explain(path))
    assert np.mean([answer["reasons"][0]["column"] in ("dose", "plan") for answer in answers]) > 0.9
    served = api.post_files(path, to=f"/v1/models/{job['model']}/predict", explain="2").json["predictions"]
    assert served == model.explain(path, 2) and served[0]["reasons"] == answers[0]["reasons"][:2]
    model.save(tmp_path / "model")
    written = pd.read_csv(
        io.StringIO(invoke("predict", tmp_path / "model", path, "--explain", 9, "--keep", "dose").stdout)
    )
    assert list(written)[-10:] == [f"{key}_{n}" for n in range(1, 6) for key in ("reason", "effect")]
    assert list(written.effect_1) == pytest.approx([answer["reasons"][0]["effect"] for answer in answers])
    assert set(written.filter(like="reason").iloc[0]) == {"idle", "dose", "seen", "'=shop", "plan"}


@pytest.mark.parametrize("family", ["trees", "mlp", "byte_convnet"])
def test_a_text_is_one_reason(api, family):
    frame = planted("binary", 400).assign(label=np.arange(400) % 2)
    frame["note"] = [f"order {i} came {['late and broken', 'early and whole'][i % 2]}" for i in range(400)]
    model = api.model(api.race(spec_of(family), frame, label="label"))
    assert_adds_up(model, answers := model.explain(frame[:20]))
    assert effects_of(answers).abs().mean().idxmax() == "note" and len(answers[0]["reasons"]) == 6


@pytest.mark.parametrize("task", ["regression", "binary"])
def test_reasons_of_trees_are_those_of_shap(api, task):
    shap = pytest.importorskip("shap")
    model = api.model(api.race(spec_of("trees"), samples.frame(task)))
    frame = samples.frame(task).dropna(subset="colour")  # shap sends the category 0, which is our gap, the wrong way
    predictor = model._predictor
    ((_, (run,)),) = predictor._members
    (inputs,) = predictor._encoded(feature_cells(table_from_records(frame, like=predictor.profile), predictor.profile))
    # Its own algorithm, on the trees as it parses them. By default it would hand the work back to LightGBM.
    explainer = shap.TreeExplainer(run.outputs._booster)
    explainer.model.model_type = "internal"
    theirs = explainer.shap_values(own_columns(inputs, predictor._encoders[0].shape), check_additivity=False)
    ours = effects_of(model.explain(frame))[["height", "width", "colour"]].to_numpy()
    # A probability's are those of the log-odds, times one factor for each row.
    factors = run.target.scale if task == "regression" else (ours * theirs).sum(axis=1) / (theirs**2).sum(axis=1)
    assert np.all(factors > 0) and ours == pytest.approx(theirs * np.reshape(factors, (-1, 1)), abs=1e-3)


def test_values_of_symmetric_trees_are_those_of_catboost():
    catboost = pytest.importorskip("catboost")
    random = np.random.RandomState(0)
    columns = random.randint(4, size=(500, 3)).astype(float)
    pool = catboost.Pool(columns, columns[:, 0] * columns[:, 1] + columns[:, 2] ** 2)
    model = catboost.CatBoostRegressor(iterations=1, depth=5, allow_writing_files=False, silent=True).fit(pool)
    split = np.array([int(one.partition(",")[0]) for one in model._get_tree_splits(0, None)])
    table = shapley.by_leaf(split, model.get_leaf_values()[:, None], model.get_leaf_weights())
    ours = table[:, model.calc_leaf_indexes(pool)[:, 0], 0].T @ np.eye(3)[split]
    assert len(set(split)) < 5 and ours == pytest.approx(
        model.get_feature_importance(pool, "ShapValues")[:, :3], abs=1e-6
    )


def test_a_model_of_the_first_release_says_that_it_has_no_reasons():
    model = keirin.load(
        next(path for path in (samples.ROOT / "tests/release/fixtures/0.1.0/models").iterdir() if "trees" in path.name)
    )
    with pytest.raises(keirin.InputError, match="Fit it again"):
        model.explain([])

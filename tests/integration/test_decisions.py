"""Thresholds, intervals, directions and comparisons."""

import io
import json

import numpy as np
import pandas as pd
import pytest

import keirin
from tests.support import samples
from tests.support.commands import invoke

pytestmark = pytest.mark.filterwarnings("ignore::keirin.errors.InputWarning")


def predicted(model, rows, folder, *flags, code=0):
    model.save(folder / "model")
    rows.to_csv(folder / "rows.csv", index=False)
    done = invoke("predict", folder / "model", folder / "rows.csv", *flags, code=code)
    return done.stderr if code else pd.read_csv(io.StringIO(done.stdout))


@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize(("rule", "name"), [("recall=0.95", "recall"), ("Precision = 0.95", "precision")])
def test_a_threshold_keeps_its_promise_on_unseen_rows(api, rule, name, positive):
    job = api.race(
        samples.trees_spec() | {"threshold": rule, "positive": positive}, samples.frame(n_rows=3000), folds=3
    )
    model, new, threshold = api.model(job), samples.frame(n_rows=4000, seed=1), job["winner"]["threshold"]
    assert threshold[name] == job["winner"]["validation"][name] == pytest.approx(0.955, abs=0.005)
    assert model.evaluate(new)[name] == pytest.approx(0.95, abs=0.025)
    chances = model.predict_proba(new)[:, list(model.classes_).index(positive)]
    assert ((model.predict(new) == positive) == (chances > threshold["probability"])).all()
    curve = api.get(f"/v1/models/{job['model']}/insights")["precision_recall"]
    recalls, _, thresholds = np.transpose(curve["points"])
    assert curve["threshold"] == pytest.approx(threshold["probability"]) and recalls[-1] == 1
    assert (np.diff(recalls) >= 0).all() and (np.diff(thresholds) <= 0).all()


def test_a_prediction_may_bring_its_own_threshold(api, tmp_path):
    job, rows = api.race(samples.trees_spec() | {"threshold": 0.9}), samples.frame(seed=1).dropna()
    model = api.model(job)
    expected = list(np.where(model.predict_proba(rows)[:, 1] > 0.1, "yes", "no"))
    assert list(model.predict(rows, threshold=0.1)) == expected != list(model.predict(rows))
    assert list(predicted(model, rows, tmp_path, "--threshold", 0.1).prediction) == expected
    at = f"/v1/models/{job['model']}/predict"
    as_json = api.http.post(at, json={"rows": rows.to_dict("records"), "threshold": 0.1})
    for answer in (as_json, api.post_files(tmp_path / "rows.csv", to=at, threshold="0.1")):
        assert [one["prediction"] for one in answer.json["predictions"]] == expected


def test_a_precision_out_of_reach_is_said_and_the_race_is_not_lost(api):
    frame = samples.frame().assign(label=np.random.RandomState(1).rand(600) < 0.3)
    job = api.race(samples.trees_spec() | {"threshold": "precision=0.99"}, frame, folds=5)
    assert job["model"] and "A precision of 0.99 cannot be reached: the most on" in api.warnings(job)[0]


@pytest.mark.parametrize(
    ("task", "spec", "message"),
    [
        ("binary", {"threshold": "recall=1.2"}, "threshold: A recall of 1.2 cannot be reached"),
        ("binary", {"threshold": 30}, "threshold: 30 is out of range"),
        ("binary", {"threshold": "costs=0:1"}, "must both be above 0"),
        ("binary", {"threshold": ["f1"]}, "is not a threshold. Write 0.3"),
        ("multiclass", {"threshold": 0.3}, "between two classes, and this label has more"),
        ("regression", {"threshold": 0.3}, "this label is a quantity"),
        ("regression", {"metric": "neg_root_mean_squared_log_error"}, 'the label "label" has negative values'),
        ("regression", {"metric": "mape"}, "has zeros"),
        ("binary", {"metric": "f1_macro"}, "that of the positive class"),
        ("multiclass", {"increasing": ["height"]}, "a quantity or has two classes"),
        ("binary", {"increasing": ["hieght"]}, 'Did you mean "height"?'),
        ("binary", {"decreasing": ["colour"]}, '"colour" is categorical'),
        ("binary", {"increasing": ["label"]}, "is no feature"),
        ("binary", {"increasing": ["height"], "decreasing": ["HEIGHT"]}, "listed as increasing too"),
        ("binary", {"increasing": ["height"], "families": ["mlp"]}, "these can: catboost, trees"),
        ("binary", {"increasing": ["height"], "search": {"family": "mlp"}}, '"mlp" cannot keep'),
    ],
)
def test_what_cannot_be_promised_is_refused_before_the_race(api, task, spec, message):
    frame = samples.frame(task, n_rows=200)
    frame["label"] = frame.label - frame.label[0] if task == "regression" else frame.label
    assert message in api.refusal(api.dataset(frame), **spec)


@pytest.mark.parametrize(
    ("task", "name", "ours"),
    [
        ("binary", "roc_auc", "auc"),
        ("binary", "average_precision", "pr_auc"),
        ("binary", "matthews_corrcoef", "mcc"),
        ("multiclass", "recall_macro", "recall"),
        ("multiclass", "balanced_accuracy_score", "balanced_accuracy"),
        ("regression", "neg_mean_absolute_percentage_error", "mape"),
        ("regression", "root_mean_squared_log_error", "rmsle"),
    ],
)
def test_a_metric_may_have_scikit_learns_name(api, task, name, ours):
    job = api.race(samples.trees_spec(2) | {"metric": name}, samples.frame(task))
    assert job["metric"] == ours and job["winner"]["beats_baseline"]


def widening(n_rows, seed):
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(random.rand(n_rows, 3).round(3), columns=["noise", "signal", "other"])
    return frame.assign(
        kind=random.choice([*"abc"], n_rows), label=9 * frame.signal + random.normal(0, 0.2 + 3 * frame.noise)
    )


@pytest.mark.parametrize(("spec", "folds"), [(samples.trees_spec(), 5), (samples.small_spec() | {"ensemble": True}, 1)])
def test_intervals_widen_with_the_noise_and_cover_both_ends_alike(api, tmp_path, spec, folds):
    job, new = api.race(spec, widening(2500 if folds > 1 else 9000, 0), folds=folds), widening(8000, 1)
    model = api.model(job)
    lower, upper = model.predict_interval(new, 0.8).T
    quarters = pd.DataFrame({"below": new.label < lower, "above": new.label > upper, "width": upper - lower})
    quarters = quarters.groupby(new.noise // 0.25 % 4).mean()
    assert (1 - quarters.below - quarters.above).between(0.74, 0.87).all(), quarters
    assert quarters.width.iloc[-1] > 3 * quarters.width.iloc[0] and abs(quarters.below - quarters.above).mean() < 0.04
    written = predicted(model, new[:50], tmp_path, "--interval", 0.8)
    assert list(written) == ["prediction", "lower", "upper"] and list(written.upper) == pytest.approx(
        upper[:50], abs=1e-4
    )
    served = api.http.post(
        f"/v1/models/{job['model']}/predict", json={"rows": new[:1].to_dict("records"), "interval": 0.8}
    )
    assert served.json["predictions"][0]["lower"] == pytest.approx(lower[0], abs=1e-4)


def test_an_interval_keeps_the_labels_sign_and_needs_rows_enough(api):
    frame = widening(300, 0)
    model = api.model(api.race(samples.trees_spec(), frame.assign(label=frame.label.clip(4) - 4)))
    assert model.predict_interval(frame, 0.9).min() == 0 and model.predict_interval(frame[:0]).shape == (0, 2)
    with pytest.raises(keirin.InputError, match=r"48 validation errors support at most 0\.959"):
        model.predict_interval(frame, 0.99)


@pytest.mark.parametrize(
    ("task", "key", "value", "message"),
    [
        ("binary", "interval", 0.8, "Only a regression has intervals"),
        ("regression", "interval", 80, "such as 0.8"),
        ("multiclass", "threshold", 0.3, "between two classes"),
        ("binary", "threshold", 1, "above 0 and below 1"),
        ("binary", "explain", 0, "explain: "),
        ("binary", "explain", 1.5, "explain"),
    ],
)
def test_a_question_that_the_model_cannot_answer_is_refused(api, tmp_path, task, key, value, message):
    job, rows = api.race(samples.trees_spec(1), samples.frame(task)), samples.frame(task)[:3]
    assert message in predicted(api.model(job), rows, tmp_path, f"--{key}", value, code=2)
    answer = api.http.post(f"/v1/models/{job['model']}/predict", json={"rows": [], key: value})
    assert answer.status_code == 422 and message in answer.json["detail"]


GENERATING = {"arithmetic_features": 8, "category_pairs": 4, "target_encoding_from": 2}


@pytest.mark.parametrize(
    ("task", "spec"),
    [
        ("regression", {"race": {"max_epochs": 3}, "ensemble": True}),
        ("regression", samples.trees_spec(tweedie_power=1.5, extra_trees=True, **GENERATING)),
        ("binary", samples.trees_spec(min_rows_per_leaf=2, **GENERATING) | {"positive": "no"}),
        ("binary", {"search": {"count": 4}, "race": {"max_epochs": 2}}),
        ("binary", {"definitions": [{"family": "catboost", "params": GENERATING}, {}], "race": {"max_epochs": 3}}),
    ],
)
def test_a_prediction_never_goes_against_a_direction_even_where_the_data_does(api, task, spec):
    if "catboost" in json.dumps(spec):
        pytest.importorskip("catboost")
    frame = samples.frame(task).assign(
        height=lambda f: f.height.where(f.height < 1, -f.height), rooms=np.arange(600) % 5
    )
    job = api.race(spec | {"increasing": ["Height", "rooms"], "decreasing": ["width"]}, frame, label="label")
    model, rows = api.model(job), frame.loc[np.arange(40).repeat(60)]
    for column, sign in {"height": 1, "rooms": 1, "width": -1}.items():
        swept = rows.assign(**{column: np.tile(np.linspace(-4, 4, 60), 40)})
        positive = ["no", "yes"].index(job["spec"]["positive"] or "no")
        answers = model.predict(swept) if task == "regression" else model.predict_proba(swept)[:, positive]
        assert (sign * np.diff(answers.reshape(40, 60)) >= 0).all()
    assert model.manifest["increasing"] == ["height", "rooms"] and {"mlp"}.isdisjoint(
        d["family"] for d in api.definitions(job).values()
    )
    assert "positive" in spec or job["winner"]["beats_baseline"]


def test_two_models_compare_alike_from_the_command_python_and_http(api, tmp_path):
    frame, new = samples.frame(), samples.frame(n_rows=1500, seed=1)
    worse = api.race(samples.trees_spec(), frame, drop="width")
    better = api.race(samples.trees_spec() | {"positive": 0}, frame.assign(label=1 * (frame.label == "yes")))
    first, second = api.model(worse), api.model(better)
    found = first.compare(second, new)
    auc = found["metrics"]["auc"]
    assert (found["better"], found["rows"]) == ("second", 1500) and "second model is better" in found["verdict"]
    assert 0 < auc["low"] < auc["difference"] == auc["second"] - first.evaluate(new)["auc"] < auc["high"]
    assert found["metrics"]["recall"]["second"] == np.mean(second.predict(new)[new.label == "yes"])
    assert "have the same auc" in first.compare(first, new)["verdict"]

    paths = [tmp_path / name for name in ("first", "second", "new.csv")]
    first.save(paths[0]), second.save(paths[1]), new.to_csv(paths[2], index=False)
    assert json.loads(invoke("compare", *paths, "--json").stdout) == found
    assert found["verdict"] in invoke("compare", *paths).stdout
    at = f"/v1/models/{worse['model']}/compare"
    assert api.post_files(paths[2], to=at, other=better["model"]).json == found

    other_task = api.race(samples.trees_spec(1), samples.frame("regression"))["model"]
    assert "cannot be compared" in api.post_files(paths[2], to=at, other=other_task).json["detail"]
    api.http = api.client_of("bob")
    at = f"/v1/models/{api.race(samples.trees_spec(1))['model']}/compare"
    assert "There is no model" in api.post_files(paths[2], to=at, other=better["model"]).json["detail"]

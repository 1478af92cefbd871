"""A model's insights, held to scikit-learn's figures for the same predictions."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from sklearn import metrics
from sklearn.calibration import calibration_curve

from keirin.metrics.scoring import Scorer
from keirin.metrics.uncertainty import Scored, intervals
from keirin.targets import target_of
from keirin_worker.packing.insights import charts
from tests.support import pictures
from tests.support.samples import definition, frame, small_spec


def insights_of(api, job):
    return api.get(f"/v1/models/{job['model']}/insights")


def raced(api, task, *, is_weighted=False, **spec):
    """The insights, the labelled test rows, and the model's answers for them."""
    random = np.random.RandomState(0)
    train, test = (
        frame(task, n, seed).assign(noise=random.rand(n), **({"w": random.randint(1, 5, n)} if is_weighted else {}))
        for n, seed in ((600, 0), (300, 1))
    )
    test.loc[::50, "label"] = None
    job = api.race(
        small_spec(1, max_epochs=9) | spec, train, test=test, label="label", weight="w" if is_weighted else None
    )
    test = test.dropna(subset="label")
    sent = ("rows.csv", test.to_csv(index=False).encode())
    answers = api.post_files(sent, to=f"/v1/models/{job['model']}/predict").json["predictions"]
    found = insights_of(api, job)
    assert {name: figures["value"] for name, figures in found["metrics"].items()} == job["winner"]["test"]
    assert all(f["low"] < f["value"] < f["high"] for f in found["metrics"].values())
    return found, test, answers


@pytest.mark.parametrize("options", [{}, {"is_weighted": True}, {"metric": "f1", "tune_threshold": True}], ids=str)
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_a_classifiers_figures_are_scikit_learns(api, task, options):
    found, test, answers = raced(api, task, **options)
    truth, chosen, weights = test["label"].to_numpy(str), [a["prediction"] for a in answers], test.get("w")
    names = sorted(found["confusion"]["classes"])
    chances = {name: np.array([a["probabilities"][name] for a in answers]) for name in names}
    matrix, given = np.stack(list(chances.values()), axis=1), {"sample_weight": weights}
    aucs = {name: metrics.roc_auc_score(truth == name, chances[name], **given) for name in names}
    of_f1 = {"pos_label": "yes"} if task == "binary" else {"average": "macro"}
    assert (found["part"], found["rows"]) == ("test", len(test))
    assert {name: figures["value"] for name, figures in found["metrics"].items()} == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, chosen, **given),
            "auc": np.mean(list(aucs.values())),
            "f1": metrics.f1_score(truth, chosen, **of_f1, **given),
            "log_loss": metrics.log_loss(truth, matrix, **given),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, chosen, **given),
            "mcc": metrics.matthews_corrcoef(truth, chosen, **given),
            "pr_auc": np.mean(
                [
                    metrics.average_precision_score(truth == c, chances[c], **given)
                    for c in names
                    if task != "binary" or c == "yes"
                ]
            ),
            "precision": metrics.precision_score(truth, chosen, **of_f1, **given),
            "recall": metrics.recall_score(truth, chosen, **of_f1, **given),
        },
        rel=1e-5,
    )
    assert found["metrics"]["auc"]["baseline"] == 0.5

    order = found["confusion"]["classes"]
    np.testing.assert_allclose(
        np.array(found["confusion"]["counts"]) * (1 if weights is None else weights.mean()),
        metrics.confusion_matrix(truth, chosen, labels=order, **given),
    )
    np.testing.assert_allclose(
        [[c[key] for c in found["classes"]] for key in ("precision", "recall", "f1")],
        metrics.precision_recall_fscore_support(truth, chosen, labels=order, **given)[:3],
    )
    assert [curve["name"] for curve in found["roc"]] == (["yes"] if task == "binary" else order)
    for curve in found["roc"]:
        false, true, _ = metrics.roc_curve(
            truth == curve["name"], chances[curve["name"]], drop_intermediate=False, **given
        )
        assert curve["auc"] == pytest.approx(aucs[curve["name"]])
        assert all(np.hypot(false - x, true - y).min() < 1e-4 for x, y in curve["points"])
        assert (curve["points"][0], curve["points"][-1]) == ([0, 0], [1, 1])
    if weights is None:
        likeliest = (truth == np.array(names)[matrix.argmax(axis=1)], matrix.max(axis=1))
        expected = calibration_curve(*((truth == "yes", chances["yes"]) if task == "binary" else likeliest), n_bins=10)
        ours = [[one[key] for one in found["calibration"]["bins"]] for key in ("observed", "predicted")]
        np.testing.assert_allclose(ours, expected, rtol=1e-5)

    wrong = [
        (a["probabilities"][t], t, h)
        for a, t, h in zip(answers, truth, test["height"], strict=True)
        if a["prediction"] != t
    ]
    shown = [(m["truth"], float(m["cells"]["height"])) for m in found["mistakes"]]
    assert shown == [mistake[1:] for mistake in sorted(wrong)[:24]] and shown


def test_a_regressions_figures_are_scikit_learns_and_its_columns_rank_as_they_matter(api):
    found, test, answers = raced(api, "regression")
    truth, predicted = test["label"].to_numpy(), np.array([a["prediction"] for a in answers])
    assert {name: figures["value"] for name, figures in found["metrics"].items()} == pytest.approx(
        {
            "mae": metrics.mean_absolute_error(truth, predicted),
            "mape": metrics.mean_absolute_percentage_error(truth, predicted),
            "rmsle": metrics.root_mean_squared_log_error(truth, predicted),
            "r2": metrics.r2_score(truth, predicted),
            "rmse": metrics.root_mean_squared_error(truth, predicted),
        },
        rel=1e-5,
    )
    assert [found[key] for key in ("classes", "confusion", "roc", "calibration")] == [None] * 4
    np.testing.assert_allclose(found["residuals"]["points"], np.stack([truth, predicted], axis=1), rtol=1e-6)
    assert sum(found["residuals"]["counts"]) == len(truth)
    assert found["mistakes"][0]["truth"] == truth[np.abs(predicted - truth).argmax()]
    worsening = {column["name"]: column["worsening"] for column in found["importance"]["columns"]}
    assert list(worsening) == ["height", "width", "colour", "noise"] and abs(worsening["noise"]) < 2
    # Shuffled, `height` is off by the difference of two standard normals, and it counts 100 times in the label.
    rmse = found["metrics"]["rmse"]["value"]
    assert worsening["height"] == pytest.approx(np.hypot(rmse, 100 * 2**0.5) - rmse, rel=0.15)
    assert set(found["examples"]["colour"]) == {"red", "green", "blue"}


def test_dates_texts_and_a_class_that_only_the_test_rows_have(api):
    def table(seed):
        rows = frame("multiclass", 300, seed)
        days = np.datetime64("2020-01-01") + np.random.RandomState(seed).randint(900, size=300)
        return rows.assign(day=days, note=[f"lap {n} was {word} for the rider" for n, word in enumerate(rows["label"])])

    test = table(1)
    test.loc[:9, "label"] = "unheard of"
    found = insights_of(
        api, api.race({"definitions": [definition("net", epochs=5)]}, table(0), test=test, label="label")
    )
    assert found["confusion"]["has_others"] and sum(found["confusion"]["counts"][-1]) == 10
    assert found["importance"]["columns"][0]["name"] == "note" and len(found["importance"]["columns"]) == 5


def test_the_worst_images_come_as_pictures(api, tmp_path):
    files = pictures.images(n_each=20)
    dataset = api.dataset_of_files(pictures.write_zip(tmp_path / "images.zip", files), folds=1)
    found = insights_of(api, api.race_on(dataset, definitions=[pictures.small_net(lr=1e-9, epochs=1)]))
    assert found["importance"] is None and found["mistakes"]
    for mistake in found["mistakes"]:
        shown = Image.open(io.BytesIO(base64.b64decode(mistake["picture"].removeprefix("data:image/png;base64,"))))
        assert mistake["file"].startswith(mistake["truth"] + "/") and mistake["truth"] != mistake["prediction"]
        assert np.array_equal(shown, Image.open(io.BytesIO(files[mistake["file"]])).convert(shown.mode))


def test_insights_stay_on_the_server_and_go_with_their_model(stack):
    job = stack.race(no_test="true")
    found = insights_of(stack, job)
    assert (found["part"], found["mistakes"]) == ("validation", [])
    assert {name: figures["value"] for name, figures in found["metrics"].items()} == job["winner"]["validation"]
    download = stack.http.get(f"/v1/models/{job['model']}/download").data
    imported = stack.post_files(("model.zip", download), to="/v1/models").json
    assert [column["name"] for column in imported["columns"]] == ["height", "width", "colour"]
    assert stack.http.get(f"/v1/models/{imported['id']}/insights").status_code == 404
    assert stack.client_of("eve").get(f"/v1/models/{job['model']}/insights").status_code == 404
    before = stack.blobs()
    stack.http.delete(f"/v1/models/{job['model']}")
    assert len(before - stack.blobs()) == 3  # the model, its insights and its validation predictions


def test_many_classes_give_charts_of_a_bounded_size():
    random, names = np.random.RandomState(0), list(map(str, range(60)))
    scorer, predicted = (
        Scorer(random.randint(60, size=5000).astype(float), target_of("multiclass", names)),
        random.dirichlet([1] * 60, 5000),
    )
    confusion, curves = charts.confusion(scorer, predicted, None), charts.roc(scorer, predicted)
    assert np.shape(confusion["counts"]) == (41, 41) and np.sum(confusion["counts"]) == 5000
    assert len(curves) == 40 and max(len(curve["points"]) for curve in curves) <= 100


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_about_95_in_100_intervals_hold_the_true_value(task):
    def sample(n):
        signal = random.normal(size=n)
        if task == "regression":
            return Scorer(20 + signal + random.normal(size=n), target_of(task)), 20 + signal
        chance = 1 / (1 + np.exp(1 - 2 * signal))
        return Scorer(1.0 * (random.rand(n) < chance), target_of(task, "ab", "b")), np.stack(
            [1 - chance, chance], axis=1
        )

    random = np.random.RandomState(0)
    scorer, predicted = sample(500_000)
    true = scorer.scores(predicted)
    # So many rows are judged by a sample of them, which must not widen the interval.
    assert all(high - low < 0.01 for low, high in intervals(Scored(scorer, predicted)).values())
    found = [intervals(Scored(*sample(300))) for _ in range(300)]
    for name, value in true.items():
        assert 0.9 <= np.mean([ends[name][0] <= value <= ends[name][1] for ends in found]) < 1, name

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from keirin.metrics.comparison import compare
from keirin.metrics.decisions import TUNABLE, best_decision_weights, threshold_for
from keirin.metrics.scoring import Scorer
from keirin.metrics.thresholds import ThresholdRule, decision_weights_of
from keirin.metrics.uncertainty import Scored, intervals
from keirin.model.calibration import calibrated, fit_calibration
from keirin.targets import target_of
from keirin_worker.packing.ensembles import select


def scorer_of(truth, task, positive=None, weights=None):
    """A scorer counts the classes by the predictions, so their names play no part."""
    return Scorer(truth, replace(target_of(task), positive=positive), weights)


def score(truth, predicted, *, task, positive):
    return scorer_of(truth, task, positive).scores(predicted)


def chances(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


def drawn(n_rows, priors, seed=0):
    """Logits, and classes that are drawn by them."""
    random = np.random.RandomState(seed)
    logits = 1.5 * random.normal(size=(n_rows, len(priors))) + priors
    return logits, (logits + random.gumbel(size=logits.shape)).argmax(axis=1).astype(float)


@given(st.integers(2, 5), st.integers(0, 10_000))
def test_class_metrics_equal_scikit_learns_with_ties(n_classes, seed):
    random = np.random.RandomState(seed)
    truth = np.concatenate([np.arange(n_classes), random.randint(n_classes, size=30)])
    odds = random.randint(1, 4, size=(len(truth), n_classes))
    predicted = odds / odds.sum(axis=1, keepdims=True)
    chosen, positive = predicted.argmax(axis=1), seed % 2 if n_classes == 2 else None
    expected = {"accuracy": metrics.accuracy_score(truth, chosen), "log_loss": metrics.log_loss(truth, predicted)}
    expected["balanced_accuracy"] = metrics.balanced_accuracy_score(truth, chosen)
    expected["mcc"] = metrics.matthews_corrcoef(truth, chosen)
    how = {"average": "macro"} if positive is None else {"pos_label": positive}
    for name in ("f1", "precision", "recall"):
        expected[name] = getattr(metrics, f"{name}_score")(truth, chosen, zero_division=0, **how)
    if positive is None:
        expected["auc"] = metrics.roc_auc_score(truth, predicted, multi_class="ovr")
        expected["pr_auc"] = metrics.average_precision_score(truth, predicted)
    else:
        expected["auc"] = metrics.roc_auc_score(truth == positive, predicted[:, positive])
        expected["pr_auc"] = metrics.average_precision_score(truth == positive, predicted[:, positive])
    task = "multiclass" if positive is None else "binary"
    assert score(truth.astype(float), predicted, task=task, positive=positive) == pytest.approx(expected)


@given(st.integers(0, 10_000))
def test_regression_metrics_equal_scikit_learns(seed):
    truth, predicted = np.random.RandomState(seed).normal(1e4, 100, size=(2, 20))
    assert score(truth, predicted, task="regression", positive=None) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(truth, predicted),
            "mae": metrics.mean_absolute_error(truth, predicted),
            "r2": metrics.r2_score(truth, predicted),
            "rmsle": metrics.root_mean_squared_log_error(truth, predicted),
            "mape": metrics.mean_absolute_percentage_error(truth, predicted),
        }
    )


def test_a_metric_that_the_rows_do_not_define_is_left_out():
    assert "auc" not in score(np.zeros(3), np.full((3, 2), 0.5), task="binary", positive=1)
    assert "r2" not in score(np.ones(3), np.ones(3), task="regression", positive=None)
    assert score(np.array([-1.0, 0]), np.ones(2), task="regression", positive=None).keys() == {"rmse", "mae", "r2"}


def test_a_class_unseen_in_training_counts_as_a_mistake():
    predicted = np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])
    assert score(np.array([0.0, 1.0, 2.0]), predicted, task="binary", positive=1)["accuracy"] == pytest.approx(2 / 3)


@given(st.sampled_from(["binary", "multiclass", "regression"]), st.integers(0, 10_000))
def test_a_row_of_weight_n_counts_as_n_rows(task, seed):
    logits, truth = drawn(40, [0] * (2 if task == "binary" else 4), seed)
    predicted = logits[:, 0] if task == "regression" else chances(logits.round())
    counts, positive = np.random.RandomState(seed).randint(4, size=40), 1 if task == "binary" else None
    repeated = scorer_of(truth.repeat(counts), task, positive).scores(predicted.repeat(counts, axis=0))
    assert scorer_of(truth, task, positive, counts / 2).scores(predicted) == pytest.approx(repeated)


@given(st.integers(0, 1), st.integers(0, 10_000))
def test_no_threshold_gives_a_higher_f1_than_the_tuned_one(positive, seed):
    logits, truth = drawn(60, [1, -1], seed)
    predicted, scorer = chances(logits).round(2), scorer_of(truth, "binary", positive)
    ours = predicted[:, positive]
    precision, recall, _ = metrics.precision_recall_curve(truth == positive, ours)
    best = max(2 * p * r / (p + r) for p, r in zip(precision, recall, strict=True) if r)
    scores = scorer.scores(predicted, decision_weights=best_decision_weights(scorer, predicted))
    assert scores["f1"] == pytest.approx(best)
    assert scores["log_loss"] == scorer.scores(predicted)["log_loss"]


@given(st.sampled_from(TUNABLE), st.integers(0, 1), st.integers(0, 10_000))
def test_each_rule_picks_the_best_of_all_thresholds(metric, positive, seed):
    logits, truth = drawn(80, [0.5, 0], seed)
    predicted, scorer = chances(logits).round(2), scorer_of(truth, "binary", positive)

    def at(threshold):
        chosen, actual = predicted[:, positive] > threshold, truth == positive
        cost = np.sum(chosen & ~actual) + 5 * np.sum(actual & ~chosen)
        return scorer.scores(predicted, decision_weights=decision_weights_of(threshold, positive)) | {"cost": cost}

    def by(rule):
        return at(threshold_for(ThresholdRule.parse(rule), scorer, predicted))

    every = [at(threshold - 0.001) for threshold in np.unique(predicted[:, positive]) if threshold]
    tuned = scorer.value(metric, predicted, best_decision_weights(scorer, predicted, metric))
    assert tuned == pytest.approx(max(one[metric] for one in every))
    assert by("recall=0.8")["recall"] == min(one["recall"] for one in every if one["recall"] >= 0.8)
    assert by("precision=0.7")["recall"] == max(one["recall"] for one in every if one["precision"] >= 0.7)
    assert by("costs=1:5")["cost"] <= min(one["cost"] for one in every)


@pytest.mark.parametrize("n_positives", [1, 4, 20])
def test_an_interval_holds_the_true_auc_however_few_the_positives(n_positives):
    random, truth, n_held = np.random.RandomState(0), (np.arange(200) < n_positives).astype(float), 0
    for _ in range(100):
        predicted = chances(np.stack([np.zeros(200), random.normal(truth)], axis=1))
        low, high = intervals(Scored(scorer_of(truth, "binary", 1), predicted))["auc"]
        n_held += low <= 0.7602 <= high
    assert n_held >= 90


def test_rows_of_one_group_count_as_one_piece_of_evidence():
    logits, truth = drawn(200, [0, 0])
    rows = np.arange(200).repeat(9)
    alone = intervals(Scored(scorer_of(truth, "binary", 1), chances(logits)))
    grouped = intervals(Scored(scorer_of(truth[rows], "binary", 1), chances(logits)[rows], groups=rows))
    assert np.ptp(grouped["auc"]) == pytest.approx(np.ptp(alone["auc"]))
    assert np.ptp(grouped["accuracy"]) == pytest.approx(np.ptp(alone["accuracy"]), rel=0.25)


def test_a_comparison_finds_a_small_steady_gain_and_seldom_one_that_is_chance():
    def verdict(seed, noises):
        random = np.random.RandomState(seed)
        scorer = scorer_of(random.normal(size=400), "regression")
        first, second = (Scored(scorer, noise * random.normal(size=400)) for noise in noises)
        return compare(first, second, "rmse")["better"]

    assert {verdict(seed, [0.6, 0.1]) for seed in range(10)} == {"second"}
    assert sum(verdict(seed, [0.3, 0.3]) is not None for seed in range(60)) <= 6


def test_decision_weights_that_favour_rare_classes_raise_macro_f1():
    logits, truth = drawn(5000, [3, 0, -1])
    predicted, scorer = chances(logits), scorer_of(truth, "multiclass")
    assert (
        scorer.value("f1", predicted, best_decision_weights(scorer, predicted)) > scorer.value("f1", predicted) + 0.005
    )


@pytest.mark.parametrize("sharpness", [0.5, 1, 3])
@pytest.mark.parametrize("shift", [0, 2])
def test_calibration_finds_the_true_chances_again(sharpness, shift):
    logits, truth = drawn(20_000, [1, 0, -1])
    distorted = chances(sharpness * logits + [0, 0, shift])
    calibration = fit_calibration(scorer := scorer_of(truth, "multiclass"), distorted, with_offsets=bool(shift))
    assert calibration.temperature == pytest.approx(sharpness, rel=0.05)
    assert np.abs(calibrated(distorted, calibration, scorer.target) - chances(logits)).mean() < 0.01


@given(st.integers(1, 6), st.integers(0, 10_000))
def test_an_ensemble_is_never_worse_than_its_best_candidate(n_candidates, seed):
    errors = list(np.random.RandomState(seed).normal(size=(n_candidates, 30)))

    def merit(error):
        return -np.square(error).mean()

    shares = select(errors, merit)
    assert sum(shares.values()) == pytest.approx(1) and list(shares.values()) == sorted(shares.values(), reverse=True)
    assert merit(sum(share * errors[i] for i, share in shares.items())) >= max(map(merit, errors)) - 1e-12


def test_an_ensemble_weighs_errors_that_cancel_and_leaves_out_the_useless():
    assert select([np.array([1.0]), np.array([50.0]), np.array([-3.0])], lambda e: -abs(e[0])) == {0: 0.75, 2: 0.25}

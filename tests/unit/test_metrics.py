import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from keirin.metrics.scoring import score


@given(st.integers(2, 5), st.integers(0, 10_000))
def test_class_metrics_equal_scikit_learns_with_ties(n_classes, seed):
    random = np.random.RandomState(seed)
    truth = np.concatenate([np.arange(n_classes), random.randint(n_classes, size=30)])
    odds = random.randint(1, 4, size=(len(truth), n_classes))
    predicted = odds / odds.sum(axis=1, keepdims=True)
    chosen, positive = predicted.argmax(axis=1), seed % 2 if n_classes == 2 else None
    expected = {"accuracy": metrics.accuracy_score(truth, chosen), "log_loss": metrics.log_loss(truth, predicted)}
    if positive is None:
        expected["auc"] = metrics.roc_auc_score(truth, predicted, multi_class="ovr")
        expected["f1"] = metrics.f1_score(truth, chosen, average="macro")
    else:
        expected["auc"] = metrics.roc_auc_score(truth == positive, predicted[:, positive])
        expected["f1"] = metrics.f1_score(truth, chosen, pos_label=positive)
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
        }
    )


def test_a_metric_that_the_rows_do_not_define_is_left_out():
    assert "auc" not in score(np.zeros(3), np.full((3, 2), 0.5), task="binary", positive=1)
    assert "r2" not in score(np.ones(3), np.ones(3), task="regression", positive=None)


def test_a_class_unseen_in_training_counts_as_a_mistake():
    predicted = np.array([[0.9, 0.1], [0.2, 0.8], [0.6, 0.4]])
    assert score(np.array([0.0, 1.0, 2.0]), predicted, task="binary", positive=1)["accuracy"] == pytest.approx(2 / 3)

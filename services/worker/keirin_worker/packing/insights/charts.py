"""The figures behind a model's charts. Each has a bounded size, and counts rows by their weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from keirin.metrics.classification import by_threshold
from keirin.metrics.scoring import Scorer, Values
from keirin.targets import choices

Json = dict[str, Any]

_MOST_CLASSES = 40
_MOST_ROC_POINTS = 100
_MOST_RESIDUALS = 1000
_N_CALIBRATION_BINS = 10
_N_RESIDUAL_BINS = 31


def confusion(scorer: Scorer, predicted: Values, decision_weights: Sequence[float] | None) -> Json:
    names, shown = scorer.target.classes, _commonest(scorer)
    places = np.full(len(names) + 1, len(shown))  # the last is for classes that the model does not know
    places[shown] = np.arange(len(shown))
    actual, chosen = places[scorer.truth.astype(np.int64)], places[choices(predicted, decision_weights)]
    side = max(int(actual.max()) + 1, int(chosen.max()) + 1, len(shown))
    counts = np.bincount(actual * side + chosen, scorer.weights, side * side).reshape(side, side)
    return {"classes": [names[i] for i in shown], "has_others": side > len(shown), "counts": counts.tolist()}


def roc(scorer: Scorer, predicted: Values) -> list[Json]:
    curves, weights, target = [], scorer.row_weights, scorer.target
    for index in _commonest(scorer) if target.positive is None else [target.positive]:
        levels = np.unique(-predicted[:, index], return_inverse=True)[1]
        is_member = scorer.truth[:, index] > 0 if target.is_multilabel else scorer.truth == index
        false, true = (np.append(0, np.bincount(levels, weights * side).cumsum()) for side in (~is_member, is_member))
        if false[-1] and true[-1]:
            false, true = false / false[-1], true / true[-1]
            kept = np.unique(np.searchsorted(false + true, np.linspace(0, 2, _MOST_ROC_POINTS)))
            points = np.stack([false[kept], true[kept]], axis=1).round(5).tolist()
            curves.append({"name": target.classes[index], "auc": float(np.trapezoid(true, false)), "points": points})
    return curves


def precision_recall(scorer: Scorer, predicted: Values, decision_weights: Sequence[float] | None) -> Json | None:
    """Of a binary task. `threshold` is the model's own."""
    if (positive := scorer.target.positive) is None:
        return None
    thresholds, counts = by_threshold(scorer.truth == positive, predicted[:, positive], scorer.row_weights)
    if not counts.actual[0]:
        return None
    progress = counts.recall + counts.chosen / counts.chosen[-1]
    kept = np.unique(np.searchsorted(progress, np.linspace(0, 2, _MOST_ROC_POINTS)).clip(max=len(progress) - 1))
    points = np.stack([counts.recall[kept], counts.precision[kept], thresholds[kept]], axis=1)
    own = decision_weights[1 - positive] / sum(decision_weights) if decision_weights else 0.5
    return {"name": scorer.target.classes[positive], "threshold": own, "points": points.round(6).tolist()}


def calibration(scorer: Scorer, predicted: Values) -> Json:
    """Of the positive class or, with several, of each row's likeliest."""
    positive = scorer.target.positive
    chosen = predicted.argmax(axis=1) if positive is None else np.full(len(predicted), positive)
    chances, weights = predicted[np.arange(len(predicted)), chosen], scorer.row_weights
    bins = np.searchsorted(np.linspace(0, 1, _N_CALIBRATION_BINS + 1)[1:-1], chances)
    sums = (
        np.bincount(bins, w).tolist() for w in (None, weights, weights * chances, weights * (scorer.truth == chosen))
    )
    return {
        "of": None if positive is None else scorer.target.classes[positive],
        "bins": [
            {"predicted": said / total, "observed": right / total, "rows": n_rows}
            for n_rows, total, said, right in zip(*sums, strict=True)
            if total
        ],
    }


def residuals(scorer: Scorer, predicted: Values) -> Json:
    errors = predicted - scorer.truth
    reach = float(np.abs(errors).max()) or 1.0
    counts, edges = np.histogram(errors, _N_RESIDUAL_BINS, (-reach, reach), weights=scorer.weights)
    rows = np.sort(np.random.default_rng(0).permutation(len(errors))[:_MOST_RESIDUALS])
    points = np.stack([scorer.truth[rows], predicted[rows]], axis=1)
    return {"points": points.tolist(), "edges": edges.tolist(), "counts": counts.tolist()}


def _commonest(scorer: Scorer) -> list[int]:
    truth, n_classes = scorer.truth.astype(np.int64), scorer.target.d_out
    counts = truth.sum(axis=0) if truth.ndim == 2 else np.bincount(truth, minlength=n_classes)[:n_classes]
    return sorted(np.argsort(-counts, kind="stable")[:_MOST_CLASSES].tolist())

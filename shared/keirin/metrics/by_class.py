"""Precision, recall, F1 and log loss for each class. Where one has nothing to divide by, the first three are 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.metrics.classification import Counts
from keirin.metrics.scoring import Scorer, Values
from keirin.targets import choices


def chances_of_truth(scorer: Scorer, predicted: Values) -> Values:
    """0 for a row of a class that the model does not know."""
    truth, n_classes = scorer.truth.astype(np.int64), predicted.shape[1]
    chances: Values = predicted[np.arange(len(truth)), np.minimum(truth, n_classes - 1)] * (truth < n_classes)
    return chances


def by_class(scorer: Scorer, predicted: Values, decision_weights: Sequence[float] | None) -> list[dict[str, Any]]:
    if scorer.target.is_multilabel:
        return _by_label(scorer, predicted, decision_weights or [0.5] * predicted.shape[1])
    truth, chosen, eps = scorer.truth.astype(np.int64), choices(predicted, decision_weights), np.finfo(np.float64).eps
    weights, names = scorer.row_weights, scorer.target.classes
    losses = -np.log(np.clip(chances_of_truth(scorer, predicted), eps, 1 - eps))

    def totals(classes: NDArray[np.intp], values: Values | None) -> list[float]:
        sums: list[float] = np.bincount(classes, values, len(names))[: len(names)].tolist()
        return sums

    columns = (
        totals(truth, None),
        totals(truth, weights * (truth == chosen)),
        totals(truth, weights),
        totals(chosen, weights),
        totals(truth, weights * losses),
    )
    return [
        {
            "name": name,
            "rows": n_rows,
            "precision": hits / (said or 1),
            "recall": hits / (actual or 1),
            "f1": 2 * hits / (actual + said or 1),
            "loss": loss / actual if actual else None,
        }
        for name, n_rows, hits, actual, said, loss in zip(names, *columns, strict=True)
    ]


def _by_label(scorer: Scorer, predicted: Values, thresholds: Sequence[float]) -> list[dict[str, Any]]:
    counts = Counts.of(scorer.truth, scorer.target.leaning(predicted, thresholds), scorer.weights)
    of_truth = np.where(scorer.truth, predicted, 1 - predicted).clip(np.finfo(np.float64).eps)
    figures = {
        "rows": scorer.truth.sum(axis=0),
        **{name: getattr(counts, name) for name in ("precision", "recall", "f1")},
        "loss": -np.average(np.log(of_truth), axis=0, weights=scorer.weights),
        "threshold": np.array(thresholds),
    }
    return [
        {"name": name} | {k: v[place].item() for k, v in figures.items()}
        for place, name in enumerate(scorer.target.classes)
    ]

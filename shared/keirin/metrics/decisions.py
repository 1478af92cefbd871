"""Tunes which class is chosen. With a rare class or unequal costs, the likeliest one is not the best choice."""

import numpy as np

from keirin.metrics.classification import Counts, by_threshold
from keirin.metrics.scoring import Scorer, Values
from keirin.metrics.thresholds import ThresholdRule, decision_weights_of

TUNABLE = ("f1", "balanced_accuracy", "mcc")

_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0, -0.25, -0.5)
_FEWEST_CHOSEN = 10  # rows on which a precision is believed
_GRID = np.arange(1, 40) / 40
_PULL = 120.0  # a label's own threshold must gain so many rows, times its squared distance from the common one


def best_decision_weights(scorer: Scorer, predicted: Values, metric: str = "f1") -> list[float]:
    """A factor for each class's probability. They raise the metric if it is `TUNABLE`, and otherwise F1."""
    if scorer.target.is_multilabel:
        return _thresholds(scorer, predicted, is_macro=metric == "f1")
    metric = metric if metric in TUNABLE else "f1"
    if (positive := scorer.target.positive) is not None:
        thresholds, counts = _choices(scorer, predicted)
        best = float(thresholds[np.argmax(_values(metric, counts))]) if counts.actual[0] else 0.5
        return decision_weights_of(best, positive)
    # One number is tuned, not one for each class, since rare classes have too few rows to tune their own.
    totals = np.bincount(scorer.truth.astype(np.int64), scorer.row_weights, predicted.shape[1]) + 1
    options: list[list[float]] = [((totals / totals.max()) ** -power).tolist() for power in _POWERS]
    return max(options, key=lambda decision_weights: scorer.value(metric, predicted, decision_weights))


def threshold_for(rule: ThresholdRule, scorer: Scorer, predicted: Values) -> float:
    """If a precision cannot be reached, it is the threshold that comes nearest."""
    if rule.kind == "probability":
        return rule.value
    thresholds, counts = _choices(scorer, predicted)
    if rule.kind == "recall":
        return float(thresholds[np.argmax(counts.recall >= rule.value - 1e-12)])
    if rule.kind == "precision":
        precisions = counts.precision * (counts.chosen >= min(_FEWEST_CHOSEN, counts.actual[0]))
        return float(thresholds[precisions >= min(rule.value, precisions.max())][-1])
    savings = (1 - rule.value) * counts.hits - rule.value * (counts.chosen - counts.hits)
    # If no threshold saves anything, none of these rows is chosen. Likelier ones are, once they are worth the risk.
    highest = float(predicted[:, scorer.target.positive].max())
    return float(thresholds[savings.argmax()]) if savings.max() > 0 else max(rule.value, (1 + highest) / 2)


def _thresholds(scorer: Scorer, predicted: Values, *, is_macro: bool) -> list[float]:
    """The best common one for F1 over all labels. Each label leaves it only as far as its own rows bear out."""
    n_labels, weights = predicted.shape[1], np.broadcast_to(scorer.row_weights[:, None], predicted.shape)
    cells = (np.searchsorted(_GRID, predicted) * n_labels + np.arange(n_labels)).ravel()
    totals = (np.bincount(cells, one.ravel(), (len(_GRID) + 1) * n_labels) for one in (weights * scorer.truth, weights))
    hits, chosen = (one.reshape(-1, n_labels)[::-1].cumsum(axis=0)[::-1] for one in totals)
    counts = Counts(hits[1:], hits[:1], chosen[1:])  # (n_thresholds, n_labels)
    overall = counts.f1.mean(axis=1) if is_macro else Counts(*(one.sum(axis=1) for one in counts)).f1
    common = np.argmax(overall - 1e-9 * np.abs(_GRID - 0.5))
    gains = counts.f1 * counts.actual if is_macro else 2 * counts.hits - overall[common] * counts.chosen
    return list(map(float, _GRID[np.argmax(gains - _PULL * (_GRID[:, None] - _GRID[common]) ** 2, axis=0)]))


def _choices(scorer: Scorer, predicted: Values) -> tuple[Values, Counts]:
    positive = scorer.target.positive
    return by_threshold(scorer.truth == positive, predicted[:, positive], scorer.row_weights)


def _values(metric: str, counts: Counts) -> Values:
    """At each threshold, and up to a factor that is the same for all."""
    if metric == "f1":
        return counts.f1
    total = counts.chosen[-1]
    beyond_chance: Values = counts.hits - counts.actual * counts.chosen / total
    if metric == "balanced_accuracy":
        return beyond_chance
    return np.asarray(beyond_chance / np.sqrt(np.maximum(counts.chosen * (total - counts.chosen), 1e-6)))

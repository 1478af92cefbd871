"""Tunes which class is chosen. With a rare class, the likeliest one is not the best choice for F1."""

import numpy as np

from keirin.metrics.scoring import Scorer, Values

_POWERS = (0.0, 0.25, 0.5, 0.75, 1.0, -0.25, -0.5)


def best_decision_weights(scorer: Scorer, predicted: Values) -> list[float]:
    """A factor for each class's probability. For two classes, the positive one's is 1 less the threshold."""
    weights = scorer.row_weights
    if scorer.target.positive is not None:
        threshold = _best_threshold(
            scorer.truth == scorer.target.positive, predicted[:, scorer.target.positive], weights
        )
        return [1 - threshold if index == scorer.target.positive else threshold for index in range(2)]
    # One number is tuned, not one for each class, since rare classes have too few rows to tune their own.
    totals = np.bincount(scorer.truth.astype(np.int64), weights, predicted.shape[1]) + 1
    options: list[list[float]] = [((totals / totals.max()) ** -power).tolist() for power in _POWERS]
    return max(options, key=lambda decision_weights: scorer.value("f1", predicted, decision_weights))


def _best_threshold(is_positive: Values, chances: Values, weights: Values) -> float:
    """Midway between the two values at which F1 peaks."""
    levels, level_of = np.unique(chances, return_inverse=True)
    hits = np.bincount(level_of, weights * is_positive)[::-1].cumsum()
    chosen = np.bincount(level_of, weights)[::-1].cumsum()
    if not hits[-1]:
        return 0.5
    lowest_chosen = len(levels) - 1 - int(np.argmax(hits / (chosen + hits[-1])))
    return float(levels[lowest_chosen] + (levels[lowest_chosen - 1] if lowest_chosen else 0)) / 2

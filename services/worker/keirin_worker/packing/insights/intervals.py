"""95% intervals for a model's metrics: how far they could be off, given how many rows they were taken on."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from keirin import registry
from keirin.metrics.scoring import Scorer, Values

_Z = 1.959964
_N_GROUPS = 50
_MOST_CELLS = 40_000
_ROWS_PER_CLASS = 100


def intervals(
    scorer: Scorer, predicted: Values, scores: Mapping[str, float], decision_weights: Sequence[float] | None
) -> dict[str, tuple[float, float] | None]:
    """Wilson's for accuracy. The others, a plugin's too, come from a jackknife that leaves out a 50th of the rows.

    A bootstrap would cost ten times as much, which every race would wait for.
    """
    n_rows, n_outputs = len(predicted), predicted[0].size
    _, counts = np.unique(scorer.truth, return_counts=True)
    for_rarest = 0 if scorer.target.is_regression else _ROWS_PER_CLASS * n_rows // counts.min()
    n_used = min(max(_MOST_CELLS // n_outputs, min(for_rarest, 10 * _MOST_CELLS // n_outputs), 1000), n_rows)
    rows = np.random.default_rng(0).permutation(n_rows)[:n_used]
    n_groups, names = min(_N_GROUPS, n_used), [name for name in scores if name != "accuracy"]
    found: dict[str, tuple[float, float] | None] = dict.fromkeys(scores)
    if "accuracy" in scores:
        found["accuracy"] = _wilson(scores["accuracy"], scorer)
    if n_groups < 3:
        return found
    kept = (np.delete(rows, slice(group, None, n_groups)) for group in range(n_groups))
    rests = [
        of_rows(scorer, rest).scores(predicted[rest], decision_weights=decision_weights, only=names) for rest in kept
    ]
    quantile = _Z + (_Z**3 + _Z) / (4 * (n_groups - 1))  # Student's t, to first order
    for name in names:
        if all(name in rest for rest in rests):
            variance = np.var([rest[name] for rest in rests]) * (n_groups - 1) * n_used / n_rows
            found[name] = _within_range(name, scores[name], quantile * math.sqrt(variance))
    return found


def of_rows(scorer: Scorer, rows: NDArray[np.int64]) -> Scorer:
    return replace(scorer, truth=scorer.truth[rows], weights=None if scorer.weights is None else scorer.weights[rows])


def _wilson(share: float, scorer: Scorer) -> tuple[float, float]:
    n = len(scorer.truth) if scorer.weights is None else scorer.weights.sum() ** 2 / (scorer.weights**2).sum()
    middle, half = share + _Z**2 / (2 * n), _Z * math.sqrt(share * (1 - share) / n + (_Z / (2 * n)) ** 2)
    low, high = (float(edge / (1 + _Z**2 / n)) for edge in (middle - half, middle + half))
    return max(min(low, share), 0.0), min(max(high, share), 1.0)


def _within_range(name: str, value: float, half: float) -> tuple[float, float] | None:
    if not half or not math.isfinite(half):  # as for a perfect score, which no row that is left out can change
        return None
    metric, low, high = registry.metrics.create(name), value - half, value + half
    if metric.maximize:
        return max(low, 0.0) if name in ("auc", "f1") else low, min(high, metric.perfect)
    return max(low, metric.perfect), high

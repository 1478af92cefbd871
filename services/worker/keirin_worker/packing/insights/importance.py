"""Permutation importance (Breiman, 2001): how much worse the metric gets when one column's values are shuffled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from keirin import registry
from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells
from keirin.metrics.scoring import Scorer, Values
from keirin.model.predictor import Predictor

_MOST_COLUMNS = 200
_FEWEST_ROWS = 100
_MOST_ROWS = 3000  # predicted for one column, in all its shuffles
_MOST_SHUFFLES = 5


def importance(
    predictor: Predictor,
    table: Table,
    scorer: Scorer,
    predicted: Values,
    *,
    n_affordable: float,
    is_hurried: bool,
    on_step: Callable[[], None],
) -> dict[str, Any] | None:
    """About `n_affordable` rows are predicted in all. If that is too few, more are, unless it `is_hurried`."""
    names, fewest = [column.name for column in predictor.profile.features], min(_FEWEST_ROWS, len(table))
    n_each = int(min(n_affordable / len(names), _MOST_ROWS))
    if len(names) > _MOST_COLUMNS or (n_each < fewest and is_hurried):
        return None
    random, n_each = np.random.default_rng(0), max(n_each, fewest)
    rows = np.sort(random.permutation(len(table))[:n_each])
    scorer, n_rows, n_shuffles = scorer.take(rows), len(rows), min(n_each // len(rows), _MOST_SHUFFLES)
    shuffled = np.concatenate([random.permutation(n_rows) for _ in range(n_shuffles)])
    unmoved = np.tile(np.arange(n_rows), n_shuffles)
    on_step()
    # All columns' shuffles go through the model together, since for few rows each call costs more than its rows.
    cells = {
        name: column.take(np.concatenate([shuffled if other == name else unmoved for other in names]))
        for name, column in feature_cells(table.take(rows), predictor.profile).items()
    }
    answers = predictor.predict_cells(cells)
    metric, decision_weights = predictor.manifest.metric, predictor.manifest.decision_weights
    values = [scorer.value(metric, part, decision_weights) for part in np.split(answers, len(names) * n_shuffles)]
    sign = 1 if registry.metrics.create(metric).maximize else -1
    unshuffled = scorer.value(metric, predicted[rows], decision_weights)
    worsenings = sign * (unshuffled - np.reshape(values, (len(names), n_shuffles)))
    if not np.isfinite(worsenings).all():
        return None
    columns = [
        {"name": name, "worsening": float(each.mean()), "spread": float(each.std(ddof=1)) if n_shuffles > 1 else None}
        for name, each in zip(names, worsenings, strict=True)
    ]
    return {"metric": metric, "rows": n_rows, "columns": sorted(columns, key=lambda c: c["worsening"], reverse=True)}

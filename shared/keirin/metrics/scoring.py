"""Scores predictions with every metric that suits the task."""

import logging
import math

import numpy as np
from numpy.typing import NDArray

from keirin import registry

log = logging.getLogger(__name__)


def names_for(task: str) -> list[str]:
    return [name for name in registry.metrics.names() if task in registry.metrics.create(name).tasks]


def score(
    truth: NDArray[np.float64],
    predicted: NDArray[np.float64],
    *,
    task: str,
    positive: int | None,
    needed: str | None = None,
) -> dict[str, float]:
    """Map each metric to its value, leaving out those that these rows do not define.

    A plugin's metric that raises is left out too, unless it is the one `needed`.
    """
    if task != "regression" and truth.max() >= predicted.shape[1]:
        predicted = np.pad(predicted, ((0, 0), (0, 1)))  # a class unseen in training has probability zero
    values = {}
    for name in names_for(task):
        try:
            values[name] = float(registry.metrics.create(name).compute(truth, predicted, positive))
        except Exception as error:
            if name == needed:
                raise
            log.warning("the metric %s failed, and is left out: %r", name, error)
    return {name: value for name, value in values.items() if math.isfinite(value)}

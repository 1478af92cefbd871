"""Scores predictions with every metric that suits the task."""

import math

import numpy as np
from numpy.typing import NDArray

from keirin import registry


def names_for(task: str) -> list[str]:
    return [name for name in registry.metrics.names() if task in registry.metrics.create(name).tasks]


def score(
    truth: NDArray[np.float64], predicted: NDArray[np.float64], *, task: str, positive: int | None
) -> dict[str, float]:
    """Map each metric to its value, leaving out those that these rows do not define."""
    if task != "regression" and truth.max() >= predicted.shape[1]:
        predicted = np.pad(predicted, ((0, 0), (0, 1)))  # a class unseen in training has probability zero
    values = {
        name: float(registry.metrics.create(name).compute(truth, predicted, positive)) for name in names_for(task)
    }
    return {name: value for name, value in values.items() if math.isfinite(value)}

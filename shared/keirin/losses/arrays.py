"""The usual losses in NumPy, for learners that have no tensors."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.plugins import Part, Target

_KNOWN = ("cross_entropy", "binary_cross_entropy", "mse", "mae", "huber")


def mean_loss(name: str, outputs: NDArray[Any], part: Part, target: Target) -> float:
    """NaN for a loss that is known only to torch, and where no row has any weight."""
    if name not in _KNOWN or not (part.weights is None or part.weights.any()):
        return math.nan
    targets = target.encode(part.labels).reshape(-1)
    if target.is_regression:
        errors = np.abs(outputs[:, 0] - targets)
        losses = {"mse": errors**2, "mae": errors, "huber": np.where(errors < 1, errors**2 / 2, errors - 0.5)}[name]
    elif target.is_multilabel:
        losses = (np.logaddexp(0, outputs) - outputs * part.labels).mean(axis=1)
    else:
        of_truth = target.predictions(outputs)[np.arange(len(outputs)), targets]
        losses = -np.log(np.maximum(of_truth, np.finfo(float).tiny))
    return float(np.average(losses, weights=part.weights))

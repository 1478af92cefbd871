"""Metrics over predicted quantities, in the label's own unit."""

import math

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


class _Error:
    tasks = ("regression",)
    maximize = False
    perfect = 0.0


class Rmse(_Error):
    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        return float(np.sqrt(np.average((truth - predicted) ** 2, weights=weights)))


class Mae(_Error):
    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        return float(np.average(np.abs(truth - predicted), weights=weights))


class R2:
    tasks = ("regression",)
    maximize = True
    perfect = 1.0

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        if truth.min() == truth.max():
            return math.nan
        variance = np.average((truth - np.average(truth, weights=weights)) ** 2, weights=weights)
        return float(1 - np.average((truth - predicted) ** 2, weights=weights) / variance)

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


class Rmsle(_Error):
    """The rmse of log(1 + x). A negative prediction counts as 0."""

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        return (
            math.nan if truth.min() < 0 else Rmse().compute(np.log1p(truth), np.log1p(predicted.clip(0)), None, weights)
        )


class Mape(_Error):
    """The mean error as a share of the label, so 0.1 for 10%."""

    def compute(self, truth: Values, predicted: Values, positive: int | None, weights: Values | None = None) -> float:
        return float(np.average(np.abs(1 - predicted / truth), weights=weights)) if truth.all() else math.nan

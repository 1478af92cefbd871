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
    def compute(self, truth: Values, predicted: Values, positive: int | None) -> float:
        return float(np.sqrt(np.mean((truth - predicted) ** 2)))


class Mae(_Error):
    def compute(self, truth: Values, predicted: Values, positive: int | None) -> float:
        return float(np.mean(np.abs(truth - predicted)))


class R2:
    tasks = ("regression",)
    maximize = True
    perfect = 1.0

    def compute(self, truth: Values, predicted: Values, positive: int | None) -> float:
        if truth.min() == truth.max():
            return math.nan
        return float(1 - np.mean((truth - predicted) ** 2) / np.var(truth))

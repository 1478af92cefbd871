"""Scores predictions with every metric that suits the task."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keirin import registry
from keirin.targets import Target

Values = NDArray[np.float64]

# These score the class that is chosen, and the others the probabilities.
_OF_DECISIONS = ("accuracy", "balanced_accuracy", "f1", "mcc", "micro_f1", "precision", "recall")

log = logging.getLogger(__name__)


def names_for(task: str) -> list[str]:
    return [name for name in registry.metrics.names() if task in registry.metrics.create(name).tasks]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Holds the truth about some rows. A row of weight 0 counts for nothing."""

    truth: Values
    target: Target
    weights: Values | None = None

    def scores(
        self,
        predicted: Values,
        *,
        needed: str | None = None,
        decision_weights: Sequence[float] | None = None,
        only: Sequence[str] | None = None,
    ) -> dict[str, float]:
        """Map each metric to its value, leaving out those that these rows do not define.

        A plugin's metric that raises is left out too, unless it is the one `needed`.
        """
        values = {}
        for name in names_for(self.target.task) if only is None else only:
            try:
                values[name] = self.value(name, predicted, decision_weights)
            except Exception as error:
                if name == needed:
                    raise
                log.warning("the metric %s failed, and is left out: %r", name, error)
        return {name: value for name, value in values.items() if math.isfinite(value)}

    def value(self, name: str, predicted: Values, decision_weights: Sequence[float] | None = None) -> float:
        """With `decision_weights`, the class chosen is that whose probability times its weight is the highest."""
        if decision_weights is not None and name in _OF_DECISIONS:
            predicted = self.target.leaning(predicted, decision_weights)
        if not self.target.is_regression and self.truth.max() >= predicted.shape[1]:
            predicted = np.pad(predicted, ((0, 0), (0, 1)))  # a class unseen in training has probability zero
        metric, rows = registry.metrics.create(name), self._counted
        if self.weights is None:
            return float(metric.compute(self.truth, predicted, self.target.positive))
        if not len(rows):
            return math.nan
        return float(metric.compute(self.truth[rows], predicted[rows], self.target.positive, self.weights[rows]))

    def take(self, rows: NDArray[np.int64]) -> Self:
        return replace(self, truth=self.truth[rows], weights=None if self.weights is None else self.weights[rows])

    def brier(self, predicted: Values) -> float:
        """The mean squared distance of the probabilities from the truth. It is a smooth kin of accuracy."""
        of_truth = predicted[np.arange(len(predicted)), self.truth.astype(np.intp)]
        return float(np.average(np.einsum("ij,ij->i", predicted, predicted) - 2 * of_truth + 1, weights=self.weights))

    @cached_property
    def row_weights(self) -> Values:
        """As `weights`, with ones in place of None."""
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    @cached_property
    def _counted(self) -> NDArray[np.intp]:
        return np.flatnonzero(() if self.weights is None else self.weights)

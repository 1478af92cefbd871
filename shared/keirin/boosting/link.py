"""What a margin, the sum of a row's leaves, stands for."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from keirin.errors import InputError
from keirin.plugins import Part, Target
from keirin.plugins.definition import Params

LARGEST_LOG = 30.0


@dataclass(frozen=True)
class Link:
    """A margin is a class's logit or the standardised quantity. Two classes have one, the logit of the second.

    Under `is_log`, it is the log of the quantity over its mean, which suits negative labels as it does positive ones.
    """

    target: Target
    is_log: bool = False

    @classmethod
    def of(cls, params: Params, target: Target) -> Self:
        is_log = params["tweedie_power"] is not None
        if is_log and not (target.sign and target.mean):
            raise InputError("tweedie_power needs a regression whose labels are all at least 0, or all at most 0")
        return cls(target, is_log)

    @property
    def n_margins(self) -> int:
        return 1 if self.target.task == "binary" else self.target.d_out

    def labels(self, part: Part) -> NDArray[Any]:
        """As a library's objective takes them: (n_rows,). Several labels need an objective of our own."""
        if self.target.is_multilabel:
            return np.zeros(len(part.labels))
        return part.labels / self.target.mean if self.is_log else self.target.encode(part.labels).reshape(-1)

    def best_constant(self, part: Part) -> NDArray[np.float32]:
        if self.target.is_regression:
            mean = np.average(self.labels(part), weights=part.weights)
            return np.array([np.log(max(mean, np.exp(-LARGEST_LOG))) if self.is_log else mean], np.float32)
        if self.target.is_multilabel:
            shares = np.average(part.labels, axis=0, weights=part.weights).clip(
                edge := 0.5 / len(part.labels), 1 - edge
            )
            return np.array(np.log(shares / (1 - shares)), np.float32)
        logits = np.log(np.bincount(self.labels(part), part.weights, self.target.d_out) + 0.5)
        return np.array(np.diff(logits) if self.target.d_out == 2 else logits - logits.mean(), np.float32)

    def outputs(self, margins: NDArray[np.floating[Any]]) -> NDArray[np.float32]:
        """As a net gives them."""
        if self.is_log:
            margins = np.expm1(np.minimum(margins, LARGEST_LOG)) * (self.target.mean / self.target.scale)
        outputs = np.zeros((len(margins), self.target.d_out), np.float32)
        outputs[:, -self.n_margins :] = margins
        return outputs

    def shares_of_outputs(self, shares: NDArray[np.float64], margins: NDArray[np.float64]) -> NDArray[np.float64]:
        """Shares (n_rows, n_columns, n_margins) of the margins less their base, as such shares of the outputs."""
        if self.is_log:
            rise = shares.sum(axis=1)
            slope = np.exp(np.minimum(margins, LARGEST_LOG)) * -np.expm1(-rise) / np.where(rise, rise, 1)
            shares = shares * (slope * self.target.mean / self.target.scale)[:, None]
        return np.pad(shares, ((0, 0), (0, 0), (self.target.d_out - self.n_margins, 0)))

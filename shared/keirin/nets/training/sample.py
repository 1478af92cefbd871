"""The training rows of a learner that holds them all in memory at once."""

from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor

from keirin.learning.seeds import derive_seed
from keirin.plugins import Fold


class Sample(NamedTuple):
    inputs: dict[str, Tensor]  # a net's arguments
    targets: Tensor  # as a loss takes them
    weights: Tensor  # (n_rows,), above 0 and 1 in the mean

    @classmethod
    def of(cls, fold: Fold, *, most_rows: int, seed: int) -> Self:
        """In a random order, and without the rows that weigh nothing."""
        part = fold.train
        weights = np.ones(len(part.labels)) if part.weights is None or not part.weights.any() else part.weights
        counted = np.flatnonzero(weights)
        order = torch.randperm(len(counted), generator=torch.Generator().manual_seed(derive_seed(seed, "sample")))
        rows = counted[order[:most_rows].numpy()]
        return cls(
            {name: torch.tensor(part.inputs[name][rows]) for name in ("numeric", "categorical")},
            torch.tensor(fold.target.encode(part.labels[rows])),
            torch.tensor(weights[rows] / weights[rows].mean(), dtype=torch.float32).clamp_(min=1e-12),
        )

    def mean_target(self, d_out: int) -> Tensor:
        """(d_out,): the mean quantity, or each class's share, none of which is 0."""
        if d_out == 1:
            return self.weights @ self.targets / len(self.weights)
        totals = torch.bincount(self.targets, self.weights, d_out) + 0.5
        return totals / totals.sum()

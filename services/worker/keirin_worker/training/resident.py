"""An encoded dataset, held on a slot's device between chunks."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from keirin.data.encoded import EncodedDataset, Fold, Part


class ResidentFold:
    def __init__(self, fold: Fold, device: torch.device) -> None:
        self.device, self.encoder, self.train, self.validation = device, fold.encoder, fold.train, fold.validation
        self.shape = fold.encoder.shape
        self.for_trees: dict[object, Any] = {}  # what their learner keeps between chunks

    @cached_property
    def train_inputs(self) -> dict[str, Tensor]:
        return self._inputs(self.train)

    @cached_property
    def train_targets(self) -> Tensor:
        return torch.tensor(self.encoder.targets(self.train.labels), device=self.device)

    @cached_property
    def validation_inputs(self) -> dict[str, Tensor]:
        return self._inputs(self.validation)

    def train_weights(self, class_weights: str | None) -> NDArray[np.float64] | None:
        """The rows' own weights and their classes' together, with a mean of 1. None if all are 1."""
        weights: NDArray[np.float64] | None = self.train.weights
        if class_weights != "balanced":
            return weights
        classes = self.train.labels.astype(np.int64)
        totals = np.bincount(classes, weights)
        balanced: NDArray[np.float64] = (1 if weights is None else weights) / np.where(totals, totals, 1)[classes]
        balanced /= balanced.mean()
        return balanced

    def _inputs(self, part: Part) -> dict[str, Tensor]:
        # Copied even on the CPU: torch aligns its own memory, and a sum's last bit can follow alignment.
        return {name: torch.tensor(array, device=self.device) for name, array in part.inputs.items()}


class ResidentDataset:
    def __init__(self, dataset: EncodedDataset, device: torch.device) -> None:
        self.folds = [ResidentFold(fold, device) for fold in dataset.folds]
        parts = [fold.validation for fold in dataset.folds]
        self.validation_labels = np.concatenate([part.labels for part in parts])
        weights = [part.weights for part in parts if part.weights is not None]
        self.validation_weights = np.concatenate(weights) if weights else None

"""Fits each output against the rest by conjugate gradients, all outputs side by side."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from keirin.families.sparse_linear.design import Dense, Design, Rows, outputs_of
from keirin.featurizers import ColumnFeaturizer
from keirin.learning.context import ChunkContext
from keirin.plugins import Fold
from keirin.plugins.definition import Params
from keirin.plugins.learner import Arrays

_TINY = 1e-20
_JITTER = 1e-3  # on a kernel's diagonal, for landmarks that are copies of each other


class _Prepared(NamedTuple):
    """The likenesses of `train` are whitened by `factors`, which makes the penalty the kernel's (Nyström's method)."""

    design: Design
    train: Rows
    validation: Rows
    factors: list[tuple[slice, Tensor]]  # some columns, counted from the end, and their kernel's Cholesky factor


class SparseLinearLearner:
    def __init__(
        self, params: Params, fold: Fold, context: ChunkContext, featurizers: Sequence[ColumnFeaturizer]
    ) -> None:
        torch.set_num_threads(context.threads)
        self._params, self._fold, self._on_step, self._featurizers = params, fold, context.on_step, featurizers
        target, train = fold.target, fold.train
        targets = target.encode(train.labels)
        if targets.ndim == 1:
            targets = (targets[:, None] == np.arange(target.d_out))[:, 1 if target.task == "binary" else 0 :]
        self._targets = torch.tensor(targets if target.is_regression else 2.0 * targets - 1, dtype=torch.float32)
        self._weights = torch.tensor(np.ones(len(targets)) if train.weights is None else train.weights).float()[:, None]
        self._solution: Tensor | None = None

    def train_epoch(self, epoch: int) -> float:
        l2, rows = self._params["l2"] * self._params["l2_factor"] ** (epoch - 1), self._prepared.train
        dense, n_sparse = torch.tensor(rows.dense), rows.sparse.shape[1]

        def times(solution: Tensor) -> Tensor:
            return torch.from_numpy(rows.sparse @ solution[:n_sparse].numpy()).addmm_(dense, solution[n_sparse:])

        blank = torch.zeros(n_sparse + dense.shape[1], self._targets.shape[1])
        solution, direction, before = blank.clone() if self._solution is None else self._solution, blank, blank
        margins, size_before = times(solution), torch.ones(blank.shape[1])
        for _ in range(self._params["steps"]):
            self._on_step()
            errors = (margins - self._targets).mul_(self._counted(margins))
            gradient = torch.cat([torch.from_numpy(rows.sparse.T @ errors.numpy()), dense.T @ errors])
            size = _dots(gradient.add_(solution, alpha=l2), gradient) + _TINY
            kept = ((size - _dots(before, gradient)) / size_before).clamp(min=0)  # Polak and Ribière
            direction, before, size_before = (direction * kept).sub_(gradient), gradient, size
            moves = times(direction)
            lengths = self._lengths(margins, moves, l2 * _dots(solution, direction), l2 * _dots(direction, direction))
            solution.addcmul_(direction, lengths)
            margins.addcmul_(moves, lengths)
        self._solution = solution
        return ((margins - self._targets).square() * self._counted(margins)).mean().item()

    def validate(self) -> Dense:
        return outputs_of(self._prepared.validation, self.weights(), self._fold.target)

    def weights(self) -> Arrays:
        assert self._solution is not None
        weight = self._solution.clone()
        for columns, factor in self._prepared.factors:
            weight[columns] = torch.linalg.solve_triangular(factor.T, weight[columns], upper=True)
        return self._prepared.design.arrays | {"weight": weight.numpy()}

    def checkpoint(self) -> Arrays:
        return {} if self._solution is None else {"weight": self._solution.numpy()}

    def restore(self, checkpoint: Arrays) -> None:
        self._solution = torch.tensor(checkpoint["weight"]) if checkpoint else None

    def _counted(self, margins: Tensor) -> Tensor:
        """Each row's weight, or 0 where it lies beyond the margin."""
        return self._weights if self._fold.target.is_regression else self._weights * (self._targets * margins < 1)

    def _lengths(self, margins: Tensor, moves: Tensor, slope: Tensor, bend: Tensor) -> Tensor:
        """Two steps of Newton's method along each output's direction. `slope` and `bend` are the penalty's."""
        lengths = torch.zeros_like(slope)
        for _ in range(2):
            weighted = moves * self._counted(there := margins.addcmul(moves, lengths))
            rise = _dots(there.sub_(self._targets), weighted) + slope + lengths * bend
            lengths = lengths - rise / (_dots(moves, weighted) + bend + _TINY)
        return lengths

    @cached_property
    def _prepared(self) -> _Prepared:
        """Kept with the fold, for the next chunk."""
        cache, key = (
            self._fold.cache,
            repr([self._params[key] for key in ("inputs", "feature_weight", "kernel_weight")]),
        )
        if key not in cache:
            for stale in list(cache)[:-1]:
                del cache[stale]
            cache[key] = _prepare(self._params, self._fold, self._featurizers)
        prepared: _Prepared = cache[key]
        return prepared


def _prepare(params: Params, fold: Fold, featurizers: Sequence[ColumnFeaturizer]) -> _Prepared:
    train, validation = ([part.inputs[one.key] for one in featurizers] for part in (fold.train, fold.validation))
    widths = [one.embedding_width(block.shape[1]) for one, block in zip(featurizers, train, strict=True)]
    design, rows = Design.fit(params, fold.shape, fold.train.inputs, train, widths)
    factors, end = [], -1
    for kernel in reversed(design.kernels(len(train))):
        columns, end = slice(end - len(kernel), end), end - len(kernel)
        factor = torch.linalg.cholesky(torch.tensor(kernel) + _JITTER * torch.eye(len(kernel)))
        whitened = torch.linalg.solve_triangular(factor.T, torch.tensor(rows.dense[:, columns]), upper=True, left=False)
        rows.dense[:, columns] = whitened.numpy()
        factors.append((columns, factor))
    return _Prepared(design, rows, design.rows(fold.validation.inputs, validation), factors)


def _dots(one: Tensor, other: Tensor) -> Tensor:
    return (one * other).sum(0)

"""Symmetric trees as arrays. All nodes of a level ask the same question, so a row's answers spell its leaf's number."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Features, Matrix
from keirin.boosting.link import Link
from keirin.plugins import TableShape
from keirin.plugins.learner import Arrays, Inputs

_CELLS_PER_BLOCK = 2**17  # so that a block's work stays in the processor's cache


class SymmetricTrees(NamedTuple):
    columns: NDArray[np.int64]  # (n_trees, depth)
    thresholds: NDArray[np.float32]  # (n_trees, depth): a value above one sets its level's bit, and a gap never does
    leaves: NDArray[np.float32]  # (n_trees, 2 ** depth, n_margins)

    @classmethod
    def blank(cls, n_trees: int, depth: int, n_margins: int) -> Self:
        thresholds = np.full((n_trees, depth), np.inf, np.float32)
        return cls(np.zeros((n_trees, depth), np.int64), thresholds, np.zeros((n_trees, 2**depth, n_margins), "f"))

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(*(arrays[name] for name in cls._fields))

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def margins(self, matrix: Matrix) -> NDArray[np.float64]:
        n_trees, n_leaves, n_margins = self.leaves.shape
        summed, leaves = np.zeros((len(matrix), n_margins)), self.leaves.reshape(-1, n_margins)
        firsts, n_rows = np.arange(n_trees)[:, None] * n_leaves, max(_CELLS_PER_BLOCK // (n_trees * n_margins), 1)
        for start in range(0, len(matrix), n_rows):
            block = np.ascontiguousarray(matrix[start : start + n_rows].T)
            numbers = np.zeros((n_trees, block.shape[1]), np.uint16)
            for columns, thresholds in zip(self.columns.T[::-1], self.thresholds.T[::-1], strict=True):
                numbers += numbers
                numbers += block.take(columns, axis=0) > thresholds[:, None]
            summed[start : start + n_rows] = leaves.take(firsts + numbers, axis=0).sum(axis=0, dtype=np.float64)
        return summed


def repeated(weights: Arrays, n_times: int) -> Arrays:
    return weights | SymmetricTrees.joined(*[SymmetricTrees.from_arrays(weights)] * n_times)._asdict()


class Forest:
    def __init__(self, arrays: Arrays, shape: TableShape, link: Link) -> None:
        self._features, self._link, self._start = Features.from_arrays(arrays, shape), link, arrays["start"]
        self._trees = SymmetricTrees.from_arrays(arrays)

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        return self._link.outputs(self._start + self._trees.margins(self._features.matrix(inputs)))

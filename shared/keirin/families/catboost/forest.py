"""Symmetric trees as arrays. All nodes of a level ask the same question, so a row's answers spell its leaf's number."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Features, Matrix
from keirin.boosting.link import Link
from keirin.families.catboost import shapley
from keirin.plugins import TableShape
from keirin.plugins.learner import Arrays, Inputs

_CELLS_PER_BLOCK = 2**17  # so that a block's work stays in the processor's cache


class SymmetricTrees(NamedTuple):
    columns: NDArray[np.int64]  # (n_trees, depth)
    thresholds: NDArray[np.float32]  # (n_trees, depth): a value above one sets its level's bit, and a gap never does
    leaves: NDArray[np.float32]  # (n_trees, 2 ** depth, n_margins)
    covers: NDArray[np.float32]  # (n_trees, 2 ** depth): how many of a sample of the training rows each leaf has

    @classmethod
    def blank(cls, n_trees: int, depth: int, n_margins: int) -> Self:
        thresholds = np.full((n_trees, depth), np.inf, np.float32)
        leaves, covers = np.zeros((n_trees, 2**depth, n_margins), "f"), np.zeros((n_trees, 2**depth), "f")
        return cls(np.zeros((n_trees, depth), np.int64), thresholds, leaves, covers)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        arrays = {"covers": np.zeros(arrays["leaves"].shape[:2], "f")} | arrays
        return cls(*(arrays[name] for name in cls._fields))

    @classmethod
    def joined(cls, *parts: Self) -> Self:
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def margins(self, matrix: Matrix) -> NDArray[np.float64]:
        n_trees, n_leaves, n_margins = self.leaves.shape
        summed, leaves = np.zeros((len(matrix), n_margins)), self.leaves.reshape(-1, n_margins)
        firsts, n_rows = np.arange(n_trees)[:, None] * n_leaves, max(_CELLS_PER_BLOCK // (n_trees * n_margins), 1)
        for start in range(0, len(matrix), n_rows):
            numbers = self.leaf_numbers(matrix[start : start + n_rows])
            summed[start : start + n_rows] = leaves.take(firsts + numbers, axis=0).sum(axis=0, dtype=np.float64)
        return summed

    def leaf_numbers(self, matrix: Matrix) -> NDArray[np.uint16]:
        """(n_trees, n_rows)"""
        block, numbers = np.ascontiguousarray(matrix.T), np.zeros((len(self.columns), len(matrix)), np.uint16)
        for columns, thresholds in zip(self.columns.T[::-1], self.thresholds.T[::-1], strict=True):
            numbers += numbers
            numbers += block.take(columns, axis=0) > thresholds[:, None]
        return numbers


def repeated(weights: Arrays, n_times: int) -> Arrays:
    return weights | SymmetricTrees.joined(*[SymmetricTrees.from_arrays(weights)] * n_times)._asdict()


class Forest:
    def __init__(self, arrays: Arrays, shape: TableShape, link: Link) -> None:
        self._features, self._link, self._start = Features.from_arrays(arrays, shape), link, arrays["start"]
        self._trees = SymmetricTrees.from_arrays(arrays)

    def __call__(self, inputs: Inputs) -> NDArray[np.float32]:
        return self._link.outputs(self._start + self._trees.margins(self._features.matrix(inputs)))

    @property
    def has_shapley_values(self) -> bool:
        return self._trees.columns.shape[1] <= shapley.DEEPEST and bool(self._trees.covers.any(axis=1).all())

    def shapley_values(self, inputs: Inputs) -> NDArray[np.float64]:
        matrix, trees = self._features.matrix(inputs), self._trees
        values = np.zeros((matrix.shape[1], len(matrix), len(self._start)))
        for columns, table, numbers in zip(
            trees.columns.tolist(), self._tables, trees.leaf_numbers(matrix), strict=True
        ):
            for column, of_rows in zip(columns, table.take(numbers, axis=1), strict=True):
                values[column] += of_rows
        own = self._features.for_own_columns(values.transpose(1, 0, 2))
        return self._link.shares_of_outputs(own, self._start + trees.margins(matrix))

    @cached_property
    def _tables(self) -> list[NDArray[np.float32]]:
        trees = self._trees
        return list(map(shapley.by_leaf, trees.columns, trees.leaves, trees.covers))

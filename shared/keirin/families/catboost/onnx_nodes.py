"""`SymmetricTrees.margins` as ONNX nodes. ONNX's own operator for trees would repeat each split all along its level."""

import numpy as np
from numpy.typing import NDArray

from keirin.families.catboost.forest import SymmetricTrees
from keirin.learning.onnx_graph import Graph
from keirin.plugins.learner import Arrays

_TREES_PER_BLOCK = 32  # so that memory follows the rows, and not the rows times the trees


class OnnxSymmetricTrees:
    def __init__(self, weights: Arrays) -> None:
        self._trees = SymmetricTrees.from_arrays(weights)

    def thresholds(self, column: int) -> NDArray[np.float64]:
        return np.asarray(self._trees.thresholds[self._trees.columns == column], np.float64)

    def margins(self, graph: Graph, matrix: str) -> str:
        op, trees, by_column = graph.op, self._trees, graph.op("Transpose", matrix)
        n_trees, n_leaves, n_margins = trees.leaves.shape
        bits, firsts = 2 ** np.arange(trees.columns.shape[1], dtype=np.float32), np.arange(n_trees) * n_leaves

        def add_block(turn: str, summed: str) -> str:
            columns, thresholds, offsets = (
                graph.block(values, turn, _TREES_PER_BLOCK)
                for values in (trees.columns, trees.thresholds[:, :, None], firsts[:, None])
            )
            answers = graph.cast(op("Greater", op("Gather", by_column, columns), thresholds), np.float32)
            numbers = graph.cast(op("MatMul", bits, answers), np.int64)  # (n_trees, n_rows)
            leaves = op("Gather", trees.leaves.reshape(-1, n_margins), op("Add", numbers, offsets))
            return op("Add", summed, op("ReduceSum", graph.cast(leaves, np.float64), [0], keepdims=0))

        return graph.loop(-(-n_trees // _TREES_PER_BLOCK), graph.zeros(matrix, n_margins), add_block)

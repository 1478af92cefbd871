"""LightGBM's trees as ONNX's TreeEnsembleRegressor, which has neither sets of categories nor linear leaves.

A set becomes a chain of tests. A linear leaf votes for its slopes, and their sums are then multiplied by the columns.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from math import inf
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from onnx import numpy_helper

from keirin.families.trees.forest import text_of
from keirin.families.trees.text import Leaf, Split, Tree, read_trees
from keirin.learning.onnx_graph import Graph
from keirin.plugins.learner import Arrays


class _Node(NamedTuple):
    mode: str = "LEAF"
    column: int = 0
    value: float = 0.0
    if_true: int = 0
    if_false: int = 0
    is_true_of_gaps: bool = False
    votes: Mapping[int | None, float] = {}  # a slope for a column, and a constant for None


class OnnxTrees:
    def __init__(self, weights: Arrays) -> None:
        self._trees, self._n_margins = read_trees(text_of(weights)), len(weights["start"])
        self._thresholds: dict[int, list[float]] = defaultdict(list)
        for split in (split for tree in self._trees for split in tree.splits):
            self._thresholds[split.column].append(split.threshold)

    def thresholds(self, column: int) -> NDArray[np.float64]:
        return np.array(self._thresholds[column])

    def margins(self, graph: Graph, matrix: str) -> str:
        if not self._trees:
            return graph.zeros(matrix, self._n_margins)
        op, exact = graph.op, graph.cast(matrix, np.float64)
        sloped = sorted({column for tree in self._trees for leaf in tree.leaves for column in leaf.slopes})
        sums = graph.cast(graph.ml_op("TreeEnsembleRegressor", exact, **self._attributes([None, *sloped])), np.float64)
        if not sloped:
            return sums
        columns = op("Gather", exact, sloped, axis=1)
        factors = op("Pad", op("Where", op("IsNaN", columns), 0.0, columns), [0, 1, 0, 0], 1.0)
        by_margin = op("Reshape", sums, [-1, self._n_margins, 1 + len(sloped)])
        return op("ReduceSum", op("Mul", by_margin, op("Unsqueeze", factors, [1])), [2], keepdims=0)

    def _attributes(self, terms: Sequence[int | None]) -> dict[str, Any]:
        """The operator gives (n_rows, n_margins * n_terms)."""
        places = {term: place for place, term in enumerate(terms)}
        rows = [(n, number, node) for n, tree in enumerate(self._trees) for number, node in enumerate(_nodes(tree))]
        votes = [
            (n, number, n % self._n_margins * len(terms) + places[term], weight)
            for n, number, node in rows
            for term, weight in node.votes.items()
        ]
        trees, numbers, nodes = zip(*rows, strict=True)
        modes, columns, values, if_true, if_false, is_true_of_gaps, _ = zip(*nodes, strict=True)
        voting_trees, voting_nodes, targets, weights = zip(*votes, strict=True)
        return {
            "n_targets": self._n_margins * len(terms),
            "nodes_treeids": trees,
            "nodes_nodeids": numbers,
            "nodes_modes": modes,
            "nodes_featureids": columns,
            "nodes_values_as_tensor": numpy_helper.from_array(np.array(values, np.float64)),
            "nodes_truenodeids": if_true,
            "nodes_falsenodeids": if_false,
            "nodes_missing_value_tracks_true": list(map(int, is_true_of_gaps)),
            "target_treeids": voting_trees,
            "target_nodeids": voting_nodes,
            "target_ids": targets,
            "target_weights_as_tensor": numpy_helper.from_array(np.array(weights, np.float64)),
        }


def _nodes(tree: Tree) -> list[_Node]:
    """By their numbers. The splits keep theirs, the leaves follow, and then the later links of each chain."""
    n_splits = len(tree.splits)
    spare, nodes = count(n_splits + len(tree.leaves)), dict[int, _Node]()
    for number, split in enumerate(tree.splits):
        left, right = (child if child >= 0 else n_splits + ~child for child in (split.left, split.right))
        nodes |= _chain(number, _tests(split, left), right, spare)
    for number, leaf in enumerate(tree.leaves, start=n_splits):
        nodes |= _leaf(number, leaf, spare)
    return [nodes[number] for number in range(len(nodes))]


def _tests(split: Split, left: int) -> list[_Node]:
    if split.categories is None:
        return [_Node("BRANCH_LEQ", split.column, split.threshold, left, is_true_of_gaps=split.gaps_go_left)]
    return [_Node("BRANCH_EQ", split.column, code, left) for code in split.categories or [-1]]


def _leaf(number: int, leaf: Leaf, spare: Iterator[int]) -> dict[int, _Node]:
    line = _Node(votes={None: leaf.intercept} | leaf.slopes)
    if not leaf.slopes:
        return {number: line}
    with_gap, without = next(spare), next(spare)
    tests = [_Node("BRANCH_GT", column, inf, with_gap, is_true_of_gaps=True) for column in leaf.slopes]
    return _chain(number, tests, without, spare) | {with_gap: _Node(votes={None: leaf.value}), without: line}


def _chain(first: int, tests: Sequence[_Node], otherwise: int, spare: Iterator[int]) -> dict[int, _Node]:
    """Each test that fails leads to the next. ONNX Runtime lets nodes share a child only on their true side."""
    numbers = [first, *(next(spare) for _ in tests[1:]), otherwise]
    return {numbers[place]: test._replace(if_false=numbers[place + 1]) for place, test in enumerate(tests)}

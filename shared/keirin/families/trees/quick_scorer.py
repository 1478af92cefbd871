"""Sums small trees over many rows without walking them, after QuickScorer (Lucchese et al., 2015).

A tree's leaves are the bits of a word, from left to right. A split that sends a row right rules out the leaves to its
left, and the row ends in the first leaf that no split rules out. For each column, a table holds every tree's word for
each span between two thresholds. So a row costs one lookup for each column, and no branch that could be mispredicted.
"""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from keirin.boosting.features import Matrix
from keirin.families.trees.text import Split, Tree

_MOST_LEAVES = 64
_MOST_BYTES_PER_TREE = 256  # that a row looks up. Beyond, walking the tree is as quick
_MOST_TABLE_BYTES = 64 << 20
_WORDS_AT_ONCE = 100_000  # which stay in a core's cache
_ZERO = np.float32(1e-35)  # LightGBM takes what is no larger for 0


class _Test(NamedTuple):
    tree: int
    split: Split
    left_leaves: int  # as bits


class _Column(NamedTuple):
    place: int
    cuts: NDArray[np.float64]  # rising. The last is infinite, so that only a gap sorts behind it
    words: NDArray[Any]  # (n_cuts + 1, n_trees)


class QuickScorer:
    """It gives LightGBM's very bits, since it adds the same leaves in the same order."""

    def __init__(self, columns: list[_Column], leaves: NDArray[np.float64], n_margins: int) -> None:
        self._columns, self._leaves, self._n_margins = columns, leaves, n_margins
        self._before_first_leaves = np.arange(len(leaves))[:, None] * leaves.shape[1] - 1

    @classmethod
    def of(cls, trees: Sequence[Tree], n_margins: int) -> Self | None:
        """None for trees that it does not suit. Their leaves must not be linear."""
        if not trees or (n_leaves := max(len(tree.leaves) for tree in trees)) > _MOST_LEAVES:
            return None
        leaves, tests = np.zeros((len(trees), n_leaves)), dict[int, list[_Test]]()
        for number, tree in enumerate(trees):
            order: list[int] = []
            for split, left_leaves in _walk(tree, 0 if tree.splits else ~0, order):
                tests.setdefault(split.column, []).append(_Test(number, split, left_leaves))
            leaves[number, : len(order)] = [tree.leaves[leaf].value for leaf in order]
        word, cuts = np.min_scalar_type(2**n_leaves - 1), {place: _cuts(found) for place, found in tests.items()}
        n_bytes = sum(map(len, cuts.values())) * len(trees) * word.itemsize
        if not 0 < len(cuts) * word.itemsize <= _MOST_BYTES_PER_TREE or n_bytes > _MOST_TABLE_BYTES:
            return None
        columns = [_Column(place, cuts[place], _words(tests[place], cuts[place], len(trees), word)) for place in cuts]
        return cls(columns, leaves, n_margins)

    def margins(self, matrix: Matrix) -> NDArray[np.float64]:
        """(n_rows, n_margins), for two rows or more: of one row, NumPy would add the leaves in another order."""
        values = (matrix[:, column.place] for column in self._columns)
        spans = [
            c.cuts.searchsorted(np.where(abs(v) <= _ZERO, 0, v)) for c, v in zip(self._columns, values, strict=True)
        ]
        n_parts = max(min(len(matrix) * len(self._leaves) // _WORDS_AT_ONCE, len(matrix) // 64), 1)
        return np.concatenate([self._summed(part) for part in np.array_split(np.array(spans), n_parts, axis=1)])

    def _summed(self, spans: NDArray[np.intp]) -> NDArray[np.float64]:
        """`spans` are (n_columns, n_rows)."""
        words = self._columns[0].words.take(spans[0], axis=0)
        for column, of_column in zip(self._columns[1:], spans[1:], strict=True):
            words &= column.words.take(of_column, axis=0)
        ranks = np.bitwise_count(words ^ (words - 1))  # of the lowest bit that is set, from 1
        found = self._leaves.take(np.ascontiguousarray(ranks.T) + self._before_first_leaves)  # (n_trees, n_rows)
        return np.asarray(found.reshape(-1, self._n_margins, spans.shape[1]).sum(axis=0).T)


def _walk(tree: Tree, node: int, order: list[int]) -> Iterator[tuple[Split, int]]:
    """Each split with its left leaves, as bits. The leaves' numbers are added to `order`, from left to right."""
    if node < 0:
        order.append(~node)
        return
    split, first = tree.splits[node], len(order)
    yield from _walk(tree, split.left, order)
    yield split, (1 << len(order)) - (1 << first)
    yield from _walk(tree, split.right, order)


def _cuts(tests: Sequence[_Test]) -> NDArray[np.float64]:
    """Of a column of codes, each code up to the highest that goes left has a span of its own."""
    if codes := [code for test in tests for code in test.split.categories or ()]:
        return np.append(np.arange(max(codes) + 1), math.inf)
    return np.unique([*(test.split.threshold for test in tests), math.inf])


def _words(tests: Sequence[_Test], cuts: NDArray[np.float64], n_trees: int, word: np.dtype[Any]) -> NDArray[Any]:
    ruled_out = np.zeros((n_trees, len(cuts) + 1), word)
    for tree, split, left_leaves in tests:
        goes_right = np.ones(len(cuts) + 1, bool)
        goes_left = slice(cuts.searchsorted(split.threshold, "right")) if split.categories is None else split.categories
        goes_right[goes_left], goes_right[-1] = False, not split.gaps_go_left
        ruled_out[tree, goes_right] |= left_leaves
    return np.ascontiguousarray(~ruled_out.T)

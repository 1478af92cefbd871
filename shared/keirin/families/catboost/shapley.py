"""TreeSHAP for a symmetric tree. A row's Shapley values follow from its leaf alone, so they are tabled once."""

from functools import cache
from math import factorial

import numpy as np
from numpy.typing import NDArray

DEEPEST = 8  # the work grows as 4 to the power of the depth


def by_leaf(
    columns: NDArray[np.int64], leaves: NDArray[np.float32], covers: NDArray[np.float32]
) -> NDArray[np.float32]:
    """(depth, n_leaves, n_margins). A column that several levels split has its value at the first of them."""
    depth, firsts = len(columns), tuple(map(columns.tolist().index, columns.tolist()))
    # From the deepest level, which is the lowest bit, each gets a third answer: not known, and so averaged over.
    means, weights = leaves.reshape(len(leaves), 1, -1), covers + np.float32(1e-20)
    for _ in range(depth):
        pairs, weights = means.reshape(-1, 2, *means.shape[1:]), weights.reshape(-1, 2)
        shares, weights = weights / weights.sum(axis=1, keepdims=True), weights.sum(axis=1)
        unknown = (pairs * shares[:, :, None, None]).sum(axis=1, keepdims=True)
        means = np.concatenate([pairs, unknown], axis=1).reshape(len(pairs), -1, leaves.shape[1])
    subsets, factors = _factors(firsts)
    return np.tensordot(factors, means[0].take(_answers(depth)[subsets], axis=0), axes=1)


@cache
def _answers(depth: int) -> NDArray[np.int64]:
    """By the set of levels that are known and by the leaf: the answers, as a number in base 3."""
    bits = np.arange(2**depth)[:, None] >> np.arange(depth) & 1
    return np.where(bits[:, None], bits[None], 2) @ 3 ** np.arange(depth)


@cache
def _factors(firsts: tuple[int, ...]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The sets of levels that sets of columns make known, and each one's factor in each level's Shapley value."""
    bits = np.arange(2 ** len(firsts))[:, None] >> np.arange(len(firsts)) & 1
    subsets = np.flatnonzero((bits == bits[:, firsts]).all(axis=1))
    is_first = np.arange(len(firsts)) == firsts
    n, sizes = int(is_first.sum()), bits[subsets] @ is_first
    on_joining = np.array([factorial(size) * factorial(n - size - 1) / factorial(n) for size in range(n)] + [0])
    return subsets, (np.where(bits[subsets].T, on_joining[sizes - 1], -on_joining[sizes]) * is_first[:, None]).astype(
        "f"
    )

"""Means of some values by category: of the label, which is target encoding (Micci-Barreca, 2001), or of a column."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_N_INNER_FOLDS = 5
_MOST_KEYS = 20_000  # the commonest, so that a table's size does not follow the rows
_PRIOR_ROWS = (1.0, 100.0)


class Means(NamedTuple):
    """Each is a distance from the mean of all rows, shrunk by how few rows it rests on. An unknown key gets 0."""

    keys: NDArray[np.int64]  # rising
    values: NDArray[np.float32]  # (n_keys, width)

    def of(self, keys: NDArray[np.int64]) -> NDArray[np.float32]:
        places = np.searchsorted(self.keys, keys).clip(max=len(self.keys) - 1)
        return np.where((self.keys[places] == keys)[:, None], self.values[places], np.float32(0))


def keys_of(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.int64]:
    """One number for each pair of values, made of their bits. A gap is a value like any other."""
    high, low = ((column + np.float32(0)).view(np.uint32).astype(np.int64) for column in (first, second))  # -0 is 0
    return high << 32 | low


def fit_means(
    keys: NDArray[np.int64], values: NDArray[np.float32], weights: NDArray[np.float64], *, out_of_fold: bool
) -> tuple[Means, NDArray[np.float32]]:
    """The means of `values` (n_rows, width), and what these rows themselves get.

    Out of fold, that rests on other rows alone. A model would otherwise trust a mean that holds the row's own label.
    """
    distinct, groups, n_rows = np.unique(keys, return_inverse=True, return_counts=True)
    kept = np.sort(np.argsort(-n_rows, kind="stable")[:_MOST_KEYS])
    places = np.full(len(distinct), len(kept))  # one more place gathers the rest
    places[kept] = np.arange(len(kept))
    n_folds = _N_INNER_FOLDS if out_of_fold else 1
    cells = places[groups] * n_folds + np.random.default_rng(0).integers(n_folds, size=len(keys))

    def summed(terms: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.bincount(cells, terms, (len(kept) + 1) * n_folds).reshape(-1, n_folds).astype(np.float64)

    total = weights.sum() or 1.0
    centred = values.T - (values.T * weights).sum(axis=1, keepdims=True) / total
    counts, sums = summed(weights)[..., None], np.stack([summed(column * weights) for column in centred], axis=2)
    sums[-1] = 0
    all_counts, all_sums = counts.sum(axis=1, keepdims=True), sums.sum(axis=1, keepdims=True)
    prior = _prior_rows(all_counts[:-1, 0], all_sums[:-1, 0], variance=float((centred**2 * weights).sum() / total))
    means = (all_sums / (all_counts + prior)).astype(np.float32)
    own = ((all_sums - sums) / (all_counts - counts + prior)).astype(np.float32) if out_of_fold else means
    return Means(distinct[kept], means[:-1, 0]), own.reshape(-1, values.shape[1])[cells]


def _prior_rows(counts: NDArray[np.float64], sums: NDArray[np.float64], *, variance: float) -> float:
    """How many rows the mean of all counts as: the variance within the keys over that between them."""
    by_chance = np.count_nonzero(counts) * variance
    excess = (sums**2 / np.where(counts, counts, 1)).sum() - by_chance
    between = excess / max(counts.sum() - np.count_nonzero(counts), 1)
    return float(np.clip((variance - between) / between, *_PRIOR_ROWS)) if between > 0 else _PRIOR_ROWS[1]

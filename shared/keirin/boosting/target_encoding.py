"""Target encoding (Micci-Barreca, 2001): a category, or a pair of them, becomes the mean label of its rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from keirin.plugins import Target

_MOST_LABEL_COLUMNS = 8
_N_INNER_FOLDS = 5
_MOST_KEYS = 20_000  # the commonest, so that a model's size does not follow the rows
_PRIOR_ROWS = (1.0, 100.0)


class LabelMeans(NamedTuple):
    """Each is a distance from the mean of all rows, shrunk by how few rows it rests on. An unknown key gets 0."""

    keys: NDArray[np.int64]  # rising
    values: NDArray[np.float32]  # (n_keys, n_label_columns)

    def of(self, keys: NDArray[np.int64]) -> NDArray[np.float32]:
        places = np.minimum(self.keys.searchsorted(keys), len(self.keys) - 1)
        return np.where((self.keys[places] == keys)[:, None], self.values[places], np.float32(0))


def n_label_columns(d_out: int) -> int:
    return 1 if d_out == 2 else min(d_out, _MOST_LABEL_COLUMNS)


def label_columns(labels: NDArray[np.float64], target: Target) -> NDArray[np.float32]:
    """The quantity, or each class's indicator. Many classes get a few random numbers each, which tell them apart."""
    encoded, n_classes = target.encode(labels), target.d_out
    if target.is_regression:
        return encoded
    if target.is_multilabel:  # the commonest labels
        return encoded[:, np.argsort(-encoded.sum(axis=0), kind="stable")[: n_label_columns(n_classes)]]
    if n_classes > _MOST_LABEL_COLUMNS:
        codes: NDArray[np.float32] = np.random.RandomState(0).rand(n_classes, _MOST_LABEL_COLUMNS).astype(np.float32)
        return codes.take(encoded, axis=0)
    return np.eye(n_classes, dtype=np.float32)[encoded, -n_label_columns(n_classes) :]


def keys_of(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.int64]:
    """One number for each pair of values, made of their bits. A gap is a value like any other."""
    high, low = ((column + np.float32(0)).view(np.uint32).astype(np.int64) for column in (first, second))  # -0 is 0
    return high << 32 | low


class OutOfFold:
    """Encodes training rows by the labels of other rows alone. A model would trust a mean that held the row's own."""

    def __init__(self, labels: NDArray[np.float32], weights: NDArray[np.float64] | None) -> None:
        self._weights = np.ones(len(labels)) if weights is None else weights
        total = self._weights.sum() or 1.0
        centred = labels.T - (labels.T * self._weights).sum(axis=1, keepdims=True) / total
        self._terms = np.ascontiguousarray(centred * self._weights)
        self._variance = float((centred * self._terms).sum() / total)
        self._folds = np.random.RandomState(0).randint(_N_INNER_FOLDS, size=len(labels))

    def fit(self, keys: NDArray[np.int64]) -> tuple[LabelMeans, NDArray[np.float32]]:
        """The means for later rows, and what these rows get."""
        distinct, groups, n_rows = np.unique(keys, return_inverse=True, return_counts=True)
        kept = np.sort(np.argsort(-n_rows, kind="stable")[:_MOST_KEYS])
        places = np.full(len(distinct), len(kept))  # one more place gathers the rest
        places[kept] = np.arange(len(kept))
        cells, n_cells = places[groups] * _N_INNER_FOLDS + self._folds, (len(kept) + 1) * _N_INNER_FOLDS
        by_cell = np.stack([np.bincount(cells, terms, n_cells) for terms in (self._weights, *self._terms)], axis=1)
        counts, sums = np.split(by_cell.reshape(len(kept) + 1, _N_INNER_FOLDS, -1), [1], axis=2)
        sums[-1] = 0
        all_counts, all_sums = counts.sum(axis=1, keepdims=True), sums.sum(axis=1, keepdims=True)
        prior = self._prior_rows(all_counts[:-1], all_sums[:-1])
        means = (all_sums / (all_counts + prior)).astype(np.float32)
        of_others = ((all_sums - sums) / (all_counts - counts + prior)).astype(np.float32)
        return LabelMeans(distinct[kept], means[:-1, 0]), of_others.reshape(n_cells, -1)[cells]

    def _prior_rows(self, counts: NDArray[np.float64], sums: NDArray[np.float64]) -> float:
        """How many rows the mean of all counts as: the label's variance within the keys over that between them."""
        n_keys = np.count_nonzero(counts)
        beyond_chance = (sums**2 / np.where(counts, counts, 1)).sum() - n_keys * self._variance
        between = beyond_chance / max(counts.sum() - n_keys, 1)
        return float(np.clip(self._variance / between - 1, *_PRIOR_ROWS)) if between > 0 else _PRIOR_ROWS[1]

"""Splits labelled rows into train, validation and test parts: seeded, and stratified by label."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int64]

_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.2  # of what the test part leaves
_FOLDS = 5
_MOST_ROWS_FOR_FOLDS = 20_000
_ROWS_PER_STRATUM = 25  # of a quantity: the fewest that both shares divide evenly


@dataclass(frozen=True)
class Split:
    folds: tuple[tuple[Rows, Rows], ...]  # the training and validation rows of each
    test: Rows


def split(
    labels: NDArray[np.float64], *, is_quantity: bool, hold_out_test: bool, seed: int, n_folds: int | None = None
) -> Split:
    """Rows whose label is NaN go to no part. Every class gets a training row first, then a validation row."""
    labelled = np.flatnonzero(~np.isnan(labels))
    # RandomState's stream is frozen, so a seed gives the same split under every release of numpy.
    shuffled = labelled[np.random.RandomState(seed).permutation(len(labelled))]
    by_label = np.argsort(labels[shuffled], kind="stable")
    strata = np.empty(len(shuffled), np.int64)
    if is_quantity:
        n_strata = max(1, len(shuffled) // _ROWS_PER_STRATUM)
        strata[by_label] = np.minimum(np.arange(len(shuffled)) // _ROWS_PER_STRATUM, n_strata - 1)
    else:
        strata[:] = labels[shuffled]

    sizes = np.bincount(strata)
    n_test = np.minimum(np.rint(sizes * _TEST_SHARE), np.maximum(sizes - 2, 0)) * hold_out_test
    n_validation = np.maximum(np.rint((sizes - n_test) * _VALIDATION_SHARE), sizes > 1)

    order = np.argsort(strata, kind="stable")
    rows, stratum = shuffled[order], strata[order]
    place = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[stratum]
    in_test = place < n_test[stratum]
    n_folds = n_folds or (_FOLDS if np.sum(~in_test) < _MOST_ROWS_FOR_FOLDS else 1)
    if n_folds == 1:
        validated = [~in_test & (place < (n_test + n_validation)[stratum])]
    else:
        dealt = ~in_test & (sizes > 1)[stratum]
        turn = np.cumsum(dealt) % n_folds
        validated = [dealt & (turn == fold) for fold in range(n_folds) if (dealt & (turn == fold)).any()]
    folds = tuple((np.sort(rows[~in_test & ~chosen]), np.sort(rows[chosen])) for chosen in validated)
    return Split(folds, np.sort(rows[in_test]))

"""Splits labelled rows into train, validation and test parts: stratified at random, by group or by time."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from keirin.data.options import DatasetOptions

Rows = NDArray[np.int64]

_TEST_SHARE = 0.2
_VALIDATION_SHARE = 0.2  # of what the test part leaves
_FOLDS = 5
_ROWS_PER_STRATUM = 25  # of a quantity: the fewest that both shares divide evenly
_MOST_DRAWS = 32  # of groups


@dataclass(frozen=True)
class Split:
    folds: tuple[tuple[Rows, Rows], ...]  # the training and validation rows of each
    test: Rows

    def is_whole(self, needs_test: bool) -> bool:
        """Whether every part got a row."""
        parts = [rows for fold in self.folds for rows in fold]
        return bool(parts) and all(map(len, parts)) and (len(self.test) > 0 or not needs_test)


def split(labels: NDArray[np.float64], options: DatasetOptions, *, is_regression: bool, hold_out_test: bool) -> Split:
    """Rows whose label is NaN go to no part. Every class gets a training row first, then a validation row."""
    labelled = np.flatnonzero(~np.isnan(labels))
    # RandomState's stream is frozen, so a seed gives the same split under every release of numpy.
    shuffled = labelled[np.random.RandomState(options.seed).permutation(len(labelled))]
    by_label = np.argsort(labels[shuffled], kind="stable")
    strata = np.empty(len(shuffled), np.int64)
    if is_regression:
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
    n_folds = _n_folds(int(np.sum(~in_test)), options)
    if n_folds == 1:
        validated = [~in_test & (place < (n_test + n_validation)[stratum])]
    else:
        dealt = ~in_test & (sizes > 1)[stratum]
        turn = np.cumsum(dealt) % n_folds
        validated = [dealt & (turn == fold) for fold in range(n_folds) if (dealt & (turn == fold)).any()]
    folds = tuple((np.sort(rows[~in_test & ~chosen]), np.sort(rows[chosen])) for chosen in validated)
    return Split(folds, np.sort(rows[in_test]))


def split_by_group(
    labels: NDArray[np.float64],
    groups: NDArray[np.float64],
    options: DatasetOptions,
    *,
    is_regression: bool,
    hold_out_test: bool,
) -> Split:
    """Deals whole groups as `split` deals rows. Of several draws, it keeps the one that shares the rows out best."""
    labelled = np.flatnonzero(~np.isnan(labels))
    _, members, sizes = np.unique(groups[labelled], return_inverse=True, return_counts=True)
    strata = _group_labels(labels[labelled], members, sizes, is_regression=is_regression)
    n_folds = _n_folds(round(len(labelled) * (1 - _TEST_SHARE * hold_out_test)), options)

    def misfit(dealt: Split) -> float:
        n_test = sizes[dealt.test].sum()
        share = _VALIDATION_SHARE if n_folds == 1 else 1 / max(1, len(dealt.folds))
        misses = [abs(sizes[validation].sum() - share * (len(labelled) - n_test)) for _, validation in dealt.folds]
        return float(abs(n_test - _TEST_SHARE * hold_out_test * len(labelled)) + max(misses, default=0))

    def rows_of(chosen: Rows) -> Rows:
        return labelled[np.isin(members, chosen, kind="table")]

    n_draws = min(_MOST_DRAWS, 1 + 100_000 // len(sizes))
    seeds = np.random.RandomState(options.seed).randint(2**31, size=n_draws).tolist()
    draws = [replace(options, seed=seed, folds=n_folds) for seed in seeds]
    for dealt_by in (strata, np.zeros(len(sizes))):  # a few groups of each class may leave none to hold back
        splits = (split(dealt_by, draw, is_regression=is_regression, hold_out_test=hold_out_test) for draw in draws)
        best = min(splits, key=misfit)
        if best.is_whole(hold_out_test):
            break
    return Split(tuple((rows_of(train), rows_of(validation)) for train, validation in best.folds), rows_of(best.test))


def split_by_time(labels: NDArray[np.float64], times: NDArray[np.float64], *, hold_out_test: bool) -> Split:
    """The latest rows test, and those before them validate. Rows of the same time stay together."""
    labelled = np.flatnonzero(~np.isnan(labels))
    _, ticks, sizes = np.unique(times[labelled], return_inverse=True, return_counts=True)
    n_before = np.concatenate([[0], np.cumsum(sizes)])

    def cut(stop: int, share: float, earliest: int) -> int:
        """The tick from which about that share of the rows before `stop` lie."""
        misses = np.abs(n_before[earliest:stop] - (1 - share) * n_before[stop])
        return earliest + int(misses.argmin()) if len(misses) else stop

    test_from = cut(len(sizes), _TEST_SHARE, earliest=2) if hold_out_test else len(sizes)
    validation_from = cut(test_from, _VALIDATION_SHARE, earliest=1)
    validation = labelled[(ticks >= validation_from) & (ticks < test_from)]
    return Split(((labelled[ticks < validation_from], validation),), labelled[ticks >= test_from])


def _n_folds(n_rows: int, options: DatasetOptions) -> int:
    return options.folds or (_FOLDS if n_rows < options.folds_below else 1)


def _group_labels(
    labels: NDArray[np.float64], members: Rows, sizes: Rows, *, is_regression: bool
) -> NDArray[np.float64]:
    """What each group is stratified by: its mean, or its rarest class, so that rare classes reach training."""
    if is_regression:
        return np.asarray(np.bincount(members, labels) / sizes)
    classes = labels.astype(np.int64)
    rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, members, rarity[classes])
    return rarest.astype(np.float64)

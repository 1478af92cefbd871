"""Drawing the parts that the user did not give.

Files come in batches, one for each time that some were added. A batch is dealt knowing only those before it, so
adding files moves no earlier one. Identical files are dealt as one.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from keirin.data.files.listing.catalogue import Indices, Mask
from keirin.data.files.listing.layout import TEST, VALIDATION
from keirin.data.options import DatasetOptions
from keirin.data.splits import Split
from keirin.errors import InputError

FOLDS, FOLDS_BELOW = 5, 400

_SHARE = 0.2
_ENOUGH_VALIDATION, _MOST_VALIDATION = 1000, 5000

# From each class's number of files so far, how many of them belong in the part.
_Quota = Callable[[Indices], NDArray[np.float64]]


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The files that are used, in an order that is random but for the seed."""

    labels: NDArray[np.int32]
    parts: NDArray[np.int32]  # as given
    is_pinned: Mask  # its source, and no mere folder, names its part
    batches: NDArray[np.int32]
    twins: NDArray[np.int32]  # equal for identical files


def split(rows: Rows, options: DatasetOptions) -> Split:
    everything = np.ones(len(rows.labels), bool)
    in_test = ~everything if options.no_test else _fill(rows, everything, TEST, _test_quota, n_groups_left=2)
    rest = ~in_test
    is_given = bool((rows.parts == VALIDATION).any())
    if is_given and (options.folds or 1) > 1:
        raise InputError.at("folds", "The validation part is given, so there are no folds. Leave out --folds.")
    n_folds = options.folds or (FOLDS if rest.sum() < FOLDS_BELOW and not is_given else 1)
    if n_folds == 1:
        validated = [_fill(rows, rest, VALIDATION, _validation_quota, n_groups_left=1)]
    else:
        fold_of = _deal(rows, rest, n_folds)
        validated = [chosen for fold in range(n_folds) if (chosen := fold_of == fold).any()]
    folds = tuple((np.flatnonzero(rest & ~chosen), np.flatnonzero(chosen)) for chosen in validated)
    return Split(folds, np.flatnonzero(in_test))


def _test_quota(sizes: Indices) -> NDArray[np.float64]:
    return np.asarray(np.minimum(np.rint(sizes * _SHARE), np.maximum(sizes - 2, 0)))


def _validation_quota(sizes: Indices) -> NDArray[np.float64]:
    total = int(sizes.sum())
    share = _SHARE if total * _SHARE / 2 < _ENOUGH_VALIDATION else min(_SHARE / 2, _MOST_VALIDATION / total)
    return np.asarray(np.maximum(np.rint(sizes * share), sizes > 1))


def _fill(rows: Rows, among: Mask, part: int, quota: _Quota, *, n_groups_left: int) -> Mask:
    """Files that were sent for training are drawn from only if the part cannot do without."""
    given = rows.parts == part
    free = among & (rows.parts < VALIDATION)
    chosen = _draw(rows, among, given, free & ~rows.is_pinned, quota, n_groups_left)
    if (free & rows.is_pinned).any() and not given.any() and len(np.unique(rows.labels[chosen])) < 2:
        chosen |= _draw(rows, among, given, free & rows.is_pinned, quota, n_groups_left)
    return chosen


def _draw(rows: Rows, among: Mask, given: Mask, free: Mask, quota: _Quota, n_groups_left: int) -> Mask:
    chosen = given.copy()
    is_seen, is_outside = np.zeros((2, len(rows.twins)), bool)  # by `twins`
    n_classes = int(rows.labels.max(initial=0)) + 1
    n_files, n_chosen, n_groups = np.zeros((3, n_classes), np.int64)
    has_given = np.zeros(n_classes, bool)
    for batch in runs(np.flatnonzero(among), rows.batches):
        if not given[batch].any():
            new = batch[free[batch]]
            followers = new[is_seen[rows.twins[new]]]
            chosen[followers] = ~is_outside[rows.twins[followers]]
            new = new[~has_given[rows.labels[new]]]
            n_files += np.bincount(rows.labels[new], minlength=n_classes)
            n_chosen += np.bincount(rows.labels[new[chosen[new]]], minlength=n_classes)
            n_wanted = quota(n_files) - n_chosen
            new = new[~is_seen[rows.twins[new]]]
            _, firsts, group_of, sizes = np.unique(rows.twins[new], True, True, True)
            is_taken = np.zeros(len(firsts), bool)
            for groups in runs(np.argsort(firsts), rows.labels[new[firsts]]):
                label = rows.labels[new[firsts[groups[0]]]]
                n_groups[label] += len(groups)
                taken = _first_fit(sizes[groups], int(n_wanted[label]))
                if not len(taken) and not n_chosen[label] and n_wanted[label] and n_groups[label] > n_groups_left:
                    taken = sizes[groups].argmin(axis=0, keepdims=True)
                is_taken[groups[taken]] = True
            chosen[new] = is_taken[group_of]
            n_chosen += np.bincount(rows.labels[new[chosen[new]]], minlength=n_classes)
        has_given[rows.labels[batch[given[batch]]]] = True
        is_seen[rows.twins[batch]] = True
        is_outside[rows.twins[batch[~chosen[batch]]]] = True
    return chosen


def _first_fit(sizes: Indices, room: int) -> Indices:
    taken = []
    for group, size in enumerate(sizes):
        if room <= 0:
            break
        if size <= room:
            taken.append(group)
            room -= size
    return np.array(taken, np.int64)


def _deal(rows: Rows, among: Mask, n_folds: int) -> NDArray[np.int32]:
    """The fold that validates each file, or -1. A class of one file is always trained on."""
    free = among & ~rows.is_pinned
    files = np.flatnonzero(free if len(np.unique(rows.labels[free])) > 1 else among)
    firsts = np.sort(files[np.unique(rows.twins[files], return_index=True)[1]])
    n_groups = np.bincount(rows.labels[firsts])
    fold_of_group = np.full(len(rows.twins), -1, np.int32)
    turns: dict[int, int] = {}
    n_dealt = 0
    for batch in runs(files, rows.batches):
        batch = batch[fold_of_group[rows.twins[batch]] < 0]
        for new in runs(np.sort(batch[np.unique(rows.twins[batch], return_index=True)[1]]), rows.labels):
            label = int(rows.labels[new[0]])
            turn = turns.get(label, n_dealt)
            fold_of_group[rows.twins[new]] = (turn + np.arange(len(new))) % n_folds
            turns[label], n_dealt = turn + len(new), n_dealt + len(new)
    fold_of_group[rows.twins[firsts[n_groups[rows.labels[firsts]] == 1]]] = -1
    fold_of = np.full(len(rows.twins), -1, np.int32)
    fold_of[files] = fold_of_group[rows.twins[files]]
    return fold_of


def runs(items: Indices, keys: NDArray[np.int32]) -> Iterator[Indices]:
    """The items of each key in turn, still in their order."""
    items = items[np.argsort(keys[items], kind="stable")]
    return iter(np.split(items, np.flatnonzero(np.diff(keys[items])) + 1) if len(items) else ())

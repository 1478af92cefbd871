"""Finds rows that are copies of one another, as oversampling or a careless join leaves them.

Where few values are possible, rows also repeat by chance. Then pairs that differ in a single cell are common too, and
their number tells how many pairs would be equal without any copying.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.cells.media import Media
from keirin.data.cells.ngrams import Texts, mixed
from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells, label_values
from keirin.data.profile import CONTENT_KINDS, Profile

Hashes = NDArray[np.uint64]

_FEWEST = 10
_SMALLEST_SHARE = 0.05  # of the rows, below which copies hardly move a score
_TIMES_CHANCE = 10


def originals(table: Table, profile: Profile) -> NDArray[np.int64]:
    """For each row, the first that has the same features and label."""
    return _first_of(reduce(np.add, _hashes([table], profile)))


def count_copies(table: Table, profile: Profile) -> int:
    """How many labelled rows repeat an earlier one. 0 if they are few, or repeat by chance."""
    is_labelled = ~np.isnan(label_values(table, profile))
    return _count([table], profile, among=is_labelled, fewest=_SMALLEST_SHARE * is_labelled.sum())


def copies_warning(n_copies: int, profile: Profile) -> str:
    return (
        f"{n_copies:,} of {profile.rows:,} rows are copies of other rows. A row and its copies stay in one part of "
        "the split, so that no model is scored on rows that it has learnt. If they were added on purpose, leave them "
        "out, and use --weight or --threshold instead."
    )


def tested_copies_warnings(table: Table, test: Table, profile: Profile) -> list[str]:
    is_tested = np.arange(len(table) + len(test)) >= len(table)
    if not _count([table, test], profile, among=is_tested, fewest=_SMALLEST_SHARE * len(test)):
        return []
    n_learnt = int(np.sum(_first_of(reduce(np.add, _hashes([table, test], profile)))[is_tested] < len(table)))
    message = (
        f"{test.source}: {n_learnt:,} of its {len(test):,} rows are copies of training rows, so the test score will "
        "be too good. Take them out of one of the two files."
    )
    return [message] if n_learnt >= max(_SMALLEST_SHARE * len(test), _FEWEST) else []


def _count(tables: Sequence[Table], profile: Profile, *, among: NDArray[np.bool_], fewest: float) -> int:
    whole, n_copies = np.zeros(len(among), np.uint64), 0
    for n_columns, column in enumerate(_hashes(tables, profile), start=1):
        whole += column
        if n_columns.bit_count() == 1 or n_columns > len(profile.features):  # most tables are cleared by a few columns
            n_copies = int(np.sum((_first_of(whole) != np.arange(len(whole)))[among]))
            if n_copies < max(fewest, _FEWEST):
                return 0
    # The commonest row is left out, since it is often the one in which nothing was measured.
    values, counts = np.unique(whole, return_counts=True)
    rest = whole != values[counts.argmax()]
    if n_copies - counts.max() < fewest / 2 or not rest.any():
        return 0
    n_equal, by_chance, n_near = _n_pairs(whole[rest]), 0.0, [0.0]
    for kind, column in zip(("label", *(c.kind for c in profile.features)), _hashes(tables, profile), strict=True):
        agreeing = _n_pairs(column[rest]) / _n_pairs(np.zeros(rest.sum(), np.uint64))
        if kind not in CONTENT_KINDS and agreeing < 1:  # free text and files do not repeat by chance
            n_near.append(_n_pairs((whole - column)[rest]) - n_equal)
            by_chance = max(by_chance, n_near[-1] * agreeing / (1 - agreeing))
    is_crowded = sum(n_near) - max(n_near) > n_equal  # rows lie close together in many directions
    is_lone_column = len(profile.features) == 1 and not profile.contents
    return n_copies if n_equal > _TIMES_CHANCE * by_chance and not (is_crowded or is_lone_column) else 0


def _first_of(hashes: Hashes) -> NDArray[np.int64]:
    _, firsts, groups = np.unique(hashes, return_index=True, return_inverse=True)
    return firsts[groups]


def _n_pairs(hashes: Hashes) -> float:
    counts = np.unique(hashes, return_counts=True)[1].astype(np.float64)
    return float(counts @ (counts - 1) / 2)


def _hashes(tables: Sequence[Table], profile: Profile) -> Iterator[Hashes]:
    """Of the label and then of each feature, in all tables' rows. Their sum is a row's hash."""
    labels = np.concatenate([_bits(label_values(table, profile)) for table in tables])
    cells = [feature_cells(table, profile, is_lazy=True) for table in tables]
    if len(profile.contents) == len(profile.features):  # rows without any text or file are no copies of each other
        is_blank = np.concatenate([sum(column.lengths() for column in one.values()) == 0 for one in cells])
        labels = np.where(is_blank, np.arange(len(labels), dtype=np.uint64) + np.uint64(1), labels)
    yield mixed(labels)
    for place, column in enumerate(profile.features, start=1):
        yield mixed(mixed(np.concatenate([_bits(one[column.name]) for one in cells])) + np.uint64(place))


def _bits(cells: Any) -> Hashes:
    if isinstance(cells, np.ndarray):
        same_gaps = cells if cells.dtype.kind == "M" else np.where(np.isnan(cells), np.nan, cells + 0.0)
        return same_gaps.view(np.uint64)
    if isinstance(cells, Media):
        return np.array([hash(file.as_py()) for file in cells.files], np.int64).view(np.uint64)
    coded: pa.DictionaryArray = cells.cells.dictionary_encode() if isinstance(cells, Texts) else cells
    of_values = np.array([*map(hash, coded.dictionary.to_pylist()), 0], np.int64).view(np.uint64)
    return np.asarray(of_values[coded.indices.fill_null(-1).to_numpy()])

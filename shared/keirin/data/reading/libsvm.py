"""Reading libsvm files: the sparse form, and the form that gives an id and a value for each of a set of fields."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.numbers import parse_numbers
from keirin.data.cells.stored import Cells
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.libsvm_lines import Lines, split_lines
from keirin.data.reading.scratch import collect, refuse_if_too_wide
from keirin.data.reading.text import Text
from keirin.errors import InputError

LABEL = "label"
_FEATURE = "feature_"
_BLOCK_CELLS = 8_000_000


def read_libsvm(text: Text, source: str, like: Profile | None) -> Table:
    """A row's number is its line's. The label comes last, and is left out if no row has one."""
    trained = _as_libsvm(like) if like else None
    lines = _gathered(text, source, is_training=trained is None)
    is_labelled = bool(np.any(_has_label(lines)))
    if not is_labelled and like is None:
        raise InputError(f"{source} is a libsvm file with no labels. Start each row with its label.")
    warnings = list(text.warnings)
    if lines.has_queries:
        warnings.append(f"{source}: the qid entries are left out.")
    if is_labelled or not trained or "fields" in trained.format:  # otherwise a blank line is a row of zeros
        lines = _without_blanks(lines, source, warnings)

    n_fields = trained.format.get("fields") if trained else _count_fields(lines.indices, lines.counts)
    wanted = [column.name for column in trained.columns if column.name != LABEL] if trained else None
    if n_fields:
        cells, kinds = _fields(lines, n_fields, wanted, source)
    else:
        cells, kinds = _sparse(lines, wanted, source, warnings)
        warnings += [] if trained else _nearly_fields(lines, source)
    if not is_labelled:
        cells = cells.select(list(range(len(cells.column_names) - 1)))
    record: dict[str, Any] = {"type": "libsvm", "encoding": text.encoding, "header": True, "decimal": "."}
    record |= {"kinds": kinds} | ({"fields": n_fields} if n_fields else {})
    return Table(source=source, cells=cells, row_numbers=lines.numbers, format=record, warnings=tuple(warnings))


def _as_libsvm(like: Profile) -> Profile | None:
    """The training file's profile if that was libsvm, or a sparse one's columns saved in another format."""
    is_sparse = all(re.fullmatch(rf"{_FEATURE}\d+|{LABEL}", column.name) for column in like.columns)
    return like if is_sparse or like.format.get("type") == "libsvm" else None


def _gathered(text: Text, source: str, *, is_training: bool) -> Lines:
    blocks = []
    seen = np.empty(0, np.int64)
    widths: set[int] = set()
    n_rows = 0
    for block in split_lines(text.utf8, source):
        blocks.append(block)
        n_rows += len(block.numbers)
        widths |= set(np.unique(block.counts[block.counts > 0]).tolist())
        if is_training:
            seen = np.union1d(seen, pc.unique(block.indices).to_numpy())
            if len(widths) > 1:  # sparse for sure, so the rest need not be read to refuse it
                refuse_if_too_wide(n_rows, len(seen), source)
    return Lines(
        numbers=np.concatenate([block.numbers for block in blocks]),
        labels=pa.concat_arrays([block.labels for block in blocks]),
        counts=np.concatenate([block.counts for block in blocks]),
        indices=np.concatenate([block.indices for block in blocks]),
        values=pa.concat_arrays([block.values for block in blocks]),
        has_queries=any(block.has_queries for block in blocks),
    )


def _has_label(lines: Lines) -> NDArray[np.bool_]:
    return np.asarray(pc.not_equal(lines.labels, "").to_numpy(zero_copy_only=False))


def _without_blanks(lines: Lines, source: str, warnings: list[str]) -> Lines:
    kept = _has_label(lines) | (lines.counts > 0)
    inner = ~kept & np.logical_or.accumulate(kept) & np.logical_or.accumulate(kept[::-1])[::-1]
    if inner.any():
        warnings.append(f"{source}, row {lines.numbers[inner][0]} is empty. Such rows ({inner.sum():,}) are left out.")
    return replace(lines, numbers=lines.numbers[kept], labels=lines.labels.filter(kept), counts=lines.counts[kept])


def _count_fields(indices: NDArray[np.int64], counts: NDArray[np.int64]) -> int | None:
    """The number of entries in every row, if they can be fields. Where they could be either, no value is lost."""
    if len(indices) == 0 or np.ptp(counts):
        return None
    ids = indices.reshape(len(counts), -1)
    if (ids == ids[0]).all():
        return None  # a dense table
    each_in_one_field = sum(len(pc.unique(field)) for field in ids.T) == len(pc.unique(indices))
    # Where every field counts its ids from the start, a row repeats some, as a sparse row cannot.
    if each_in_one_field or np.mean((np.diff(np.sort(ids[:1000])) == 0).any(axis=1)) > 0.1:
        return int(ids.shape[1])
    return None


def _nearly_fields(lines: Lines, source: str) -> list[str]:
    usual = np.bincount(lines.counts).argmax()
    odd = lines.counts != usual
    if not 0 < odd.mean() <= 0.01 or not _count_fields(
        lines.indices[np.repeat(~odd, lines.counts)], lines.counts[~odd]
    ):
        return []
    return [
        f"{source}, row {lines.numbers[odd][0]} does not have {usual} entries as nearly all rows do, so the file is "
        f"read as sparse. If the entries are fields, fix such rows ({odd.sum():,})."
    ]


def _fields(lines: Lines, n_fields: int, wanted: list[str] | None, source: str) -> tuple[Cells, dict[str, str]]:
    if (odd := lines.counts != n_fields).any():
        count = lines.counts[odd][0]
        raise InputError(
            f"{source}, row {lines.numbers[odd][0]} has {count} entr{'y' if count == 1 else 'ies'}, but the training "
            f"file has {n_fields} in every row, one for each field. Give every field's id:value, in order."
        )
    refuse_if_too_wide(len(lines.counts), n_fields, source)
    columns, kinds = {}, {}
    for field in range(n_fields):
        name, ids = f"field_{field + 1}", lines.indices[field::n_fields]
        if np.ptp(ids) if wanted is None else name in wanted:
            columns[name], kinds[name] = pa.array(ids).cast(pa.string()), "categorical"
        name, values = f"{name}:value", lines.values.take(np.arange(field, len(lines.values), n_fields))
        if len(np.unique(parse_numbers(values.unique(), "."))) > 1 if wanted is None else name in wanted:
            columns[name], kinds[name] = values, "numeric"
    return pa.table(columns | {LABEL: lines.labels}), kinds


def _sparse(lines: Lines, wanted: list[str] | None, source: str, warnings: list[str]) -> tuple[Cells, dict[str, str]]:
    """A column for each index that the training file uses."""
    if wanted is None:
        known = np.sort(pc.unique(lines.indices).to_numpy())
    else:
        known = np.array([int(name.removeprefix(_FEATURE)) for name in wanted], np.int64)
    refuse_if_too_wide(len(lines.counts), len(known), source)
    rows = np.repeat(np.arange(len(lines.counts)), lines.counts)
    positions = pc.index_in(lines.indices, value_set=pa.array(known)).fill_null(-1).to_numpy()
    if (unknown := positions < 0).any():
        warnings.append(
            f"{source}, row {lines.numbers[rows[unknown][0]]} has index {lines.indices[unknown][0]}, which the "
            f"training file never uses. Such entries ({unknown.sum():,}) are left out."
        )
    names = [f"{_FEATURE}{index}" for index in known]
    cells = collect(_dense_blocks(lines, rows, positions, len(known), source), source)
    return cells.rename_columns([*names, LABEL]), dict.fromkeys(names, "numeric")


def _dense_blocks(
    lines: Lines, rows: NDArray[np.int64], positions: NDArray[np.int32], n_columns: int, source: str
) -> Iterator[list[pa.Array]]:
    values = pa.concat_arrays([lines.values, pa.array(["0"])])
    step = _BLOCK_CELLS // max(1, n_columns)
    for start in range(0, max(1, len(lines.counts)), step):
        labels = lines.labels[start : start + step]
        entries = np.arange(*np.searchsorted(rows, [start, start + step]))
        entries = entries[positions[entries] >= 0]
        places = positions[entries], rows[entries] - start
        grid = np.full((n_columns, len(labels)), len(values) - 1, np.int32)
        grid[places] = entries
        if len(lost := entries[grid[places] != entries]):
            raise InputError(
                f"{source}, row {lines.numbers[rows[lost[0]]]} gives index {lines.indices[lost[0]]} twice. Remove one."
            )
        yield [*(values.take(column) for column in grid), labels]

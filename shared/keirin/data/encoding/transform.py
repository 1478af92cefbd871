"""Applies an encoder to rows, a column at a time. Training and prediction both come here."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.calendar_parts import calendar_part
from keirin.data.cells.categories import FEW
from keirin.data.cells.ngrams import N_BUCKETS, Texts
from keirin.data.encoding.encoder import CategoricalColumn, Encoder, NumericColumn, TextColumn
from keirin.data.encoding.log_scale import on_log_scale
from keirin.data.encoding.raw_inputs import BYTES, Contents
from keirin.data.encoding.text_bytes import contents_of
from keirin.plugins.learner import Inputs

# Per column: float64 with NaN for gaps, datetime64 with NaT, Texts, or Arrow categories with nulls.
# Looking a column up may parse it, so each is looked up once and let go before the next.
Cells = Mapping[str, Any]
Rows = NDArray[np.int64]


def encode_parts(parts: Sequence[tuple[Encoder, Rows | None]], cells: Cells) -> list[Inputs]:
    """For each encoder the given rows, or all of them, in one pass over the columns."""
    writers: list[_Writer] = []
    contents: dict[str, list[Contents]] = {}
    for name in cells:
        column = cells[name]
        writers = writers or [_Writer(encoder, len(column if rows is None else rows)) for encoder, rows in parts]
        for writer, (_, rows) in zip(writers, parts, strict=True):
            writer.write(name, column if rows is None else column.take(rows))
        if isinstance(column, Texts):
            contents[BYTES + name] = _contents(column, [rows for _, rows in parts])
    return [
        {"numeric": writer.numeric, "categorical": writer.categorical, **{key: c[i] for key, c in contents.items()}}
        for i, writer in enumerate(writers)
    ]


def _contents(texts: Texts, parts: Sequence[Rows | None]) -> list[Contents]:
    """They share one array, which holds no row that is in none of the parts."""
    chosen = [np.arange(len(texts)) if rows is None else rows for rows in parts]
    used = np.unique(np.concatenate(chosen))
    shared = contents_of(texts.take(used))
    return [shared.take(np.searchsorted(used, rows)) for rows in chosen]


def numbers_in(column: Any, part: str) -> NDArray[np.float64]:
    """What a numeric input is made from: a column's own numbers, a part of its dates, or its texts' lengths."""
    if isinstance(column, Texts):
        return np.log1p(column.lengths())
    return calendar_part(column, part) if part else np.asarray(column)


def codes_of(cells: pa.Array, column: CategoricalColumn) -> NDArray[np.int32]:
    """0 for a gap, and for a value that has no code."""
    if len(cells) <= FEW:
        return np.array([column.codes.get(cell, 0) for cell in cells.to_pylist()], np.int32)
    coded = pc.dictionary_encode(cells)
    found = pc.index_in(coded.dictionary, value_set=pa.array(column.categories, pa.string()))
    return np.asarray(found.take(coded.indices).fill_null(-1).to_numpy() + 1)


class _Writer:
    """One part's arrays, laid out as `Encoder.shape` says."""

    def __init__(self, encoder: Encoder, n_rows: int) -> None:
        self._places: dict[str, list[tuple[int, NumericColumn | CategoricalColumn | TextColumn]]] = {}
        for place, column in enumerate(encoder.numeric):
            self._places.setdefault(column.name, []).append((place, column))
        for place, coded in enumerate(encoder.categorical):
            self._places[coded.name] = [(place, coded)]
        width = len(encoder.numeric)
        for text in encoder.texts:
            self._places[text.name].append((width, text))
            width += len(text.buckets)
        self._flags = dict(encoder.gap_flags)
        self.numeric = np.zeros((n_rows, width), np.float32)
        self.categorical = np.zeros((n_rows, len(encoder.categorical) + len(self._flags)), np.int64)

    def write(self, name: str, cells: Any) -> None:
        for place, column in self._places[name]:
            if isinstance(column, NumericColumn):
                self._write_numbers(place, column, numbers_in(cells, column.part))
            elif isinstance(column, CategoricalColumn):
                self.categorical[:, place] = codes_of(cells, column)
            elif column.buckets:
                self._write_grams(place, column, cells)

    def _write_numbers(self, place: int, column: NumericColumn, numbers: NDArray[np.float64]) -> None:
        values = on_log_scale(numbers, column.log_scale).clip(column.lowest, column.highest)
        values -= column.mean
        values /= column.scale
        gaps = np.isnan(values)
        values[gaps] = 0
        self.numeric[:, place] = values
        if column.flags_gaps:
            self.categorical[:, self._flags[place]] = gaps

    def _write_grams(self, place: int, column: TextColumn, texts: Texts) -> None:
        ranks = np.zeros(N_BUCKETS, np.int16)
        ranks[column.buckets] = np.arange(1, len(column.buckets) + 1)
        for rows, buckets in texts.grams():
            found = ranks[buckets]
            self.numeric[rows[found > 0], found[found > 0].astype(np.int64) + place - 1] = 1

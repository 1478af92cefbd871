"""Applies an encoder to rows, a column at a time. Training and prediction both come here."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.calendar_parts import calendar_part
from keirin.data.cells.categories import FEW
from keirin.data.cells.media import Media
from keirin.data.cells.ngrams import N_BUCKETS, Texts
from keirin.data.encoding.encoder import CategoricalColumn, Encoder, NumericColumn, TextColumn
from keirin.data.encoding.log_scale import on_log_scale
from keirin.data.encoding.raw_inputs import Contents, input_key
from keirin.data.encoding.text_bytes import contents_of
from keirin.plugins.learner import Inputs

# Per column: float64 with NaN for gaps, datetime64 with NaT, Texts, Media or Arrow categories with nulls. The numbers
# and categories of a few rows may be lists. Looking a column up may parse it, so each is looked up once and let go.
Cells = Mapping[str, Any]
Rows = NDArray[np.int64]


class Layout:
    """Where an encoder puts each column, as `Encoder.shape` says. Whoever encodes again and again keeps one."""

    def __init__(self, encoder: Encoder) -> None:
        self.numeric: dict[str, list[tuple[int, NumericColumn]]] = {}
        for place, column in enumerate(encoder.numeric):
            self.numeric.setdefault(column.name, []).append((place, column))
        self.categorical = {column.name: (place, column) for place, column in enumerate(encoder.categorical)}
        self.texts: dict[str, tuple[int, TextColumn]] = {}
        self.d_numeric = len(encoder.numeric)
        for text in encoder.texts:
            self.texts[text.name] = (self.d_numeric, text)
            self.d_numeric += len(text.buckets)
        self.flags = dict(encoder.gap_flags)
        self.d_categorical = len(encoder.categorical) + len(self.flags)
        self.scaling = np.array([(c.lowest, c.highest, c.mean, c.scale) for c in encoder.numeric]).T[..., None]


def encode_parts(parts: Sequence[tuple[Encoder | Layout, Rows | None]], cells: Cells) -> list[Inputs]:
    """For each encoder the given rows, or all of them, in one pass over the columns."""
    writers: list[_Writer] = []
    contents: dict[str, list[Contents]] = {}
    listed = {}
    for name, column in cells.items():
        writers = writers or [_Writer(encoder, rows, len(column)) for encoder, rows in parts]
        if type(column) is list:
            listed[name] = column
            continue
        for writer in writers:
            writer.write(name, column)
        if isinstance(column, Texts | Media):
            key = input_key(column.kind if isinstance(column, Media) else "text", name)
            contents[key] = _contents(column, [rows for _, rows in parts])
    for writer in writers:
        writer.write_lists(listed)
    return [writer.inputs | {key: c[i] for key, c in contents.items()} for i, writer in enumerate(writers)]


def _contents(column: Texts | Media, parts: Sequence[Rows | None]) -> list[Contents]:
    """They share one array, which holds no row that is in none of the parts."""
    chosen = [np.arange(len(column)) if rows is None else rows for rows in parts]
    used = np.unique(np.concatenate(chosen))
    if isinstance(column, Media):
        from keirin.data.encoding.media_contents import decoded  # only now, since it needs Pillow

        shared = decoded(column.take(used))
    else:
        shared = contents_of(column.take(used))
    return [shared.take(np.searchsorted(used, rows)) for rows in chosen]


def numbers_in(column: Any, part: str) -> NDArray[np.float64]:
    """What a numeric input is made from: a column's own numbers, a part of its dates, or its texts' lengths."""
    if isinstance(column, Texts):
        return np.log1p(column.lengths())
    if isinstance(column, Media):  # whether there is a file
        return np.asarray(column.lengths() > 0, np.float64)
    return calendar_part(column, part) if part else np.asarray(column)


def codes_of(cells: pa.Array, column: CategoricalColumn) -> NDArray[np.int32]:
    """0 for a gap, and for a value that has no code."""
    if len(cells) <= FEW:
        return np.array([column.codes.get(cell, 0) for cell in cells.to_pylist()], np.int32)
    coded = pc.dictionary_encode(cells)
    found = pc.index_in(coded.dictionary, value_set=pa.array(column.categories, pa.string()))
    return np.asarray(found.take(coded.indices).fill_null(-1).to_numpy() + 1)


class _Writer:
    """One part's arrays."""

    def __init__(self, encoder: Encoder | Layout, rows: Rows | None, n_in_all: int) -> None:
        self._layout = layout = encoder if isinstance(encoder, Layout) else Layout(encoder)
        self._rows, n_rows = rows, n_in_all if rows is None else len(rows)
        self._numeric = np.zeros((n_rows, layout.d_numeric), np.float32)
        self._categorical = np.zeros((n_rows, layout.d_categorical), np.int64)
        self.inputs: Inputs = {"numeric": self._numeric, "categorical": self._categorical}

    def write(self, name: str, cells: Any) -> None:
        layout, cells = self._layout, cells if self._rows is None else cells.take(self._rows)
        if name in layout.categorical:
            place, coded = layout.categorical[name]
            self._categorical[:, place] = codes_of(cells, coded)
        for place, column in layout.numeric.get(name, ()):
            self._write_numbers([place], [on_log_scale(numbers_in(cells, column.part), column.log_scale)])
        if name in layout.texts and layout.texts[name][1].buckets:
            self._write_grams(*layout.texts[name], cells)

    def write_lists(self, columns: Mapping[str, list[Any]]) -> None:
        """All numbers at once, since for a few rows the number of NumPy's calls is the whole cost."""
        layout, places, numbers = self._layout, [], []
        for name, cells in columns.items():
            if self._rows is not None:
                cells = [cells[row] for row in self._rows]
            if name in layout.categorical:
                place, coded = layout.categorical[name]
                for row, cell in enumerate(cells):
                    self._categorical[row, place] = coded.codes.get(cell, 0)
            else:
                ((place, column),) = layout.numeric[name]
                places.append(place)
                numbers.append(on_log_scale(np.array(cells), column.log_scale) if column.log_scale else cells)
        if places:
            self._write_numbers(places, numbers)

    def _write_numbers(self, places: list[int], numbers: Sequence[Any]) -> None:
        values, scaling = np.array(numbers, np.float64), self._layout.scaling.take(places, axis=1)
        np.maximum(values, scaling[0], out=values)
        np.minimum(values, scaling[1], out=values)
        values -= scaling[2]
        values /= scaling[3]
        if np.count_nonzero(gaps := np.isnan(values)):
            values[gaps] = 0
            for place, of_column in zip(places, gaps, strict=True):
                if place in self._layout.flags:
                    self._categorical[:, self._layout.flags[place]] = of_column
        self._numeric.T[places] = values

    def _write_grams(self, place: int, column: TextColumn, texts: Texts) -> None:
        ranks = np.zeros(N_BUCKETS, np.int16)
        ranks[column.buckets] = np.arange(1, len(column.buckets) + 1)
        for rows, buckets in texts.grams():
            found = ranks[buckets]
            self._numeric[rows[found > 0], found[found > 0].astype(np.int64) + place - 1] = 1

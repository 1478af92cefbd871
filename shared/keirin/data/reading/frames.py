"""Any table in memory as named columns of plain values, so that all are written as cells in the same way.

Arrow's protocol brings in Polars and every other typed table, and narwhals collects those that are lazy. Only pandas
is read by itself, since its columns may mix any Python objects, which Arrow refuses.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.cells.column_names import unique_names
from keirin.data.reading.objects import (
    frame_names,
    holds_nested,
    is_frame,
    is_unordered_category,
    series_values,
    unnested,
)
from keirin.errors import InputError, quoted


@dataclass(frozen=True)
class Column:
    name: str
    values: NDArray[Any] | Sequence[Any]  # an array only of numbers
    is_category: bool = False  # one without an order
    was_nested: bool = False  # its lists and objects are now text


@dataclass(frozen=True)
class Frame:
    columns: Sequence[Column]
    n_rows: int
    has_names: bool = True  # an array's columns are named by their positions, as pandas would name them

    def __len__(self) -> int:
        return self.n_rows

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def named(self, names: Iterable[str]) -> Self:
        columns = [replace(one, name=name) for one, name in zip(self.columns, unique_names(names), strict=True)]
        return replace(self, columns=columns, has_names=True)

    def with_column(self, column: Column, name: str) -> Self:
        """It comes last, and its name is numbered if that is taken."""
        return replace(self, columns=[*self.columns, column]).named([*self.names, name])


def frame_of(data: Any) -> Frame | None:
    """None if it is no table."""
    if isinstance(data, Frame):
        return data
    if isinstance(data, list | tuple):
        return _of_rows(data)
    if hasattr(data, "iloc") and is_frame(data):  # a lazy frame warns if it is asked for its columns
        named = zip(frame_names(data), data.items(), strict=True)
        return Frame([_of_pandas(name, series) for name, (_, series) in named], len(data))
    if (table := None if isinstance(data, np.ndarray) else _as_arrow(data)) is not None:
        index = (table.schema.pandas_metadata or {}).get("index_columns", ())
        pairs = zip(table.column_names, table.columns, strict=True)
        return _frame([_of_arrow(name, values) for name, values in pairs if name not in index], len(table))
    array = np.asanyarray(data.toarray() if hasattr(data, "toarray") else data)  # a sparse matrix has the first
    if array.ndim == 1 and array.dtype.names:
        return _frame([_of_array(name, array[name]) for name in array.dtype.names], len(array))
    if array.ndim != 2:
        return None
    array = np.asarray(array) if isinstance(array, np.matrix) else array  # whose columns would stay 2-D
    return Frame([_of_array(str(place), values) for place, values in enumerate(array.T)], len(array), has_names=False)


def single_column(values: Any, source: str, n_rows: int, *, may_nest: bool = False) -> Column:
    """A series, a list, an array or a table of one column. Its name is empty unless it had one in words."""
    name = name if isinstance(name := getattr(values, "name", ""), str) else ""
    shape = tuple(getattr(values, "shape", ()))
    if len(shape) == 2 and shape[1] == 1 and (frame := frame_of(values)) is not None:
        (column,) = frame.columns
        column = replace(column, name="") if column.name == "0" else column
    elif len(shape) > 1 or isinstance(values, Mapping | set | str) or not isinstance(values, Iterable):
        column = None
    elif hasattr(values, "iloc"):
        column = _of_pandas(name, values)
    elif hasattr(values, "__arrow_c_stream__"):
        column = _of_arrow(name, pa.chunked_array(values))
    elif hasattr(values, "__arrow_c_array__"):
        column = _of_arrow(name, pa.array(values))
    else:
        is_array = hasattr(values, "__array__") and len(shape) == 1
        column = _of_array(name, np.asanyarray(values)) if is_array else _of_objects(name, list(values))
    if column is None or (column.was_nested and not may_nest):
        raise InputError(f"{source} must hold a single value for each row: give a list, a series or a 1-D array.")
    if len(column.values) != n_rows:
        raise InputError(f"{source} has {len(column.values):,} values, but there are {n_rows:,} rows.")
    return column


def texts_of(data: Any) -> Column | None:
    """None unless it is a list, a series or a 1-D array of strings, perhaps with gaps."""
    if isinstance(data, list | tuple):
        is_flat = bool(data) and not (is_row(data[0]) or isinstance(data[0], Mapping))
    else:
        is_flat = isinstance(data, pa.Array | pa.ChunkedArray) or (hasattr(data, "dtype") and len(data.shape) == 1)
    column = single_column(data, "The data", len(data), may_nest=True) if is_flat else None
    return column if column and not column.was_nested and any(isinstance(one, str) for one in column.values) else None


def _frame(columns: list[Column], n_rows: int) -> Frame:
    return Frame(columns, n_rows).named(column.name for column in columns)


def _as_arrow(data: Any) -> pa.Table | None:
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True) if not isinstance(data, pa.Table) else data
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if isinstance(frame, nw.DataFrame):
        for name in (name for name, kind in frame.schema.items() if kind == nw.Object):
            raise InputError(f"Column {quoted(name)} holds Python objects. Make them numbers or text, or drop it.")
    try:
        return pa.table(frame) if hasattr(frame, "__arrow_c_stream__") else None
    except pa.ArrowInvalid:  # a single column speaks the protocol too
        return None


def _of_rows(rows: Sequence[Any]) -> Frame | None:
    if rows and all(isinstance(row, Mapping) for row in rows):
        keys = dict.fromkeys(key for row in rows for key in row)
        return _frame([_of_objects(str(key), [row.get(key) for row in rows]) for key in keys], len(rows))
    if not (rows and is_row(rows[0])):
        return None
    columns = [_of_objects(str(place), values) for place, values in enumerate(transposed(rows, "The data"))]
    return Frame(columns, len(rows), has_names=False)


def is_row(row: Any) -> bool:
    return isinstance(row, list | tuple) or (isinstance(row, np.ndarray) and row.ndim == 1)


def transposed(rows: Sequence[Any], source: str) -> list[tuple[Any, ...]]:
    width = len(rows[0])
    for index, row in enumerate(rows):
        if not is_row(row) or len(row) != width:
            raise InputError(f"{source}, row {index + 1} is not a list of {width} values, as the first row is.")
    return list(zip(*rows, strict=True))


def _of_pandas(name: str, series: Any) -> Column:
    return Column(name, series_values(series), is_unordered_category(series), holds_nested(series))


def _of_arrow(name: str, values: pa.Array | pa.ChunkedArray) -> Column:
    kind = values.type
    if pa.types.is_floating(kind) or (pa.types.is_integer(kind) and not values.null_count):
        return Column(name, values.to_numpy(zero_copy_only=False))
    if getattr(kind, "unit", None) == "ns":  # which Python's own times cannot hold
        coarser = pa.duration("us") if pa.types.is_duration(kind) else pa.time64("us")
        values = values.cast(pa.timestamp("us", kind.tz) if pa.types.is_timestamp(kind) else coarser, safe=False)
    if pa.types.is_nested(kind) or isinstance(kind, pa.BaseExtensionType):
        return _of_objects(name, values.to_pylist())
    return Column(name, values.to_pylist(), is_category=pa.types.is_dictionary(kind) and not kind.ordered)


def _of_array(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind == "c":
        raise InputError("The array holds complex numbers. Give their real and imaginary parts as columns.")
    if values.dtype.kind in "iuf" and values.ndim == 1 and not np.ma.is_masked(values):
        return Column(name, np.asarray(values))
    if values.dtype.kind in "mM":  # `tolist` would turn nanoseconds into plain numbers
        values = values.astype(f"{values.dtype.kind}8[us]")
    return _of_objects(name, values.tolist())


def _of_objects(name: str, values: Sequence[Any]) -> Column:
    flat = unnested(values)
    return Column(name, flat, was_nested=any(one is not other for one, other in zip(flat, values, strict=True)))

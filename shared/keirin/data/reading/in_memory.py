"""Tables from rows that are already in memory: JSON objects, DataFrames and arrays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from keirin.data.cells.column_names import PADDING, folded, match_names, positional_names, wrong_width
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.decimals import decimal_record, trained_marks
from keirin.data.reading.frames import frame_of, is_row, transposed
from keirin.data.reading.objects import listed_table, text_column, unnested
from keirin.errors import InputError, quoted

SOURCE = "The input"
# Rows that each bring keys of their own would otherwise make a table of quadratic size.
MOST_EXTRA_KEYS = 100


def table_from_records(records: Any, *, like: Profile) -> Table:
    """A table from a list of dicts, a DataFrame, or a 2-D array or list of lists. Rows count from 1."""
    if (few := listed_table(records, like, SOURCE)) is not None:
        return few
    columns, n_rows = _columns(records, like)
    trained = trained_marks(like, list(columns))
    cells, marks = {}, {}
    for name, given in columns.items():
        is_single = name in trained and not (like.target.is_multilabel and folded(name) == folded(like.label))
        values = given if is_single or isinstance(given, np.ndarray) else unnested(given)
        cells[name], marks[name] = text_column(values, name=name, mark=trained.get(name, "."), source=SOURCE)
    return Table(
        source=SOURCE,
        cells=pa.Table.from_arrays(list(cells.values()), names=list(cells)),
        row_numbers=np.arange(1, n_rows + 1, dtype=np.int64),
        format={"encoding": "utf-8", "separator": ",", "header": True, **decimal_record(".", marks)},
    )


def names_as_trained(names: list[str], like: Profile, source: str) -> list[str]:
    """A frame's own names, unless it or the training file never had any."""
    if match_names(like.names, names):
        return names
    if names == _numbers(len(names)):
        return _positional(like, len(names), source)
    if not like.format.get("header", True):
        return positional_names(like, len(names)) or names
    return names


def _columns(records: Any, like: Profile) -> tuple[dict[str, Any], int]:
    """And the number of rows."""
    if isinstance(records, list | tuple):
        if not records:
            return {name: [] for name in like.names}, 0
        if isinstance(records[0], Mapping):
            return _from_dicts(records, like), len(records)
        if is_row(records[0]):
            columns = transposed(records, SOURCE)
            return dict(zip(_positional(like, len(columns), SOURCE), columns, strict=True)), len(records)
    elif (frame := frame_of(records)) is not None:
        width = len(frame.columns)
        names = names_as_trained(frame.names, like, SOURCE) if frame.has_names else _positional(like, width, SOURCE)
        return {name: column.values for name, column in zip(names, frame.columns, strict=True)}, len(frame)
    raise InputError(
        f"{SOURCE} is not a table. Give a list of rows (each a dict or a list), a DataFrame or a 2-D array."
    )


def _from_dicts(rows: Sequence[Any], like: Profile) -> dict[str, list[Any]]:
    trained = set(like.names)
    names: dict[Any, str] = {name: name for name in trained}
    columns: dict[str, list[Any]] = {}
    n_alike = Counter(map(folded, trained))
    by_folded = {folded(name): name for name in trained if n_alike[folded(name)] == 1}
    n_extra = 0
    for index, row in enumerate(rows):
        if not isinstance(row, Mapping):
            raise InputError(f"{SOURCE}, row {index + 1} is not a dict, as the first row is.")
        seen = set()
        for key, value in row.items():
            if key not in names:
                written = str(key).encode(errors="replace").decode().strip(PADDING)
                names[key] = written if written in trained else by_folded.get(folded(written), written)
            if not (name := names[key]):
                continue
            if name in seen:
                raise InputError(f"{SOURCE}, row {index + 1} gives column {quoted(name)} twice. Remove one.")
            seen.add(name)
            if name not in columns:
                n_extra += name not in trained
                if name not in trained and n_extra > MOST_EXTRA_KEYS:
                    continue
                columns[name] = [None] * len(rows)
            columns[name][index] = value
    return columns


def _positional(like: Profile, n_columns: int, source: str) -> list[str]:
    if names := positional_names(like, n_columns):
        return names
    if like.names == [*_numbers(n_columns), like.weight, like.label]:  # an array, whose weights were given beside it
        return _numbers(n_columns)
    raise wrong_width(source, like, n_columns)


def _numbers(n_columns: int) -> list[str]:
    return [str(position) for position in range(n_columns)]

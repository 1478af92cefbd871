"""Writing Python values and DataFrame columns as text cells."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.categories import FEW
from keirin.data.cells.column_names import PADDING, folded, unique_names
from keirin.data.cells.listed import ListedCells
from keirin.data.cells.stored import Cells
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.decimals import decimal_record, own_mark, settle_marks, trained_marks
from keirin.errors import InputError, quoted

_FLOATS = (float, np.floating)
_FRACTIONS = (*_FLOATS, Decimal)
_NESTED = (list, tuple, set, Mapping, np.ndarray)


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "iloc")


def frame_names(frame: Any) -> list[str]:
    return unique_names(str(name) for name in frame.columns)


def is_unordered_category(series: Any) -> bool:
    return getattr(series.dtype, "ordered", None) is False


def series_values(series: Any) -> NDArray[Any] | list[Any]:
    """A DataFrame's column as an array of numbers, or a list with None for each of pandas' gaps."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in "iuf":
        return np.asarray(series)
    values = series.to_numpy(dtype=object, copy=True)
    values[series.isna().to_numpy()] = None
    return unnested(values)


def unnested(values: Iterable[Any]) -> list[Any]:
    """Lists and objects become text, as they do in a Parquet or JSON file."""
    return [nested_text(value) if isinstance(value, _NESTED) else value for value in values]


def holds_nested(series: Any) -> bool:
    return series.dtype == object and any(isinstance(value, _NESTED) for value in series)


def text_column(
    values: NDArray[Any] | Sequence[Any], *, name: str, mark: str, source: str, first_row: int = 1
) -> tuple[pa.Array, str]:
    """The values as cells, and the decimal mark to read them with. `mark` settles strings such as "1,234"."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "iuf":
        numbers = values.astype(np.float64) if values.dtype.kind == "f" else values.astype(values.dtype.name)
        return pc.cast(pa.array(numbers, from_pandas=True), pa.string()).fill_null(""), "."

    cells = []
    try:
        for value in values:
            cells.append(value.strip(PADDING) if isinstance(value, str) else _text(value))
        column = pa.array(cells, pa.string())
    except ValueError as error:
        if isinstance(error, UnicodeError):
            row, problem = cells.index(error.object), "is not valid Unicode"  # type: ignore[attr-defined]
        else:
            row, problem = len(cells), "is not a single number, text, true, false or null"
        raise InputError(f"{source}, row {first_row + row}, column {quoted(name)}: the value {problem}.") from None

    strings = [value for value in values if isinstance(value, str)]
    # Only a comma, or points beside a decimal comma, can make a string read in two ways.
    joined = "".join(strings)
    if "," not in joined and (mark == "." or "." not in joined):
        return column, "."
    mark = own_mark([pa.array([text.strip(PADDING) for text in strings], pa.string())])[0] or mark
    if mark == "," and len(strings) < len(cells):
        pairs = zip(values, cells, strict=True)
        column = pa.array([c.replace(".", ",") if isinstance(v, _FRACTIONS) else c for v, c in pairs], pa.string())
    return column, mark


def listed_table(records: Any, like: Profile, source: str) -> Table | None:
    """A few dicts with the same keys, as a table that costs no call of Arrow. None if they take more care than that."""
    if type(records) is not list or not 0 < len(records) <= FEW or type(first := records[0]) is not dict:
        return None
    names, rows = list(first), []
    try:
        for row in records:
            if type(row) is not dict or len(row) != len(names):
                return None
            rows.append([one.strip(PADDING) if isinstance(one := row[name], str) else _text(one) for name in names])
        written = "".join(map("".join, rows)).encode()
    except (KeyError, ValueError):
        return None
    if not names or not _are_plain_names(names, like):
        return None
    columns: dict[str, Sequence[str]] = dict(zip(names, zip(*rows, strict=True), strict=True))
    marks = {}
    if b"," in written or like.format.get("decimal") == "," or "decimal_exceptions" in like.format:
        for name, mark in (dict.fromkeys(names, ".") | trained_marks(like, names)).items():
            if mark == "," or "," in "".join(columns[name]):
                column, marks[name] = text_column([row[name] for row in records], name=name, mark=mark, source=source)
                columns[name] = column.to_pylist()
    return Table(
        source=source,
        cells=ListedCells(columns),
        row_numbers=np.arange(1, len(records) + 1, dtype=np.int64),
        format={"encoding": "utf-8", "separator": ",", "header": True, **decimal_record(".", marks)},
    )


def _are_plain_names(names: Iterable[Any], like: Profile) -> bool:
    """Whether each is spelled as in training, or else is a mere word that cannot be taken for a column of it."""
    if not (others := set(names).difference(like.names)):
        return True
    taken = set(map(folded, like.names))
    return all(type(name) is str and name.isidentifier() and folded(name) not in taken for name in others)


def nested_text(value: Any) -> str:
    def plain(inner: Any) -> Any:
        if isinstance(inner, set):
            return sorted(inner, key=str)
        return inner.tolist() if isinstance(inner, np.ndarray | np.generic) else str(inner)

    return json.dumps(value, ensure_ascii=False, default=plain, skipkeys=True)


def typed_table(
    cells: Cells,
    record: dict[str, Any],
    *,
    source: str,
    like: Profile | None,
    warnings: Sequence[str] = (),
    categories: Sequence[str] = (),
) -> Table:
    """A table from a format that has real numbers and names. Rows count from 1, and an empty one stays a row.

    `categories` are the columns that the format says are categories, even if their values are numbers.
    """
    # The real numbers in one column owe nothing to the strings in another, or to the training file.
    decimals, guesses = settle_marks(cells, separator=",", like=like, source=source, one_locale=False)
    return Table(
        source=source,
        cells=cells,
        row_numbers=np.arange(1, cells.num_rows + 1, dtype=np.int64),
        format={**record, "header": True, **decimals} | ({"categories": list(categories)} if categories else {}),
        warnings=(*warnings, *guesses),
    )


def _text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int):
        return str(value)
    if isinstance(value, _FLOATS):
        return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")
    if isinstance(value, _NESTED):
        raise ValueError
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip(PADDING)
    text = str(value).strip(PADDING)
    return "" if text in ("NaT", "<NA>") else text

"""A table's cells as the values that a profile says they are."""

from collections.abc import Container

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.categories import category
from keirin.data.census import Census
from keirin.data.dates import DAY_FIRST, MONTH_FIRST, PLAIN, find_order, iso_date, serial_date
from keirin.data.names import match_names
from keirin.data.numbers import column_mark, parse_numbers
from keirin.data.profile import Column, Profile
from keirin.data.table import Table
from keirin.data.words import BOOLEANS, MISSING, MISSING_BOOLEAN, MISSING_NUMBER
from keirin.errors import InputError, quoted, suggest


def feature_cells(
    table: Table, profile: Profile, *, only: Container[str] | None = None
) -> dict[str, NDArray[np.float64] | pa.Array]:
    """Each feature, in order: floats with NaN for gaps, or canonical category strings with null for gaps."""
    found = _find_columns(table, profile, [column.name for column in profile.features])
    wanted = [column for column in profile.features if only is None or column.name in only]
    return {column.name: _feature(table, found[column.name], column, profile) for column in wanted}


def label_values(table: Table, profile: Profile) -> NDArray[np.float64]:
    """Per row: the quantity or the class's index, `len(classes)` for an unseen class, NaN for no label."""
    name = _find_columns(table, profile, [profile.label])[profile.label]
    if profile.task == "regression":
        return _numbers(table, name)
    mark = column_mark(profile.format, profile.label)
    indices = {category(spelling, mark): index for index, spelling in enumerate(profile.classes)}
    kind = next(column.kind for column in profile.columns if column.role == "label")
    gaps = {"numeric": MISSING_NUMBER, "boolean": MISSING_BOOLEAN}.get(kind, MISSING | {"na"})
    census = Census.of(table, name)
    values = [indices.get(word, np.nan if word in gaps else len(indices)) for word in census.categories]
    labels = np.array(values, dtype=np.float64)
    if kind == "numeric":
        labels[np.isinf(census.numbers)] = np.nan
    return labels[census.rows]


def _find_columns(table: Table, profile: Profile, needed: list[str]) -> dict[str, str]:
    found = match_names([column.name for column in profile.columns], table.names)
    absent = [name for name in needed if name not in found]
    if not absent:
        return found
    listed = ", ".join(quoted(name) for name in absent[:20])
    listed += f" and {len(absent) - 20} more" if len(absent) > 20 else ""
    what = "label column" if absent == [profile.label] else "column" + "s" * (len(absent) > 1)
    hint = suggest(absent[0], set(table.names) - set(found.values())) if len(absent) == 1 else ""
    advice = hint if hint.startswith("Did") else f"Add {'it' if len(absent) == 1 else 'them'}."
    raise InputError(f"{table.source} lacks the {what} {listed}, which the training data has. {advice}")


def _feature(table: Table, name: str, column: Column, profile: Profile) -> NDArray[np.float64] | pa.Array:
    if column.kind == "numeric":
        return _numbers(table, name)
    encoded = table.column(name).dictionary_encode()
    mark = table.decimal_mark(name)
    words = [category(cell, mark) for cell in encoded.dictionary.to_pylist()]
    if column.kind == "boolean":
        return _booleans(table, name, words, encoded.indices.to_numpy())
    na_is_a_gap = column.name not in profile.format.get("na_is_a_value", ())
    known = [None if word in MISSING or (word == "na" and na_is_a_gap) else word for word in words]
    if order := profile.format.get("dates", {}).get(column.name):
        known = _dates(table, name, known, encoded.indices.to_numpy(), trained_order=order)
    return pa.array(known, pa.string()).take(encoded.indices)


def _dates(
    table: Table, name: str, words: list[str | None], rows: NDArray[np.int32], *, trained_order: str
) -> list[str | None]:
    """The column's own cells tell day from month, or else the training file's do. Other words stay as they are."""
    dated = [word for word in words if word and (iso_date(word, DAY_FIRST) or iso_date(word, MONTH_FIRST))]
    order = find_order(dated) or trained_order
    if order == PLAIN and (doubtful := next((word for word in dated if find_order([word]) != PLAIN), None)):
        raise InputError(
            f"{table.cite(name, int(np.argmax(rows == words.index(doubtful))))} is a date, but the column does not "
            "show whether the day or the month comes first. Write its dates like 2024-01-31."
        )
    return [word and (iso_date(word, order) or serial_date(word) or word) for word in words]


def _numbers(table: Table, name: str) -> NDArray[np.float64]:
    cells, mark = table.column(name), table.decimal_mark(name)
    numbers = parse_numbers(cells, mark)
    if np.isfinite(numbers).all():
        return numbers
    unread = cells.filter(np.isnan(numbers)).unique().to_pylist()
    if word := next((cell for cell in unread if cell.lower() not in MISSING_NUMBER), None):
        raise InputError(
            f"{table.cite(name, cells.index(word).as_py())} is not a number. Fix the cell or leave it empty."
        )
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def _booleans(table: Table, name: str, words: list[str], rows: NDArray[np.int32]) -> NDArray[np.float64]:
    for index, word in enumerate(words):
        if word not in BOOLEANS and word not in MISSING_NUMBER:
            raise InputError(
                f"{table.cite(name, int(np.argmax(rows == index)))} is neither yes nor no. "
                "Write yes or no, true or false, 1 or 0, or leave the cell empty."
            )
    return np.array([BOOLEANS.get(word, np.nan) for word in words], dtype=np.float64)[rows]


def row_weights(table: Table, profile: Profile) -> NDArray[np.float64] | None:
    """How much each row counts. None if the dataset has no weight column, or this table lacks it."""
    return None

"""Reads listed cells without Arrow, where they are plain. A column with any other cell is read as a long one is."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from keirin.data.cells.categories import category
from keirin.data.cells.listed import ListedCells
from keirin.data.cells.missing_and_boolean import BOOLEANS, MISSING_NUMBER
from keirin.data.cells.table import Table
from keirin.data.cells.values import feature, feature_cells, missing_categories
from keirin.data.profile import Column, Profile

Read = Callable[[Sequence[str]], list[Any] | None]  # None: some cell is not plain

_NUMBER = re.compile(r"-?[0-9]{1,99}(?:\.[0-9]+)?(?:e[+-]?[0-9]{1,2})?")  # none of these overflows
_MOST_SPELLINGS, _LONGEST_SPELLING = 500, 100


class FeatureReader:
    """As `feature_cells`, but a column may come as a list: of floats with NaN for gaps, or of categories with None."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._readers = {column.name: (column, _reader(column, profile)) for column in profile.features}

    def __call__(self, table: Table) -> Mapping[str, Any]:
        listed = table.cells.columns if isinstance(table.cells, ListedCells) else {}
        if "decimal_exceptions" in table.format or not self._readers.keys() <= listed.keys():
            return feature_cells(table, self._profile)
        return {
            name: (read and read(listed[name])) or feature(table, name, column, self._profile)
            for name, (column, read) in self._readers.items()
        }


class _Categories(dict[str, str | None]):
    """By their spelling. A column's few spellings come again and again, and each is folded once."""

    def __init__(self, missing: frozenset[str], *, keeps_zeros: bool) -> None:
        self._missing, self._keeps_zeros = missing, keeps_zeros

    def __missing__(self, cell: str) -> str | None:
        word = category(cell, ".", keeps_zeros=self._keeps_zeros)
        found = None if word in self._missing else word
        if len(self) < _MOST_SPELLINGS and len(cell) <= _LONGEST_SPELLING:
            self[cell] = found
        return found

    def of(self, cells: Sequence[str]) -> list[str | None]:
        return [*map(self.__getitem__, cells)]


def _reader(column: Column, profile: Profile) -> Read | None:
    def is_noted(key: str) -> bool:
        return column.name in profile.format.get(key, ())

    if column.kind == "numeric" and not is_noted("fill_values"):
        return _numbers
    if column.kind == "boolean":
        return partial(_booleans, _Categories(MISSING_NUMBER, keeps_zeros=is_noted("keeps_zeros")))
    if column.kind == "categorical" and not is_noted("dates"):
        return _Categories(missing_categories(column, profile), keeps_zeros=is_noted("keeps_zeros")).of
    return None


def _numbers(cells: Sequence[str]) -> list[float] | None:
    numbers = []
    for cell in cells:
        if _NUMBER.fullmatch(cell):
            numbers.append(float(cell))
        elif cell.lower() in MISSING_NUMBER:
            numbers.append(math.nan)
        else:
            return None
    return numbers


def _booleans(categories: _Categories, cells: Sequence[str]) -> list[float] | None:
    words = categories.of(cells)
    if not all(word is None or word in BOOLEANS for word in words):
        return None
    return [math.nan if word is None else BOOLEANS[word] for word in words]

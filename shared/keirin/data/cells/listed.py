"""The cells of a few rows, as Python's own strings. Python is through with a row before Arrow has made one array."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import pyarrow as pa


class ListedCells:
    """It stands in for an Arrow table, which is made only if more than the `columns` is asked for."""

    def __init__(self, columns: dict[str, Sequence[str]]) -> None:
        self.columns, self.column_names = columns, list(columns)

    def column(self, position: int) -> pa.ChunkedArray:
        return pa.chunked_array([self.columns[self.column_names[position]]], pa.string())

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._arrow, name)

    @cached_property
    def _arrow(self) -> pa.Table:
        return pa.table({name: self.column(position) for position, name in enumerate(self.column_names)})

"""A table as its file wrote it: text cells, not yet read as numbers or categories."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.names import match_names
from keirin.data.numbers import column_mark
from keirin.errors import InputError, quoted, suggest

VERSION = 1
_METADATA = b"keirin"
_ROW_NUMBERS = ""  # the one name that no column can have


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    source: str  # what messages call it
    cells: pa.Table  # string columns with unique names; trimmed, never null
    row_numbers: NDArray[np.int64]  # as a spreadsheet would show them
    format: dict[str, Any]
    warnings: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> list[str]:
        return list(self._positions)

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name, which may differ in letter case or padding."""
        if name in self._positions:
            return name
        if match := match_names([name], self.names):
            return match[name]
        raise InputError(f"{self.source} has no column {quoted(name)}. {suggest(name, self.names)}")

    def column(self, name: str) -> pa.Array:
        column = self.cells.column(self._positions[self.find(name)])
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()

    def text(self, name: str) -> list[str]:
        cells: list[str] = self.column(name).to_pylist()
        return cells

    def decimal_mark(self, name: str) -> str:
        return column_mark(self.format, self.find(name))

    def cite(self, name: str, row: int) -> str:
        """The opening of a message about one cell: where it is and what it holds."""
        cell = quoted(self.column(name)[row].as_py())
        return f"{self.source}, row {self.row_numbers[row]}, column {quoted(name)}: {cell}"

    def take(self, rows: NDArray[np.integer[Any]]) -> Self:
        rows = np.asarray(rows, dtype=np.int64)
        return replace(self, cells=self.cells.take(rows), row_numbers=self.row_numbers[rows])

    def save(self, path: Path) -> None:
        import pyarrow.parquet as pq  # slow to import, and predicting has no use for it

        record = {"version": VERSION, "source": self.source, "format": self.format, "warnings": self.warnings}
        stored = self.cells.append_column(_ROW_NUMBERS, pa.array(self.row_numbers))
        with path.open("wb") as file:
            pq.write_table(stored.replace_schema_metadata({_METADATA: json.dumps(record)}), file)

    @classmethod
    def load(cls, path: Path) -> Self:
        import pyarrow.parquet as pq

        try:
            with path.open("rb") as file:
                stored = pq.ParquetFile(file).read()
            record = json.loads((stored.schema.metadata or {})[_METADATA])
        except (OSError, KeyError, ValueError) as error:
            raise InputError(f"{path} is missing, damaged, or not a table that Keirin stored.") from error
        if record["version"] > VERSION:
            raise InputError(
                f"{path} was stored by a newer Keirin (table format {record['version']}; this one reads up "
                f"to {VERSION}). Upgrade Keirin."
            )
        return cls(
            source=record["source"],
            cells=stored.drop_columns([_ROW_NUMBERS]).replace_schema_metadata().combine_chunks(),
            row_numbers=stored.column(_ROW_NUMBERS).to_numpy(),
            format=record["format"],
            warnings=tuple(record["warnings"]),
        )

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.cells.column_names)}

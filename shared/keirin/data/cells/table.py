"""A table as its file wrote it: text cells, not yet read as numbers or categories."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.cells import stored
from keirin.data.cells.column_names import match_names
from keirin.data.cells.numbers import column_mark
from keirin.data.cells.stored import Cells, Pieces, StoredCells, as_array, blocks_of_rows, write_groups
from keirin.errors import InputError, quoted, suggest

VERSION = 1
_METADATA = b"keirin"
_ROW_NUMBERS = ""  # the one name that no column can have
_ATTACHED = " files of "  # before a column's name. No other name starts with a space

T = TypeVar("T")
Measure = Callable[["Table", str], T]  # of the column with that name


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    source: str  # what messages call it
    cells: Cells  # string columns with unique names; trimmed, never null. A large table's stay on disk
    row_numbers: NDArray[np.int64]  # as a spreadsheet would show them
    format: dict[str, Any]
    warnings: tuple[str, ...] = ()
    whole: "Table | None" = None  # the table that this is one of several blocks of
    _measures: dict[object, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.row_numbers)

    @property
    def names(self) -> list[str]:
        return [name for name in self._positions if not name.startswith(_ATTACHED)]

    def find(self, name: str) -> str:
        """The table's own spelling of a column's name, which may differ in letter case or padding."""
        if name in self._positions:
            return name
        if match := match_names([name], self.names):
            return match[name]
        raise InputError(f"{self.source} has no column {quoted(name)}. {suggest(name, self.names)}")

    def column(self, name: str) -> pa.Array:
        """Each call may read from disk, so keep the result while it is needed, and no longer."""
        return as_array(self.cells.column(self._position(name)))

    def attached(self, name: str) -> pa.Array | None:
        """The contents of the files that a column's cells name."""
        key = _ATTACHED + self.find(name)
        return self.column(key) if key in self._positions else None

    def with_attached(self, name: str, files: pa.Array) -> Self:
        held = pa.concat_tables(self.cells.groups()) if isinstance(self.cells, StoredCells) else self.cells
        return replace(self, cells=held.append_column(_ATTACHED + self.find(name), files))

    def pieces(self, name: str) -> Pieces:
        """The column, for work that need not hold all of it."""
        return Pieces(self.cells.select([self._position(name)]))

    def blocks(self, n_rows: int, names: Sequence[str] | None = None) -> Iterator["Table"]:
        """The rows in order, `n_rows` at a time, with at least these columns. There is always a block."""
        if len(self) <= n_rows:
            yield self
            return
        wanted = [*(names or ()), *(key for name in names or () if (key := _ATTACHED + name) in self._positions)]
        cells = self.cells if names is None else self.cells.select(list(dict.fromkeys(map(self._position, wanted))))
        for start, block in zip(range(0, len(self), n_rows), blocks_of_rows(cells, n_rows), strict=True):
            yield replace(self, cells=block, row_numbers=self.row_numbers[start : start + n_rows], whole=self)

    def sample(self, n_rows: int) -> Self:
        """At most so many rows, evenly spaced, and held in memory. It is read as a block is."""
        if len(self) <= n_rows:
            return self
        taken = self.take(np.linspace(0, len(self) - 1, n_rows).astype(np.int64))
        return replace(taken, cells=next(blocks_of_rows(taken.cells, n_rows)), whole=self)

    def across(self, name: str, measure: Measure[T]) -> list[T]:
        """A measure of the column: for a block, one in each part of the whole, taken once.

        What one cell shows about how to read the others must hold beyond its own block.
        """
        if (whole := self.whole) is None:
            return [measure(self, name)]
        if (name, measure) not in whole._measures:
            whole._measures[name, measure] = [measure(part, name) for part in whole.blocks(stored.BATCH_ROWS, [name])]
        measures: list[T] = whole._measures[name, measure]
        return measures

    def once(self, read: Callable[["Table"], T]) -> T:
        """What `read` gives for this table. It is kept as long as the table is."""
        if read not in self._measures:
            self._measures[read] = read(self)
        kept: T = self._measures[read]
        return kept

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
        with path.open("wb") as file:
            write_groups(self._groups(), file)

    @classmethod
    def load(cls, path: Path) -> Self:
        """A large table keeps the file open, so the path need not outlast this call."""
        try:
            cells = StoredCells.open(path.open("rb"))
            record = json.loads((cells.parquet.schema_arrow.metadata or {})[_METADATA])
            if record["version"] <= VERSION:
                return cls(
                    source=record["source"],
                    cells=_held_if_small(cells.select(cells.positions[:-1])),
                    row_numbers=cells.column(-1).to_numpy(),
                    format=record["format"],
                    warnings=tuple(record["warnings"]),
                )
        except (OSError, KeyError, ValueError) as error:
            raise InputError(f"{path} is missing, damaged, or not a table that Keirin stored.") from error
        raise InputError(
            f"{path} was stored by a newer Keirin (table format {record['version']}; this one reads up "
            f"to {VERSION}). Upgrade Keirin."
        )

    def _groups(self) -> Iterator[pa.Table]:
        record = {"version": VERSION, "source": self.source, "format": self.format, "warnings": self.warnings}
        start = 0
        for group in self.cells.groups() if isinstance(self.cells, StoredCells) else [self.cells]:
            numbered = group.append_column(_ROW_NUMBERS, pa.array(self.row_numbers[start : start + len(group)]))
            yield numbered.replace_schema_metadata({_METADATA: json.dumps(record)})
            start += len(group)

    def _position(self, name: str) -> int:
        return self._positions[self.find(name)]

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.cells.column_names)}


def _held_if_small(cells: StoredCells) -> Cells:
    held, n_bytes = [], 0
    for group in cells.groups():
        held.append(group.replace_schema_metadata())
        n_bytes += group.nbytes
        if n_bytes > stored.MOST_IN_MEMORY and len(held) < cells.parquet.num_row_groups:
            return cells
    return pa.concat_tables(held).combine_chunks()

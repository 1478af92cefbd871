"""The cells of a large table, left in a Parquet file and read a column or a block of rows at a time."""

import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import IO, Any, Self, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.cells.listed import ListedCells

MOST_IN_MEMORY = 32 << 20  # bytes
BATCH_ROWS = 1 << 14


@dataclass(frozen=True, kw_only=True, eq=False)
class StoredCells:
    """As much of an Arrow table's interface as a `Table` needs. Choosing rows or columns reads nothing."""

    parquet: Any
    column_names: list[str]
    positions: list[int]  # of those columns in the file
    rows: NDArray[np.int64] | None = None  # None: all of them

    @classmethod
    def open(cls, file: IO[bytes]) -> Self:
        """The file is closed once nothing refers to its cells."""
        import pyarrow.parquet as pq  # slow to import, and small tables have no use for it

        with ExitStack() as unless_read:
            parquet = pq.ParquetFile(unless_read.enter_context(file), pre_buffer=False)
            weakref.finalize(parquet, unless_read.pop_all().close)
        names = parquet.schema_arrow.names
        return cls(parquet=parquet, column_names=names, positions=list(range(len(names))))

    @property
    def num_rows(self) -> int:
        return int(self.parquet.metadata.num_rows) if self.rows is None else len(self.rows)

    def column(self, position: int) -> pa.ChunkedArray:
        pa.default_memory_pool().release_unused()  # or the pool keeps what the last column's work has freed
        column = self.parquet.reader.read_all([self.positions[position]], use_threads=False).column(0)
        return column if self.rows is None else column.take(self.rows)

    def select(self, positions: Sequence[int]) -> Self:
        names = [self.column_names[position] for position in positions]
        return replace(self, column_names=names, positions=[self.positions[position] for position in positions])

    def rename_columns(self, names: Sequence[str]) -> Self:
        return replace(self, column_names=list(names))

    def take(self, rows: NDArray[np.int64]) -> Self:
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    def groups(self) -> Iterator[pa.Table]:
        """The rows in order, in at least one table, none of them larger than a row group of the file."""
        sizes = [self.parquet.metadata.row_group(i).num_rows for i in range(self.parquet.num_row_groups)]
        if self.rows is None:
            yield from (self._group(index) for index in range(len(sizes)))
            return
        starts = np.cumsum([0, *sizes])
        for rows in np.array_split(self.rows, len(sizes)):
            homes = np.searchsorted(starts, rows, side="right") - 1
            pieces = [self._group(i).take(rows[homes == i] - starts[i]) for i in np.unique(homes).tolist() or [0]]
            yield pa.concat_tables(pieces).take(np.argsort(np.argsort(homes, kind="stable")))

    def batches(self) -> Iterator[pa.Table]:
        """As `groups`, but in smaller tables, and in none if there are no rows."""
        if self.rows is not None and (self.rows[1:] < self.rows[:-1]).any():
            yield from self.groups()
            return
        start = 0
        for index in range(self.parquet.num_row_groups):
            stop = start + self.parquet.metadata.row_group(index).num_rows
            if self.rows is None or len(_within(self.rows, start, stop)):
                for batch in self.parquet.reader.iter_batches(BATCH_ROWS, [index], self.positions, use_threads=False):
                    table = pa.Table.from_batches([batch]).rename_columns(self.column_names)
                    yield table if self.rows is None else table.take(_within(self.rows, start, start + len(batch)))
                    start += len(batch)
            start = stop

    def _group(self, index: int) -> pa.Table:
        group = self.parquet.reader.read_row_group(index, self.positions, use_threads=False)
        return group.rename_columns(self.column_names)


Cells: TypeAlias = "pa.Table | StoredCells | ListedCells"


def _within(rows: NDArray[np.int64], start: int, stop: int) -> NDArray[np.int64]:
    """Those of the rising `rows` that lie in the span, counted from its start."""
    return rows[np.searchsorted(rows, start) : np.searchsorted(rows, stop)] - start


def blocks_of_rows(cells: Cells, n_rows: int) -> Iterator[pa.Table]:
    """Each has exactly `n_rows`, but for the last."""
    rest = None
    for batch in cells.batches() if isinstance(cells, StoredCells) else [cells.slice()]:
        rest = batch if rest is None else pa.concat_tables([rest, batch])
        while len(rest) >= n_rows:
            yield rest[:n_rows]
            rest = rest[n_rows:]
    if rest is not None and len(rest):
        yield rest


@dataclass(frozen=True, eq=False)
class Pieces:
    """A column as arrays that follow one another. Each pass over one on disk reads it again."""

    _cells: Cells  # with that column alone

    def __iter__(self) -> Iterator[pa.Array]:
        for batch in self._cells.batches() if isinstance(self._cells, StoredCells) else [self._cells]:
            yield as_array(batch.column(0))


def head(pieces: Iterable[pa.Array], n_cells: int) -> pa.Array:
    """The first cells of a column. It reads no further."""
    cells = pa.array([], pa.string())
    for piece in pieces:
        cells = pa.concat_arrays([cells, piece[: n_cells - len(cells)]])
        if len(cells) == n_cells:
            break
    return cells


def as_array(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def write_groups(groups: Iterable[pa.Table], file: IO[bytes], **options: Any) -> None:
    """Write tables of one schema, at least one, as a Parquet file."""
    import pyarrow.parquet as pq

    with ExitStack() as stack:
        writer = None
        for group in groups:
            writer = writer or stack.enter_context(
                pq.ParquetWriter(file, group.schema, write_statistics=False, **options)
            )
            writer.write_table(group)
            del group  # or it is held while the next is gathered

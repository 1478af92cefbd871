"""Room for what is too large for memory: files in the home that have no name, and so vanish with their process."""

import io
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import chain
from operator import itemgetter
from typing import IO

import pyarrow as pa

from keirin import limits
from keirin.data.cells import stored
from keirin.data.cells.stored import Cells, StoredCells
from keirin.errors import InputError
from keirin.settings import Settings

MIB = 1 << 20
BLOCK = 4 * MIB
LARGEST_FILE = 2000 * MIB  # so that any column fits one Arrow string array
MOST_COLUMNS = 10_000  # of a file that names only the cells that it fills
MOST_CELLS = 250_000_000  # likewise
_SMALL_GROUP = MIB // 8  # for each column, since every group adds a record for each to the file's footer


def size_of(file: IO[bytes]) -> int:
    return file.seek(0, io.SEEK_END)


def read_at(file: IO[bytes], start: int, n_bytes: int = -1) -> bytes:
    file.seek(start)
    return file.read(n_bytes)


def blocks_of(file: IO[bytes], start: int = 0) -> Iterator[bytes]:
    while block := read_at(file, start, BLOCK):
        start += len(block)
        yield block


def spool(blocks: Iterable[bytes], stack: ExitStack) -> IO[bytes]:
    """The blocks as one file, which lasts as long as `stack`."""
    file: IO[bytes] = io.BytesIO()
    for block in blocks:
        file.write(block)
        if isinstance(file, io.BytesIO) and file.tell() > stored.MOST_IN_MEMORY:
            held, file = file, stack.enter_context(_scratch_file())
            file.write(held.getvalue())
            held.close()
    return file


def collect(blocks: Iterable[list[pa.Array]], source: str, *, in_small_groups: bool = False) -> Cells:
    """Join blocks of rows, at least one, into columns that are named by their position.

    Small groups take less memory, and suit rows that will be read in their order.
    """
    groups = _groups(blocks, source, in_small_groups)
    first, is_last = next(groups)
    if is_last:
        return first.combine_chunks()
    tables = chain(iter([first]), map(itemgetter(0), groups))  # chain would keep a list, and so the table
    del first
    with ExitStack() as unless_whole:
        file = unless_whole.enter_context(_scratch_file())
        stored.write_groups(tables, file, use_dictionary=False)
        unless_whole.pop_all()
    return StoredCells.open(file)


def refuse_if_too_many_columns(n_columns: int, source: str) -> None:
    """In any format."""
    if n_columns > limits.COLUMNS:
        raise InputError(
            f"{source} has {n_columns:,} columns, and the limit is {limits.COLUMNS:,}. "
            "Keep fewer features, or transpose it if each of its columns is an example."
        )


def refuse_if_too_wide(n_rows: int, n_columns: int, source: str) -> None:
    if n_columns > MOST_COLUMNS:
        raise InputError(
            f"{source} has more than {MOST_COLUMNS:,} columns, the limit for a file of its format, since Keirin "
            "holds every cell, absent ones too. Keep fewer features."
        )
    if n_rows * n_columns > MOST_CELLS:
        raise InputError(
            f"{source} has more than {MOST_CELLS:,} cells, absent ones included, the limit for a file of its "
            "format. Keep fewer features or rows."
        )


def _groups(blocks: Iterable[list[pa.Array]], source: str, are_small: bool) -> Iterator[tuple[pa.Table, bool]]:
    """Tables of about as many bytes as memory may hold, each with whether it is the last."""
    held: list[pa.Table] = []
    n_held = 0
    sizes: dict[int, int] = {}
    for columns in blocks:
        if n_held > stored.MOST_IN_MEMORY or (are_small and n_held > len(columns) * _SMALL_GROUP):
            yield pa.concat_tables(held), False
            held, n_held = [], 0
        held.append(pa.Table.from_arrays(columns, names=[str(i) for i in range(len(columns))]))
        for position, column in enumerate(columns):
            n_held += (n_bytes := column.nbytes)
            sizes[position] = sizes.get(position, 0) + n_bytes - 4 * len(column)
        if max(sizes.values()) > LARGEST_FILE or sum(sizes.values()) > 4 * LARGEST_FILE:
            raise InputError(
                f"{source} is too large as text: the limit is {LARGEST_FILE // MIB:,} MiB for a column, and four "
                "times that for the table. Use fewer rows."
            )
    yield pa.concat_tables(held), True


def _scratch_file() -> IO[bytes]:
    return tempfile.TemporaryFile(dir=Settings.from_environment().folder("tmp"))

"""A column of images or sounds. A cell names a file that came with the table, or is a data URI."""

import base64
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.missing_and_boolean import MISSING
from keirin.data.cells.table import Table
from keirin.errors import InputError

DATA_URI = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Media:
    kind: str
    size: int  # the side of the images, or the rate of the sounds, as they are decoded
    files: pa.Array  # not yet decoded. An empty one is a gap
    rows: NDArray[np.int64]
    cite: Callable[[int], str]  # of a file

    @classmethod
    def of(cls, table: Table, name: str, kind: str, size: int) -> Self:
        return cls(kind, size, files_of(table, name), np.arange(len(table)), partial(table.cite, name))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: NDArray[np.int64]) -> Self:
        return replace(self, rows=self.rows[rows])

    def lengths(self) -> NDArray[np.int64]:
        return np.asarray(pc.binary_length(self.files).to_numpy()[self.rows], np.int64)


def is_gap(cell: str) -> bool:
    return len(cell) < 20 and cell.lower() in MISSING | {"na"}


def files_of(table: Table, name: str) -> pa.Array:
    if (attached := table.attached(name)) is not None:
        return attached
    return pa.array(
        [inline_file(table, name, row, cell) for row, cell in enumerate(table.text(name))], pa.large_binary()
    )


def inline_file(table: Table, name: str, row: int, cell: str) -> bytes:
    if is_gap(cell):
        return b""
    if not (opening := DATA_URI.match(cell)):
        raise InputError(
            f"{table.cite(name, row)} is no file that came with the table. Give a folder or an archive that holds the "
            "table and its files, or write each file in its cell as a data URI. No URL is fetched."
        )
    try:
        return base64.b64decode(cell[opening.end() :])
    except ValueError:
        raise InputError(f"{table.cite(name, row)} is a data URI whose base64 is damaged.") from None

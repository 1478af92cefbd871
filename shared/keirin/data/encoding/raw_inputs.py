"""Images and raw bytes as a net's inputs: one large array, perhaps memory-mapped, and which of its rows are meant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from keirin.plugins.learner import Inputs

IMAGES = "images"
BYTES = "bytes:"  # alone it names the contents of files, and before a column's name that column's text
_PREFIXES = {"text": BYTES, "image": "pixels:", "audio": "frames:"}  # likewise


def input_key(kind: str, column: str) -> str:
    """Of the `Contents` of a column or, if that is "", of a folder. An empty one stands for a gap."""
    return _PREFIXES[kind] + column


@dataclass(frozen=True, eq=False)
class Images:
    pixels: NDArray[np.uint8]  # (n, height, width, channels)
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, pixels: NDArray[np.uint8]) -> Self:
        return cls(pixels, np.arange(len(pixels)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: NDArray[np.int64] | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def of_all_parts(self) -> Self:
        return self.of(self.pixels)


@dataclass(frozen=True, eq=False)
class Contents:
    data: NDArray[np.uint8]
    offsets: NDArray[np.int64]  # row i is data[offsets[i] : offsets[i + 1]]
    rows: NDArray[np.int64]

    @classmethod
    def of(cls, contents: Sequence[bytes]) -> Self:
        offsets = np.cumsum([0, *map(len, contents)], dtype=np.int64)
        return cls(np.frombuffer(b"".join(contents), np.uint8), offsets, np.arange(len(contents)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: NDArray[np.int64] | slice) -> Self:
        return replace(self, rows=self.rows[rows])

    def of_all_parts(self) -> Self:
        return replace(self, rows=np.arange(len(self.offsets) - 1))

    def __iter__(self) -> Iterator[bytes]:
        return (self.data[self.offsets[row] : self.offsets[row + 1]].tobytes() for row in self.rows.tolist())

    def lengths(self) -> NDArray[np.int64]:
        return self.offsets[self.rows + 1] - self.offsets[self.rows]


def first_rows(inputs: Inputs, n_rows: int) -> Inputs:
    rows = slice(n_rows)
    return {key: given[rows] if isinstance(given, np.ndarray) else given.take(rows) for key, given in inputs.items()}

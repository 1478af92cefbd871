"""Free text as hashed n-grams: words, pairs of words and runs of three characters.

Packed models hold bucket numbers, so any change to the hashing needs a new model format.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.categories import plain_texts
from keirin.data.cells.missing_and_boolean import MISSING
from keirin.data.cells.scripts import are_marks, are_unspaced, code_points

_BITS = 20
N_BUCKETS = 3 << _BITS  # words first, then pairs, then runs of characters
N_WORD_BUCKETS = 2 << _BITS
_LONGEST = 10_000  # characters of a cell that count
_BLOCK = 500_000  # characters hashed at a time


@dataclass(frozen=True, eq=False)
class Texts:
    cells: pa.Array  # folded and cut short; empty for a gap
    written: pa.Array  # as the file has them
    by_script: bool = False  # combining marks are letters, and each letter of an unspaced script is a word

    @classmethod
    def of(cls, cells: pa.Array, *, by_script: bool = False) -> Self:
        plain = pc.utf8_slice_codeunits(plain_texts(cells), 0, _LONGEST)
        return cls(pc.if_else(pc.is_in(plain, pa.array(MISSING | {"na"}, pa.string())), "", plain), cells, by_script)

    def __len__(self) -> int:
        return len(self.cells)

    def take(self, rows: NDArray[np.int64]) -> Self:
        return replace(self, cells=self.cells.take(rows), written=self.written.take(rows))

    def lengths(self) -> NDArray[np.int64]:
        return np.asarray(pc.utf8_length(self.cells).to_numpy(), np.int64)

    def grams(self) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64]]]:
        """A block of rows at a time, the row and the bucket of each n-gram."""
        blocks = np.cumsum(self.lengths() + 3) // _BLOCK
        starts = np.flatnonzero(np.diff(blocks, prepend=-1)).tolist()
        for start, stop in zip(starts, [*starts[1:], len(self)], strict=False):
            rows, buckets = _hashed(self.cells[start:stop].to_pylist(), self.by_script)
            yield rows + start, buckets


def _hashed(texts: list[str], by_script: bool) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    codes = code_points("".join(f" {text} " for text in texts))
    characters, points = codes.view("<U1"), codes.astype(np.uint64)
    rows = np.repeat(np.arange(len(texts)), [len(text) + 2 for text in texts])

    letters = np.flatnonzero(np.strings.isalnum(characters) | (by_script and are_marks(codes)))
    opens = np.diff(letters, prepend=-2) > 1
    if by_script:
        alone = are_unspaced(codes[letters])
        opens |= alone | np.roll(alone, 1)
    starts = np.flatnonzero(opens)
    places = (np.arange(len(letters)) - starts[np.cumsum(opens) - 1]).astype(np.uint64)
    words = np.add.reduceat(mixed(points[letters] | places << np.uint64(21)), starts)
    word_rows = rows[letters[starts]]
    paired = word_rows[1:] == word_rows[:-1]
    pairs = (mixed(words[:-1]) + words[1:])[paired]

    points[np.strings.isdigit(characters)] = ord("0")  # so that runs show a number's shape
    inside = rows[2:] == rows[:-2]
    runs = (points[:-2] << np.uint64(42) | points[1:-1] << np.uint64(21) | points[2:])[inside]

    buckets = [
        (mixed(hashes) >> np.uint64(64 - _BITS)).astype(np.int64) + (sort << _BITS)
        for sort, hashes in enumerate((words, pairs, runs))
    ]
    return np.concatenate([word_rows, word_rows[1:][paired], rows[2:][inside]]), np.concatenate(buckets)


def mixed(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014)."""
    values = (values ^ values >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ values >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return values ^ values >> np.uint64(31)

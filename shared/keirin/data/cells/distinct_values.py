"""A column's distinct cells, counted and read as numbers: the evidence for its kind."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.categories import PADDED, categories
from keirin.data.cells.missing_and_boolean import MISSING_NUMBER
from keirin.data.cells.numbers import matches, parse_numbers
from keirin.data.cells.table import Table

STRAY_SHARE = 0.05
FEW_LEVELS = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class DistinctValues:
    """Every array but `rows` has one entry per distinct cell, in order of first appearance."""

    cells: pa.Array
    counts: NDArray[np.int64]
    rows: NDArray[np.int32]  # per row, the index of its cell
    mark: str
    keeps_zeros: bool = False  # in front of a category's digits

    @classmethod
    def of(cls, table: Table, name: str) -> Self:
        encoded = table.column(name).dictionary_encode()
        rows = encoded.indices.to_numpy()
        return cls(cells=encoded.dictionary, counts=np.bincount(rows), rows=rows, mark=table.decimal_mark(name))

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        return parse_numbers(self.cells, self.mark)

    @cached_property
    def is_number(self) -> NDArray[np.bool_]:
        return np.isfinite(self.numbers)

    @cached_property
    def is_word(self) -> NDArray[np.bool_]:
        """Neither a number nor a way of saying that there is none."""
        unread = np.isnan(self.numbers)
        return unread & ~self.among(MISSING_NUMBER) if unread.any() else unread

    @cached_property
    def spellings(self) -> list[str]:
        spellings: list[str] = self.cells.to_pylist()
        return spellings

    @cached_property
    def categories(self) -> list[str]:
        words: list[str] = categories(self.cells, self.mark, keeps_zeros=self.keeps_zeros).to_pylist()
        return words

    @cached_property
    def is_padded(self) -> NDArray[np.bool_]:
        return matches(self.cells, f"^'?{PADDED}'?$")

    def with_telling_zeros(self) -> Self:
        """Zeros in front are part of a category if the column writes one number in several widths: 1, 01, 001."""
        if not self.is_padded.any():
            return self
        digits = pc.utf8_trim(self.cells.filter(matches(self.cells, r"^'?\d+'?$")), "'").unique()
        return replace(self, keeps_zeros=len(pc.utf8_ltrim(digits, "0").unique()) < len(digits))

    def among(self, words: frozenset[str]) -> NDArray[np.bool_]:
        found = pc.is_in(pc.ascii_lower(self.cells), pa.array(words, pa.string()))
        return np.asarray(found.to_numpy(zero_copy_only=False))

    def count(self, chosen: NDArray[np.bool_]) -> int:
        return int(self.counts[chosen].sum())

    def first_row(self, chosen: NDArray[np.bool_]) -> int:
        return int(np.argmax(chosen[self.rows]))

    def holds_numbers(self) -> bool:
        """Whether the column was meant to be numbers, so that any word in it is a mistake."""
        n_numbers, n_words = self.count(self.is_number), self.count(self.is_word)
        if n_words == 0:
            return n_numbers > 0
        if n_words > max(1, STRAY_SHARE * (n_numbers + n_words)) or n_numbers < 5:
            return False
        if self.is_number.sum() <= FEW_LEVELS and self.counts[self.is_word].min() >= 3:
            return False  # a scale such as 0, 1, 2, 3+
        # Codes such as 250.1 and V57 share a column in many classifications.
        return n_words < 5 or not matches(self.cells.filter(self.is_word), r"^[A-Za-z]+-?\d[\d.]*$").all()

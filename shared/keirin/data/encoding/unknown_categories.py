"""Notices categories that an encoder does not know, which most often means that a file spells them another way."""

from collections.abc import Container, Iterable
from itertools import filterfalse
from typing import Any

import numpy as np

from keirin.data.cells.table import Table
from keirin.data.cells.values import features_in_blocks
from keirin.data.encoding.encoder import CategoricalColumn, Encoder
from keirin.data.encoding.transform import Cells, codes_of
from keirin.data.profile import Profile
from keirin.errors import quoted

# New values are no news in a column that has many or often had new ones, or in a few rows of a long file.
_MOST_CATEGORIES = 64
_SMALLEST_SHARE = 0.05
_SUSPECT_SHARE = _SMALLEST_SHARE / 5  # of a sample


def unknown_categories(table: Table, profile: Profile, encoder: Encoder) -> dict[str, str]:
    """A warning for each column in which they are common."""
    return UnknownCategories(profile, encoder).counted(table)


class UnknownCategories:
    def __init__(self, profile: Profile, encoder: Encoder) -> None:
        settled = (c for c in encoder.categorical if c.rare_share < _SMALLEST_SHARE / 2)
        self._profile, self._known = profile, {c.name: c for c in settled if len(c.categories) <= _MOST_CATEGORIES}

    def warnings(self, table: Table, sample: Cells, n_rows: int) -> dict[str, str]:
        """As `counted`. The table is read only for the columns that a `sample` of that many of its rows points to."""
        found = {name: unknown for name, column in self._known.items() if (unknown := _unknown(sample[name], column))}
        if not found:
            return {}
        if n_rows == len(table):
            return _worded(table, ((name, len(unknown), unknown[0]) for name, unknown in found.items()))
        return self.counted(table, [name for name, unknown in found.items() if len(unknown) > _SUSPECT_SHARE * n_rows])

    def counted(self, table: Table, only: Container[str] | None = None) -> dict[str, str]:
        counts = []
        for name, blocks in features_in_blocks(table, self._profile, only=self._known if only is None else only):
            count, first = 0, ""
            for cells in blocks:
                if unknown := _unknown(cells, self._known[name]):
                    count, first = count + len(unknown), first if count else unknown[0]
            counts.append((name, count, first))
        return _worded(table, counts)


def _unknown(cells: Any, column: CategoricalColumn) -> list[str]:
    if not isinstance(cells, list):
        cells = cells.filter(np.equal(codes_of(cells, column), 0)).drop_null().to_pylist()
    return [*filter(None, filterfalse(column.codes.__contains__, cells))]


def _worded(table: Table, counts: Iterable[tuple[str, int, str]]) -> dict[str, str]:
    return {
        name: f"{table.source}, column {quoted(name)}: {count:,} of {len(table):,} rows have a value that "
        f"the model does not know, such as {quoted(first)}. They count as missing."
        for name, count, first in counts
        if count > _SMALLEST_SHARE * len(table)
    }

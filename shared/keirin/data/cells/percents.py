"""Percentages across formats: a workbook stores as 0.12 what its CSV export writes as `12%`, which reads as 12."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.table import Measure, Table
from keirin.data.profile import Profile

_FACTOR = 100
_GAP = 20  # numbers this much smaller than the training file's are fractions, not small percentages


def largest_percentage(cells: pa.Array, numbers: NDArray[np.float64]) -> float | None:
    """None unless the column is written with percent signs."""
    return float(np.abs(numbers[np.isfinite(numbers)]).max(initial=0)) if _are_signed(cells) else None


def as_trained(
    numbers: NDArray[np.float64], table: Table, name: str, trained: str, profile: Profile, *, reach: Measure[float]
) -> NDArray[np.float64]:
    """The numbers of column `name` on the scale of the training file's column `trained`.

    `reach` gives the size of the column's largest number.
    """
    largest = profile.format.get("percents", {}).get(trained)
    if largest is None:
        was_stored = profile.format.get("type") == "excel"
        return numbers / _FACTOR if was_stored and any(table.across(name, _has_signs)) else numbers
    is_stored = table.format.get("type") == "excel" and not any(table.across(name, _has_signs))
    return numbers * _FACTOR if is_stored and max(table.across(name, reach)) <= largest / _GAP else numbers


def _has_signs(table: Table, name: str) -> bool:
    return _are_signed(table.column(name))


def _are_signed(cells: pa.Array) -> bool:
    return bool(pc.any(pc.ends_with(cells, "%")).as_py())

"""Numbers such as -9999 and 1e20, which instruments and old databases write where they have no value."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

# A number is a fill value if it is at least this share of one: float32 and print both change the last digits.
LEAST_SHARE = 0.999

_NINES = [round(10.0**n - short, 3) for n in range(2, 15) for short in (1, 0.1, 0.01, 0.001)]
_INTEGER_LIMITS = [2.0**bits - short for bits in (15, 16, 31, 32, 63, 64) for short in (0, 1)]
_WRITTEN = np.array([*_NINES, *_INTEGER_LIMITS, *(float(f"1e{n}") for n in range(15, 30)), 999.25])
_CUSTOMARY = np.union1d(_WRITTEN, _WRITTEN.astype(np.float32))
_HUGE = 1e30  # from here on, every number is customary
_MOST_FILL_VALUES = 4
# How far from the column's other numbers a fill value lies, in widths of their range.
_REPEATED_GAP, _SINGLE_GAP = 5, 100


def find_fill_values(numbers: NDArray[np.float64], counts: NDArray[np.int64]) -> list[float]:
    """Those of a column's distinct numbers that are customary fill values, and stand apart from the others."""
    sizes = np.abs(numbers)
    suspect = (sizes >= _HUGE) | (_CUSTOMARY.take(np.searchsorted(_CUSTOMARY, sizes), mode="clip") == sizes)
    others = numbers[~suspect]
    if not suspect.any() or not len(others) or (lowest := others.min()) == (highest := others.max()):
        return []
    suspects = numbers[suspect]
    gaps = np.where(suspects > 0, suspects - highest, lowest - suspects)
    is_repeated = counts[suspect] > 1
    is_far = gaps > np.where(is_repeated, _REPEATED_GAP, _SINGLE_GAP) * (highest - lowest)
    is_only_negative = is_repeated & (suspects < 0) & (lowest >= 0)
    found = np.unique(suspects[(is_far | is_only_negative) & (gaps > sizes[suspect] / 2)])
    return found.tolist() if len(found) <= _MOST_FILL_VALUES else []


def are_fill_values(numbers: NDArray[np.float64], fill_values: Sequence[float]) -> NDArray[np.bool_]:
    """What lies beyond a fill value is no measurement either."""
    found = np.zeros(len(numbers), bool)
    for value in fill_values:
        found |= numbers / value >= LEAST_SHARE
    return found

"""The numbers that a date becomes. Trees cut the counts; sines and cosines show a net that a cycle's ends meet."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.time_zones import Moments

TIME = "time"
_COUNTS = ("year", "month", "day", "weekday", "day of year", "hour", "minute")
_PERIODS = {"day of year": 365.25, "weekday": 7, "hour": 24}
_DAY = 86_400


def varying_parts(moments: Moments) -> Iterator[str]:
    """The names of the parts that tell these moments apart. Time itself is always the first."""
    yield TIME
    known = moments[~np.isnat(moments)]
    for part in _COUNTS if len(known) else ():
        values = calendar_part(known, part)
        lowest, highest = values.min(), values.max()
        if lowest < highest:
            yield part
        if part in _PERIODS and ((lowest < values) & (values < highest)).any():
            yield from (f"sin {part}", f"cos {part}")


def calendar_part(moments: Moments, part: str) -> NDArray[np.float64]:
    """NaN where a moment is missing."""
    wave, _, cycle = part.partition(" ")
    if wave in ("sin", "cos"):
        angles = calendar_part(moments, cycle) * (2 * np.pi / _PERIODS[cycle])
        return np.asarray(np.sin(angles) if wave == "sin" else np.cos(angles), np.float64).round(6)
    return np.where(np.isnat(moments), np.nan, _count(moments, part))


def _count(moments: Moments, part: str) -> NDArray[np.int64]:
    seconds = moments.view(np.int64)
    match part:
        case "year":
            return moments.astype("M8[Y]").view(np.int64) + 1970
        case "month":
            return moments.astype("M8[M]").view(np.int64) % 12 + 1
        case "day" | "day of year":
            start = moments.astype("M8[M]" if part == "day" else "M8[Y]")
            return seconds // _DAY - start.astype("M8[D]").view(np.int64) + 1
        case "weekday":
            return (seconds // _DAY + 3) % 7  # Monday is 0
        case "hour":
            return seconds % _DAY // 3600
        case "minute":
            return seconds % 3600 // 60
    return seconds

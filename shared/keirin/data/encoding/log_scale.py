"""A logarithmic scale for a column whose far-out numbers would squeeze all the others into one standardised value."""

import numpy as np
from numpy.typing import NDArray

from keirin.data.encoding.encoder import LogScale

_MOST_ROWS = 2000  # that show where most numbers lie
_MOST_DEVIATION = 100  # in units


def fit_log_scale(values: NDArray[np.float64]) -> LogScale | None:
    """None for an ordinary column. Each distinct value counts once, since one of them often fills most rows."""
    distinct = np.unique(values[:: -(-len(values) // _MOST_ROWS)])
    if len(distinct) < 3:
        distinct = np.unique(values)
    centre = distinct[len(distinct) // 2]
    unit = np.sort(np.abs(distinct - centre))[len(distinct) // 2]
    return LogScale(float(centre), float(unit)) if values.std() > _MOST_DEVIATION * unit > 0 else None


def on_log_scale(numbers: NDArray[np.float64], scale: LogScale | None) -> NDArray[np.float64]:
    """Nearly linear within a unit of the centre, and logarithmic beyond. The numbers keep their order."""
    if scale is None:
        return numbers
    distances = numbers - scale.centre
    return np.asarray(np.sign(distances) * (np.log(np.abs(distances) + scale.unit) - np.log(scale.unit)))

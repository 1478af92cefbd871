"""The `y` of `fit(X, y)`: one label for each row, or several."""

import re
from typing import Any

import numpy as np

from keirin.data.reading.frames import Column, Frame, frame_of, is_row, single_column
from keirin.errors import InputError, quoted, warn_of

_FRACTION = re.compile(r"\[-?\d+\.\d")  # that opens a list


def label_column(values: Any, source: str, n_rows: int) -> Column:
    """Several to a row come as a list for each row, or as a table with a column of 0 and 1 for each label."""
    if isinstance(values, list | tuple) and all(map(is_row, values)):
        widths = set(map(len, values))
        if widths == {1}:
            values = [row[0] for row in values]
        elif len(widths) == 1 and all(cell in (0, 1) for row in values for cell in row):
            values = np.array(values)
    shape = tuple(getattr(values, "shape", ()))
    if len(shape) == 2 and shape[1] > 1 and (frame := frame_of(values)) is not None:
        values = _listed(frame, source)
    column = single_column(values, source, n_rows, may_nest=True)
    if column.was_nested and any(_FRACTION.match(str(cell)) for cell in column.values):
        raise _not_labels(source)
    return column


def _listed(indicators: Frame, source: str) -> list[list[str]]:
    matrix = np.array([column.values for column in indicators.columns], object).T
    if not ((are_set := matrix == 1) | (matrix == 0)).all():
        raise _not_labels(source)
    names = np.array(indicators.names)
    if source == "y" and len(unused := names[~are_set.any(axis=0)].tolist()):
        shown = ", ".join(map(quoted, unused[:5]))
        warn_of([f"Labels that no row of y has ({len(unused):,}) are left out of the model: {shown}."], stacklevel=6)
    return [names[row].tolist() for row in are_set]


def _not_labels(source: str) -> InputError:
    return InputError(
        f"{source} must hold a single value for each row, or several labels: as a list for each row, or as a column "
        "of 0 and 1 for each label. For several quantities, fit a model for each."
    )

"""How much each row of a table counts, by its weight column."""

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.column_names import match_names
from keirin.data.cells.numbers import parse_numbers
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.errors import InputError, quoted


def row_weights(table: Table, profile: Profile) -> NDArray[np.float64] | None:
    """How much each row counts, with a mean of 1. None if the dataset has no weight column, or this table lacks it."""
    weights = written_weights(table, profile)
    return None if weights is None else mean_of_one(weights, f"{table.source}, column {quoted(profile.weight)}")


def written_weights(table: Table, profile: Profile) -> NDArray[np.float64] | None:
    if profile.weight is None or (name := match_names(profile.names, table.names).get(profile.weight)) is None:
        return None
    weights = parse_numbers(table.column(name), table.decimal_mark(name))
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise InputError(f"{table.cite(name, int(np.argmax(bad)))} is not a weight. Give a number, 0 or more.")
    return weights


def mean_of_one(weights: NDArray[np.float64], where: str) -> NDArray[np.float64]:
    if not len(weights):
        return weights
    if not weights.any():
        raise InputError(f"{where}: every weight is 0. Give some rows a weight above 0.")
    shares = weights / weights.max()  # so that their sum cannot overflow
    return np.asarray(shares / shares.mean())

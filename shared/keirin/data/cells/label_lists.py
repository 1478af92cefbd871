"""A cell that lists several labels: with a separator between them, or in brackets as JSON and Python write a list."""

import json
import re
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.categories import category
from keirin.data.cells.distinct_values import DistinctValues
from keirin.data.cells.missing_and_boolean import MISSING
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.targets import BRACKETS

_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")


def is_bracketed(cell: str) -> bool:
    return cell.startswith("[") and cell.endswith("]")


def labels_in(cell: str, separator: str) -> dict[str, str]:
    """Each one's spelling, by its folded form. An empty cell has none."""
    if cell.lower() in MISSING | {"na"}:
        return {}
    items = _items(cell) if is_bracketed(cell) else [cell] if separator == BRACKETS else cell.split(separator.strip())
    return {category(item, "."): item.strip() for item in items if item.strip()}


def _items(cell: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        return [str(item) for item in json.loads(cell) if item is not None]
    return ["".join(groups) for groups in _ITEM.findall(cell[1:-1])]


def label_matrix(table: Table, name: str, profile: Profile) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """(n_rows, n_labels), and for each row whether it has a label that is none of those."""
    places = {category(spelling, "."): place for place, spelling in enumerate(profile.classes)}
    distinct = DistinctValues.of(table, name)
    matrix = np.zeros((len(distinct.cells), len(places) + 1), np.uint8)
    for row, cell in zip(matrix, distinct.spellings, strict=True):
        row[[places.get(label, -1) for label in labels_in(cell, profile.target.separator)]] = 1
    return matrix[distinct.rows, :-1], matrix[distinct.rows, -1] > 0


def rarest_labels(matrix: NDArray[np.uint8], profile: Profile) -> NDArray[np.float64]:
    """A row without any counts as one of the commonest."""
    by_rarity = np.argsort(list(profile.classes.values()), kind="stable")
    return np.array(by_rarity[np.where(matrix.any(axis=1), matrix[:, by_rarity].argmax(axis=1), -1)], np.float64)

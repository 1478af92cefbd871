"""A cell that lists several labels: with a separator between them, or in brackets as programs write a list."""

import json
import re
from collections.abc import Container
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.categories import category
from keirin.data.cells.distinct_values import DistinctValues
from keirin.data.cells.missing_and_boolean import MISSING
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.errors import quoted
from keirin.targets import BRACKETS

SEPARATORS = "|;；,，、"  # a later one is likelier to be part of a label
LIST = r"\[.*\]|\(.*\)|\{.*\}|set\(\)"

_LIST = re.compile(LIST, re.DOTALL)
_SPACED_NUMBERS = re.compile(r"[\d\s.-]+")  # as NumPy prints them
_ITEM = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,'"][^,]*)""")


def labels_in(cell: str, separator: str) -> dict[str, str]:
    """Each one's spelling, by its folded form. An empty cell has none."""
    if cell.lower() in MISSING | {"na"}:
        return {}
    if _LIST.fullmatch(cell) and (separator == BRACKETS or cell.startswith("[")):
        items = _items(cell)
    else:
        items = [cell] if separator == BRACKETS else cell.split(separator.strip() or None)
    return {category(item, "."): item.strip() for item in items if item.strip()}


def _items(cell: str) -> list[str]:
    with suppress(ValueError, RecursionError):
        if isinstance(listed := json.loads(cell), list):
            return [str(item) for item in listed if item is not None]
    inner = cell.removeprefix("set")[1:-1]
    return inner.split() if _SPACED_NUMBERS.fullmatch(inner) else ["".join(groups) for groups in _ITEM.findall(inner)]


def _as_known(cell: str, separator: str, known: Container[str]) -> dict[str, str]:
    """A later file may list its labels in another way than the training file did."""
    own = labels_in(cell, separator)
    if all(label in known for label in own):
        return own
    readings = [own, *(labels_in(cell, other) for other in (BRACKETS, *SEPARATORS))]
    return max(readings, key=lambda labels: (sum(label in known for label in labels), not labels))


def nested_warnings(names: list[str], source: str) -> list[str]:
    return [f"{source}, column {quoted(name)} holds lists or objects. Each is read as text." for name in names[:10]]


def label_matrix(table: Table, name: str, profile: Profile) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
    """(n_rows, n_labels), and for each row whether it has a label that is none of those."""
    places = {category(spelling, "."): place for place, spelling in enumerate(profile.classes)}
    distinct, separator = DistinctValues.of(table, name), profile.target.separator
    matrix = np.zeros((len(distinct.cells), len(places) + 1), np.uint8)
    for row, cell in zip(matrix, distinct.spellings, strict=True):
        row[[places.get(label, -1) for label in _as_known(cell, separator, places)]] = 1
    return matrix[distinct.rows, :-1], matrix[distinct.rows, -1] > 0


def rarest_labels(matrix: NDArray[np.uint8], profile: Profile) -> NDArray[np.float64]:
    """A row without any counts as one of the commonest."""
    by_rarity = np.argsort(list(profile.classes.values()), kind="stable")
    return np.array(by_rarity[np.where(matrix.any(axis=1), matrix[:, by_rarity].argmax(axis=1), -1)], np.float64)

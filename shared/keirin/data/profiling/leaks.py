"""Notices columns that give the label away. It looks at a sample, and only ever warns."""

import shlex

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.cells.calendar_parts import TIME, calendar_part
from keirin.data.cells.table import Table
from keirin.data.cells.values import feature_cells
from keirin.data.profile import Profile
from keirin.errors import printable, quoted

Floats = NDArray[np.float64]

_MOST_ROWS = 4000
_MOST_CELLS = 2_000_000
_FEWEST_ROWS = 50
_FEWEST_CHANGES = 20  # of class between neighbouring rows, as chance would have them
_MOST_LEFT = {"classes": 0.03, "quantity": 0.005}  # the share of the label's variety that a leak leaves unexplained
_MOST_TERMS = 6
_MOST_NAMED = 5


def leak_warnings(table: Table, profile: Profile, labels: Floats) -> list[str]:
    labelled = np.flatnonzero(~np.isnan(labels))
    if len(labelled) < _FEWEST_ROWS:
        return []
    random = np.random.RandomState(0)
    most = min(_MOST_ROWS, max(4 * _FEWEST_ROWS, _MOST_CELLS // len(profile.features)))
    rows = labelled if len(labelled) <= most else labelled[np.unique(random.randint(len(labelled), size=most))]
    shuffled = random.permutation(len(rows))  # a file sorted by its label must not look like a leak
    labels = labels[rows][shuffled]
    kinds = {column.name: column.kind for column in profile.features if column.name not in profile.contents}
    cells = feature_cells(table.take(rows), profile, only=kinds)
    columns = {name: _sortable(column, random)[shuffled] for name, column in cells.items()}

    is_regression = profile.target.is_regression
    alone = [name for name, values in columns.items() if _tells_alone(values, labels, is_regression=is_regression)]
    warnings = [_warning([name], profile.label) for name in alone[:_MOST_NAMED]]
    if len(alone) > _MOST_NAMED:
        warnings.append(f"{len(alone) - _MOST_NAMED:,} more columns give the label away too.")
    numbers = {name: values for name, values in columns.items() if kinds[name] == "numeric" and name not in alone}
    if is_regression and numbers and (terms := _linear_mix(numbers, labels)):
        warnings.append(_warning(terms, profile.label))
    return warnings


def _sortable(column: "NDArray[np.generic] | pa.DictionaryArray", random: np.random.RandomState) -> Floats:
    if isinstance(column, np.ndarray):
        return calendar_part(column.view("M8[s]"), TIME) if column.dtype.kind == "M" else np.asarray(column, np.float64)
    places = random.permutation(len(column.dictionary) + 1).astype(np.float64)
    return np.asarray(places[column.indices.fill_null(-1).to_numpy()])


def _tells_alone(values: Floats, labels: Floats, *, is_regression: bool) -> bool:
    """Whether rows that are neighbours in this column have the same label, or nearly so."""
    _, levels, counts = np.unique(labels, return_inverse=True, return_counts=True)
    in_order = levels[np.argsort(values, kind="stable")]
    if is_regression:
        ranks = (np.cumsum(counts) - counts / 2)[in_order]
        return bool(np.mean(np.diff(ranks) ** 2) < _MOST_LEFT["quantity"] * 2 * ranks.var())
    unavoidable = len(counts) - 1
    by_chance = len(labels) - np.sum(counts**2) / len(labels) - unavoidable
    changes = np.count_nonzero(np.diff(in_order)) - unavoidable
    return bool(by_chance >= _FEWEST_CHANGES and changes <= _MOST_LEFT["classes"] * by_chance)


def _linear_mix(columns: dict[str, Floats], labels: Floats) -> list[str]:
    """A few columns of which the label is a weighted sum, found by forward selection, or none."""
    terms = np.column_stack([_centred(values) for values in columns.values()])
    target = _centred(labels)
    tolerance = 0.01 * np.subtract(*np.quantile(target, [0.9, 0.1]))

    def fits(chosen: list[int]) -> bool:
        misses = target - terms[:, chosen] @ np.linalg.lstsq(terms[:, chosen], target)[0]
        return bool(misses.std() < 0.01 * target.std() and np.quantile(np.abs(misses), 0.9) < tolerance)

    chosen: list[int] = []
    rest = terms.copy()  # what the chosen columns leave of each
    while len(chosen) < min(_MOST_TERMS, len(columns)):
        sizes = np.maximum((rest**2).sum(axis=0), 1e-12)
        best = int(np.argmax((target @ rest) ** 2 / sizes))
        chosen.append(best)
        if fits(chosen):
            for term in chosen[:-1]:
                if fits(fewer := [other for other in chosen if other != term]):
                    chosen = fewer
            return [name for index, name in enumerate(columns) if index in chosen]
        rest -= np.outer(rest[:, best], rest[:, best] @ rest / sizes[best])
    return []


def _centred(values: Floats) -> Floats:
    """Within -2..2. A gap counts as 0, as it does in a spreadsheet's sum."""
    filled = np.nan_to_num(values)
    scaled = filled / (np.abs(filled).max() or 1)
    return np.asarray(scaled - scaled.mean())


def _warning(names: list[str], label: str) -> str:
    drops = " ".join(f"--drop {printable(shlex.quote(name))}" for name in names)
    if len(names) == 1:
        finding = f"Column {quoted(names[0])} gives the label away: it alone all but settles {quoted(label)}. If it is"
    else:
        listed = f"{', '.join(map(quoted, names[:-1]))} and {quoted(names[-1])}"
        finding = f"Columns {listed} give the label away: {quoted(label)} is a weighted sum of them. If they are"
    return f"{finding} not known at the time of predicting, pass {drops}."

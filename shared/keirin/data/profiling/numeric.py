"""What a column of numbers holds beside quantities: gaps in disguise, far-out cells, or codes."""

from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from keirin.data.cells.distinct_values import FEW_LEVELS, DistinctValues
from keirin.data.cells.fill_values import are_fill_values, find_fill_values
from keirin.data.cells.missing_and_boolean import INFINITE
from keirin.data.cells.numbers import UNITS, matches
from keirin.data.cells.percents import largest_percentage
from keirin.data.cells.table import Table
from keirin.data.profiling.finding import Finding, ignored, kind_flag
from keirin.errors import quoted

_FAR_OUT = 1000  # widths of the other numbers' range
_LONG_TAIL = 3  # likewise. Numbers that thin out so gradually are no mistakes
_MOST_FAR_OUT = 5  # different numbers at each end


def as_numbers(table: Table, name: str, distinct: DistinctValues) -> Finding:
    missing = distinct.count(~distinct.is_number & ~distinct.is_word)
    if distinct.is_word.any():
        return Finding(kind="numeric", missing=missing, stray_row=distinct.first_row(distinct.is_word))
    numbers = distinct.numbers[distinct.is_number]
    if not len(numbers):
        return ignored(name, "constant", missing, "has no values")
    if missing == 0 and numbers.min() == numbers.max():
        return ignored(name, "constant", 0, "has the same value in every row")
    return Finding(
        kind="numeric",
        missing=missing,
        warnings=number_warnings(table, name, distinct),
        in_thousands=bool(np.abs(numbers).max() >= 1000 and (numbers == np.floor(numbers)).all()),
        largest_percentage=largest_percentage(distinct.cells, numbers),
    )


def number_warnings(table: Table, name: str, distinct: DistinctValues) -> tuple[str, ...]:
    """What reading a column as numbers loses."""
    warnings = []
    if not distinct.is_number.all() and (infinite := np.isinf(distinct.numbers) | distinct.among(INFINITE)).any():
        cell = table.cite(name, distinct.first_row(infinite))
        warnings.append(f"{cell} is not finite. Such cells ({distinct.count(infinite):,}) count as missing.")
    signed = distinct.cells.filter(matches(distinct.cells, f"[{UNITS}]"))
    if len(signed) and len(units := [u for u in UNITS if pc.any(pc.match_substring(signed, u)).as_py()]) > 1:
        warnings.append(f"Column {quoted(name)} mixes {' and '.join(units)}. Its numbers are read as written.")
    return tuple(warnings)


def without_fill_values(table: Table, name: str, distinct: DistinctValues, finding: Finding) -> Finding:
    values = find_fill_values(distinct.numbers[distinct.is_number], distinct.counts[distinct.is_number])
    if not values:
        return replace(finding, warnings=(*finding.warnings, *_far_out_warnings(table, name, distinct)))
    filled = distinct.is_number & are_fill_values(distinct.numbers, values)
    warning = (
        f"{table.cite(name, distinct.first_row(filled))} looks like a fill value, which stands for no value. Such "
        f"cells ({distinct.count(filled):,}) count as missing. If they are real, pass {kind_flag(name, 'numeric')}."
    )
    missing = finding.missing + distinct.count(filled)
    return replace(finding, missing=missing, warnings=(*finding.warnings, warning), fill_values=values)


def odd_label_warnings(table: Table, name: str, distinct: DistinctValues) -> list[str]:
    """A label is never changed, since every score would change with it."""
    values = find_fill_values(distinct.numbers[distinct.is_number], distinct.counts[distinct.is_number])
    if not values:
        return _far_out_warnings(table, name, distinct)
    filled = distinct.is_number & are_fill_values(distinct.numbers, values)
    return [
        f"{table.cite(name, distinct.first_row(filled))} looks like a fill value, but is learnt as a label. "
        f"If such cells ({distinct.count(filled):,}) stand for no value, empty them."
    ]


def _far_out_warnings(table: Table, name: str, distinct: DistinctValues) -> list[str]:
    numbers = np.sort(distinct.numbers[distinct.is_number]).clip(-1e300, 1e300)
    if len(numbers) <= FEW_LEVELS:
        return []
    lowest, highest = numbers[_MOST_FAR_OUT], numbers[-1 - _MOST_FAR_OUT]
    reach = _FAR_OUT * (highest - lowest)
    far = distinct.is_number & ((distinct.numbers < lowest - reach) | (distinct.numbers > highest + reach))
    others = distinct.numbers[distinct.is_number & ~far]
    if not reach or not far.any() or np.ptp(others) > _LONG_TAIL * (highest - lowest):
        return []
    return [
        f"{table.cite(name, distinct.first_row(far))} is far from the column's other numbers, which lie between "
        f"{others.min():g} and {others.max():g}. If such cells ({distinct.count(far):,}) are mistakes, empty them."
    ]


def are_padded_codes(distinct: DistinctValues) -> bool:
    """Digits with zeros in front, such as postcodes, that repeat often enough to be learnt one by one."""
    numbers = distinct.numbers[distinct.is_number]
    if 2 * len(numbers) > distinct.count(distinct.is_number) or (numbers % 1).any() or not distinct.is_padded.any():
        return False
    cells = distinct.cells.filter(distinct.is_number)
    are_times_of_day = len(cells) > FEW_LEVELS and matches(cells, r"^(?:[01]\d|2[0-4])(?:[0-5]\d){1,2}$").all()
    return bool(matches(cells, r"^'?\d+'?$").all() and not are_times_of_day)

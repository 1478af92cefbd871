"""Leaving out the rows that hold no data: blank ones, repeats of the header, units and totals."""

import re
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.missing_and_boolean import MISSING_NUMBER
from keirin.data.cells.numbers import UNITS, is_figure, parse_numbers
from keirin.data.cells.stored import head
from keirin.data.cells.table import Table

_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum|summe|gesamt|totale|totaal|итого|合计|合計):?", re.IGNORECASE)
_DASHES = re.compile(r"[-–—=]+")
_BRACKETED = re.compile(r"\[\D.*\]|\(\D.*\)")
_UNIT = re.compile(r"[^\d\s]\S{0,9}")


def without_extra_rows(table: Table, header: list[str] | None, *, every_row_counts: bool) -> Table:
    """`every_row_counts` is for files whose rows get a prediction each: any left out shifts the rest."""
    is_wide = len(table.names) > 1
    extra = np.zeros(len(table), dtype=bool)
    if is_wide:  # in a lone column, a blank line is an empty cell
        extra = _rows_equal_to(table, [""] * len(table.names))
    noted = extra.copy()
    if not every_row_counts:  # spreadsheets leave empty rows around the data
        noted &= np.logical_or.accumulate(~extra) & np.logical_or.accumulate(~extra[::-1])[::-1]
    notes = [(noted, "is empty")]
    if header and is_wide and not all(map(is_figure, header)):
        notes.append((_rows_equal_to(table, header), "repeats the header"))
        extra = extra | notes[-1][0]
    warnings = [
        f"{table.source}, row {table.row_numbers[rows][0]} {reason}. Such rows ({rows.sum():,}) are left out."
        for rows, reason in notes
        if rows.any()
    ]
    if extra.any():
        table = table.take(np.flatnonzero(~extra))
    if header and is_wide and _starts_with_units(table):
        warnings.append(f"{table.source}, row {table.row_numbers[0]} holds only units or dashes, and is left out.")
        table = table.take(np.arange(1, len(table)))
    if _ends_in_totals(table):
        warnings.append(f"{table.source}, row {table.row_numbers[-1]} holds totals, and is left out.")
        table = table.take(np.arange(len(table) - 1))
    return replace(table, warnings=(*table.warnings, *warnings))


def _rows_equal_to(table: Table, cells: list[str]) -> NDArray[np.bool_]:
    equal = np.ones(len(table), dtype=bool)
    for name, cell in zip(table.names, cells, strict=True):
        start = 0
        for piece in table.pieces(name):
            equal[start : start + len(piece)] &= pc.equal(piece, cell).to_numpy(zero_copy_only=False)
            start += len(piece)
        if not equal.any():
            break
    return equal


def _starts_with_units(table: Table) -> bool:
    """Whether the first row has short words such as `kg` above numbers, and no value anywhere else."""
    if len(table) < 2:
        return False
    n_signs = n_words = 0
    for name in table.names:
        cell, *below = head(table.pieces(name), 50).to_pylist()
        if not cell:
            continue
        if _DASHES.fullmatch(cell):
            n_signs += 1
            continue
        if is_figure(cell) or cell.casefold() in MISSING_NUMBER or cell in below:
            return False
        filled = [text for text in below if text.casefold() not in MISSING_NUMBER]
        over_numbers = bool(filled) and all(map(is_figure, filled))
        if _BRACKETED.fullmatch(cell) or (over_numbers and cell in UNITS):
            n_signs += 1
        elif over_numbers and _UNIT.fullmatch(cell):
            n_words += 1
        else:
            return False
    return n_signs > 0 or n_words > 1  # one word alone may be a mistyped number


def _ends_in_totals(table: Table) -> bool:
    """The word alone could be a name, so some column must add up as well."""
    if len(table) < 3:
        return False
    last = table.take(np.array([len(table) - 1]))
    if not any(_TOTAL.fullmatch(head(last.pieces(name), 1)[0].as_py()) for name in table.names[:3]):
        return False
    for name in table.names:
        numbers = np.concatenate([parse_numbers(piece, table.decimal_mark(name)) for piece in table.pieces(name)])
        terms = numbers[:-1][np.isfinite(numbers[:-1])]
        if np.count_nonzero(terms) > 1 and np.isclose(terms.sum(), numbers[-1], rtol=1e-3, atol=0):
            return True
    return False

"""Deciding a column's kind. Each rule claims a column or passes it to the next."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.census import FEW_LEVELS, Census
from keirin.data.dates import find_order
from keirin.data.numbers import UNITS, matches
from keirin.data.profile import ColumnKind
from keirin.data.table import Table
from keirin.data.words import INFINITE, MISSING, MISSING_BOOLEAN, are_booleans, na_is_a_code
from keirin.errors import quoted

DISTINCT_SHARE = 0.9  # above this, too few values repeat to learn from
# Where neither a break nor a capital sets "id" apart, only these tell USERID from PAID.
_NUMBERED = (
    "account|case|client|cust|customer|employee|item|member|order|passenger|patient|person|product|record|row|"
    "sample|session|student|subject|transaction|user"
)
_ID_NAME = re.compile(
    rf"(?i:(?:^|[\W_])(?:id|uid|key)$|^id[\W_]|^(?:index|unnamed: 0)$|(?:{_NUMBERED})id$)|[a-z](?:Id|ID)$"
)


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: ColumnKind
    missing: int
    warnings: tuple[str, ...] = ()
    stray_row: int | None = None  # the first word in a column of numbers
    na_is_a_value: bool = False
    in_thousands: bool = False  # whole numbers that reach 1,000, so that 1.234 in another file is no fraction
    date_order: str | None = None


def find_kind(table: Table, name: str) -> Finding:
    census = Census.of(table, name)
    for rule in _RULES:
        if finding := rule(table, name, census):
            return finding
    return _categorical(table, name, census)


def number_warnings(table: Table, name: str, census: Census) -> tuple[str, ...]:
    """What reading a column as numbers loses."""
    warnings = []
    if not census.is_number.all() and (infinite := np.isinf(census.numbers) | census.among(INFINITE)).any():
        cell = table.cite(name, census.first_row(infinite))
        warnings.append(f"{cell} is not finite. Such cells ({census.count(infinite):,}) count as missing.")
    signed = census.cells.filter(matches(census.cells, f"[{UNITS}]"))
    if len(signed) and len(units := [u for u in UNITS if pc.any(pc.match_substring(signed, u)).as_py()]) > 1:
        warnings.append(f"Column {quoted(name)} mixes {' and '.join(units)}. Its numbers are read as written.")
    return tuple(warnings)


def _empty(table: Table, name: str, census: Census) -> Finding | None:
    if len(census.cells) > 100 or not census.among(MISSING | {"na"}).all():
        return None
    return _ignored(name, "constant", len(table), "has no values")


def _numeric(table: Table, name: str, census: Census) -> Finding | None:
    if not census.holds_numbers():
        return None
    missing = census.count(~census.is_number & ~census.is_word)
    if census.is_word.any():
        return Finding(kind="numeric", missing=missing, stray_row=census.first_row(census.is_word))
    numbers = census.numbers[census.is_number]
    if missing == 0 and numbers.min() == numbers.max():
        return _ignored(name, "constant", 0, "has the same value in every row")
    if len(numbers) > DISTINCT_SHARE * len(table) and _numbers_the_rows(name, numbers):
        return _ignored(name, "identifier", missing, "only numbers the rows")
    in_thousands = bool(np.abs(numbers).max() >= 1000 and (numbers == np.floor(numbers)).all())
    warnings = number_warnings(table, name, census)
    return Finding(kind="numeric", missing=missing, warnings=warnings, in_thousands=in_thousands)


def _numbers_the_rows(name: str, numbers: NDArray[np.float64]) -> bool:
    """Distinct whole numbers are often a real quantity, so it takes a telling name or a plain count."""
    if _ID_NAME.search(name):
        return bool((numbers == np.floor(numbers)).all())
    return numbers[0] in (0, 1) and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))


def _boolean(table: Table, name: str, census: Census) -> Finding | None:
    if len(census.cells) > 100 or not are_booleans(census.categories):
        return None
    return Finding(kind="boolean", missing=census.count(np.isin(census.categories, list(MISSING_BOOLEAN))))


def _identifier(table: Table, name: str, census: Census) -> Finding | None:
    filled = ~census.among(MISSING | {"na"})
    if filled.sum() <= max(1, DISTINCT_SHARE * census.count(filled)):
        return None
    reason = "has a different value in nearly every row, as ids, dates and free text do"
    return _ignored(name, "identifier", census.count(~filled), reason + _word_among_numbers(table, name, census))


def _categorical(table: Table, name: str, census: Census) -> Finding:
    na_is_a_value = na_is_a_code(census.spellings)
    gaps = MISSING if na_is_a_value else MISSING | {"na"}
    missing = census.count(np.array([word in gaps for word in census.categories]))
    # One value and gaps, as in a column of ticks, still tells rows apart.
    if missing == 0 and len(set(census.categories)) == 1:
        return _ignored(name, "constant", 0, "has the same value in every row")
    remark = _word_among_numbers(table, name, census)
    warnings = (f"Column {quoted(name)} is read as categories{remark}.",) if remark else ()
    date_order = find_order(word for word in census.categories if word not in gaps)
    return Finding(
        kind="categorical", missing=missing, warnings=warnings, na_is_a_value=na_is_a_value, date_order=date_order
    )


def _word_among_numbers(table: Table, name: str, census: Census) -> str:
    if census.is_number.sum() <= FEW_LEVELS or census.count(census.is_number) <= census.count(census.is_word):
        return ""
    row = census.first_row(census.is_word)
    word = quoted(table.column(name)[row].as_py())
    return f" (most of its cells are numbers, but {word} in row {table.row_numbers[row]} is not)"


def _ignored(name: str, kind: ColumnKind, missing: int, reason: str) -> Finding:
    return Finding(kind=kind, missing=missing, warnings=(f"Column {quoted(name)} is ignored: it {reason}.",))


_RULES: tuple[Callable[[Table, str, Census], Finding | None], ...] = (_empty, _numeric, _boolean, _identifier)

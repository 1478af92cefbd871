"""Deciding a column's kind. Each rule claims a column or passes it to the next."""

import re
import shlex
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.date_column import Readings, counted_moments
from keirin.data.cells.dates import PLAIN, find_order
from keirin.data.cells.distinct_values import FEW_LEVELS, STRAY_SHARE, DistinctValues
from keirin.data.cells.missing_and_boolean import (
    BOOLEANS,
    INFINITE,
    MISSING,
    MISSING_BOOLEAN,
    MISSING_NUMBER,
    are_booleans,
    na_is_a_code,
)
from keirin.data.cells.numbers import UNITS, matches
from keirin.data.cells.percents import largest_percentage
from keirin.data.cells.table import Table
from keirin.data.profile import ColumnKind
from keirin.errors import printable, quoted

DISTINCT_SHARE = 0.9  # above this, too few values repeat to learn from
# Where neither a break nor a capital sets "id" apart, only these tell USERID from PAID.
_NUMBERED = (
    "account|case|client|cust|customer|employee|item|member|order|passenger|patient|person|product|record|row|"
    "sample|session|student|subject|transaction|user"
)
_ID_NAME = re.compile(
    rf"(?i:(?:^|[\W_])(?:id|uid|key)$|^id[\W_]|^(?:index|unnamed: 0)$|(?:{_NUMBERED})id$)|[a-z](?:Id|ID)$"
)
_DATE_NAME = re.compile(r"(?i:(?:^|[\W_])(?:date|datetime|timestamp|dob)(?:$|[\W_]))|[a-z]Date")
_LIKELY_DATES = np.array(["1930", "2100"], "M8[s]")
_SAMPLE = 500  # distinct cells that show whether a column is dates or text
_WORD = re.compile(r"(?<!\S)[^\w\s]*[^\W\d_]{2}[^\s\d]*(?!\S)")
_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u4e00-\u9fff]{2}")  # scripts that put no space between words


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: ColumnKind
    missing: int
    warnings: tuple[str, ...] = ()
    stray_row: int | None = None  # the first cell that is not of this kind
    na_is_a_value: bool = False
    in_thousands: bool = False  # whole numbers that reach 1,000, so that 1.234 in another file is no fraction
    date_order: str | None = None
    largest_percentage: float | None = None


def find_kind(table: Table, name: str, given: ColumnKind | None = None) -> Finding:
    """With a `given` kind, only a column that never varies is anything else."""
    distinct = DistinctValues.of(table, name)
    if len(distinct.cells) <= 100 and distinct.among(MISSING | {"na"}).all():
        return _ignored(name, "constant", len(table), "has no values")
    if given:
        return _as_given(table, name, distinct, given)
    for rule in (_counted_date, _numeric, _boolean, _date):
        if finding := rule(table, name, distinct):
            return finding
    return _undated(table, name, distinct)


def _as_given(table: Table, name: str, distinct: DistinctValues, kind: ColumnKind) -> Finding:
    match kind:
        case "numeric":
            return _as_numbers(table, name, distinct)
        case "categorical":
            finding = _categorical(table, name, distinct)
            return replace(finding, warnings=()) if finding.kind == kind else finding
        case "date":
            return _as_dates(distinct, Readings.of(distinct.cells), counted_moments(distinct.cells, distinct.mark))
        case "boolean":
            gaps = np.array([word in MISSING_NUMBER for word in distinct.categories])
            strays = ~gaps & np.array([word not in BOOLEANS for word in distinct.categories])
            return Finding(kind=kind, missing=distinct.count(gaps), stray_row=_first_row(distinct, strays))
    return Finding(kind=kind, missing=distinct.count(distinct.among(MISSING | {"na"})))


def _first_row(distinct: DistinctValues, chosen: NDArray[np.bool_]) -> int | None:
    return distinct.first_row(chosen) if chosen.any() else None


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


def _counted_date(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    """Numbers are dates only if the column's name says so, and every one makes a likely date."""
    if not _DATE_NAME.search(name) or distinct.is_word.any() or distinct.is_number.sum() < 2:
        return None
    moments = counted_moments(distinct.cells, distinct.mark)
    known = moments[distinct.is_number]
    if not ((_LIKELY_DATES[0] <= known) & (known < _LIKELY_DATES[1])).all():
        return None
    row = distinct.first_row(distinct.is_number)
    warning = (
        f"{table.cite(name, row)} is read as the date {moments[distinct.rows[row]].astype('M8[D]')}. "
        f"If the column holds no dates, pass --kind {printable(shlex.quote(name + '=numeric'))}."
    )
    return Finding(kind="date", missing=distinct.count(~distinct.is_number), warnings=(warning,), date_order=PLAIN)


def _numeric(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    if not distinct.holds_numbers():
        return None
    finding = _as_numbers(table, name, distinct)
    if finding.kind == "numeric" and finding.stray_row is None:
        numbers = distinct.numbers[distinct.is_number]
        if len(numbers) > DISTINCT_SHARE * len(table) and _numbers_the_rows(name, numbers):
            return _ignored(name, "identifier", finding.missing, "only numbers the rows")
    return finding


def _as_numbers(table: Table, name: str, distinct: DistinctValues) -> Finding:
    missing = distinct.count(~distinct.is_number & ~distinct.is_word)
    if distinct.is_word.any():
        return Finding(kind="numeric", missing=missing, stray_row=distinct.first_row(distinct.is_word))
    numbers = distinct.numbers[distinct.is_number]
    if not len(numbers):
        return _ignored(name, "constant", missing, "has no values")
    if missing == 0 and numbers.min() == numbers.max():
        return _ignored(name, "constant", 0, "has the same value in every row")
    in_thousands = bool(np.abs(numbers).max() >= 1000 and (numbers == np.floor(numbers)).all())
    warnings = number_warnings(table, name, distinct)
    return Finding(
        kind="numeric",
        missing=missing,
        warnings=warnings,
        in_thousands=in_thousands,
        largest_percentage=largest_percentage(distinct.cells, numbers),
    )


def _numbers_the_rows(name: str, numbers: NDArray[np.float64]) -> bool:
    """Distinct whole numbers are often a real quantity, so it takes a telling name or a plain count."""
    if _ID_NAME.search(name):
        return bool((numbers == np.floor(numbers)).all())
    return numbers[0] in (0, 1) and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))


def _boolean(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    if len(distinct.cells) > 100 or not are_booleans(distinct.categories):
        return None
    return Finding(kind="boolean", missing=distinct.count(np.isin(distinct.categories, list(MISSING_BOOLEAN))))


def _date(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    sample = Readings.of(distinct.cells[:_SAMPLE])
    if len(distinct.cells) == 1 or sample.is_date.sum() <= np.sum(~sample.is_gap) / 2:
        return None
    readings = Readings.of(distinct.cells)
    n_dates, n_words = distinct.count(readings.is_date), distinct.count(~readings.is_date & ~readings.is_gap)
    if n_words > max(1, STRAY_SHARE * (n_dates + n_words)):
        return None
    if readings.order is None and readings.reads_two_ways.any():
        doubt = (
            f"{table.cite(name, distinct.first_row(readings.reads_two_ways))} is not read as a date, since the column "
            "does not show whether the day or the month comes first. Write its dates like 2024-01-31."
        )
        finding = _undated(table, name, distinct)
        return replace(finding, warnings=(doubt, *finding.warnings))
    finding = _as_dates(distinct, readings)
    return None if finding.stray_row is not None and len(distinct.cells) <= FEW_LEVELS else finding


def _as_dates(distinct: DistinctValues, readings: Readings, counted: NDArray[np.datetime64] | None = None) -> Finding:
    order = readings.order or PLAIN
    strays = np.isnat(readings.moments(order)) & ~readings.is_gap
    if counted is not None:
        strays &= np.isnat(counted)
    missing = distinct.count(readings.is_gap)
    return Finding(kind="date", missing=missing, stray_row=_first_row(distinct, strays), date_order=order)


def _undated(table: Table, name: str, distinct: DistinctValues) -> Finding:
    return _text(distinct) or _identifier(table, name, distinct) or _categorical(table, name, distinct)


def _text(distinct: DistinctValues) -> Finding | None:
    """Phrases that seldom repeat, or sentences that are too many to be a list of answers."""
    filled = ~distinct.among(MISSING | {"na"})
    places = np.flatnonzero(filled)
    if len(places) <= FEW_LEVELS:
        return None
    sample = [cell[:500] for cell in distinct.cells.take(places[:: -(-len(places) // _SAMPLE)]).to_pylist()]
    n_words = np.mean([len(_WORD.findall(cell)) + len(_UNSPACED.findall(cell)) for cell in sample])
    share = len(places) / distinct.count(filled)
    if (n_words >= 2 and share > 0.5) or (n_words >= 5 and share > 0.05 and len(places) > 100):
        return Finding(kind="text", missing=distinct.count(~filled))
    return None


def _identifier(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    filled = ~distinct.among(MISSING | {"na"})
    if filled.sum() <= max(1, DISTINCT_SHARE * distinct.count(filled)):
        return None
    reason = "has a different value in nearly every row, as ids do"
    return _ignored(name, "identifier", distinct.count(~filled), reason + _word_among_numbers(table, name, distinct))


def _categorical(table: Table, name: str, distinct: DistinctValues) -> Finding:
    na_is_a_value = "na" in distinct.categories and na_is_a_code(distinct.spellings)
    gaps = MISSING if na_is_a_value else MISSING | {"na"}
    missing = distinct.count(np.array([word in gaps for word in distinct.categories]))
    # One value and gaps, as in a column of ticks, still tells rows apart.
    if missing == 0 and len(set(distinct.categories)) == 1:
        return _ignored(name, "constant", 0, "has the same value in every row")
    remark = _word_among_numbers(table, name, distinct)
    warnings = (f"Column {quoted(name)} is read as categories{remark}.",) if remark else ()
    date_order = find_order(word for word in distinct.categories if word not in gaps)
    return Finding(
        kind="categorical", missing=missing, warnings=warnings, na_is_a_value=na_is_a_value, date_order=date_order
    )


def _word_among_numbers(table: Table, name: str, distinct: DistinctValues) -> str:
    if distinct.is_number.sum() <= FEW_LEVELS or distinct.count(distinct.is_number) <= distinct.count(distinct.is_word):
        return ""
    row = distinct.first_row(distinct.is_word)
    word = quoted(table.column(name)[row].as_py())
    return f" (most of its cells are numbers, but {word} in row {table.row_numbers[row]} is not)"


def _ignored(name: str, kind: ColumnKind, missing: int, reason: str) -> Finding:
    return Finding(kind=kind, missing=missing, warnings=(f"Column {quoted(name)} is ignored: it {reason}.",))

"""Deciding a column's kind. Each rule claims a column or passes it to the next."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.census import FEW_LEVELS, STRAY_SHARE, Census
from keirin.data.dates import PLAIN, find_order
from keirin.data.moments import Readings, counted_moments
from keirin.data.numbers import UNITS, matches
from keirin.data.percents import largest_percentage
from keirin.data.profile import ColumnKind
from keirin.data.table import Table
from keirin.data.words import (
    BOOLEANS,
    INFINITE,
    MISSING,
    MISSING_BOOLEAN,
    MISSING_NUMBER,
    are_booleans,
    na_is_a_code,
)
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
    census = Census.of(table, name)
    if finding := _empty(table, name, census):
        return finding
    if given:
        return _as_given(table, name, census, given)
    for rule in _RULES:
        if finding := rule(table, name, census):
            return finding
    return _undated(table, name, census)


def _as_given(table: Table, name: str, census: Census, kind: ColumnKind) -> Finding:
    match kind:
        case "numeric":
            return _as_numbers(table, name, census)
        case "categorical":
            finding = _categorical(table, name, census)
            return replace(finding, warnings=()) if finding.kind == kind else finding
        case "date":
            return _as_dates(census, Readings.of(census.cells), counted_moments(census.cells, census.mark))
        case "boolean":
            gaps = np.array([word in MISSING_NUMBER for word in census.categories])
            strays = ~gaps & np.array([word not in BOOLEANS for word in census.categories])
            return Finding(kind=kind, missing=census.count(gaps), stray_row=_first_row(census, strays))
    return Finding(kind=kind, missing=census.count(census.among(MISSING | {"na"})))


def _first_row(census: Census, chosen: NDArray[np.bool_]) -> int | None:
    return census.first_row(chosen) if chosen.any() else None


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


def _counted_date(table: Table, name: str, census: Census) -> Finding | None:
    """Numbers are dates only if the column's name says so, and every one makes a likely date."""
    if not _DATE_NAME.search(name) or census.is_word.any() or census.is_number.sum() < 2:
        return None
    moments = counted_moments(census.cells, census.mark)
    known = moments[census.is_number]
    if not ((_LIKELY_DATES[0] <= known) & (known < _LIKELY_DATES[1])).all():
        return None
    row = census.first_row(census.is_number)
    warning = (
        f"{table.cite(name, row)} is read as the date {moments[census.rows[row]].astype('M8[D]')}. "
        f"If the column holds no dates, pass --kind {printable(shlex.quote(name + '=numeric'))}."
    )
    return Finding(kind="date", missing=census.count(~census.is_number), warnings=(warning,), date_order=PLAIN)


def _numeric(table: Table, name: str, census: Census) -> Finding | None:
    if not census.holds_numbers():
        return None
    finding = _as_numbers(table, name, census)
    if finding.kind == "numeric" and finding.stray_row is None:
        numbers = census.numbers[census.is_number]
        if len(numbers) > DISTINCT_SHARE * len(table) and _numbers_the_rows(name, numbers):
            return _ignored(name, "identifier", finding.missing, "only numbers the rows")
    return finding


def _as_numbers(table: Table, name: str, census: Census) -> Finding:
    missing = census.count(~census.is_number & ~census.is_word)
    if census.is_word.any():
        return Finding(kind="numeric", missing=missing, stray_row=census.first_row(census.is_word))
    numbers = census.numbers[census.is_number]
    if not len(numbers):
        return _ignored(name, "constant", missing, "has no values")
    if missing == 0 and numbers.min() == numbers.max():
        return _ignored(name, "constant", 0, "has the same value in every row")
    in_thousands = bool(np.abs(numbers).max() >= 1000 and (numbers == np.floor(numbers)).all())
    warnings = number_warnings(table, name, census)
    return Finding(
        kind="numeric",
        missing=missing,
        warnings=warnings,
        in_thousands=in_thousands,
        largest_percentage=largest_percentage(census.cells, numbers),
    )


def _numbers_the_rows(name: str, numbers: NDArray[np.float64]) -> bool:
    """Distinct whole numbers are often a real quantity, so it takes a telling name or a plain count."""
    if _ID_NAME.search(name):
        return bool((numbers == np.floor(numbers)).all())
    return numbers[0] in (0, 1) and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))


def _boolean(table: Table, name: str, census: Census) -> Finding | None:
    if len(census.cells) > 100 or not are_booleans(census.categories):
        return None
    return Finding(kind="boolean", missing=census.count(np.isin(census.categories, list(MISSING_BOOLEAN))))


def _date(table: Table, name: str, census: Census) -> Finding | None:
    sample = Readings.of(census.cells[:_SAMPLE])
    if len(census.cells) == 1 or sample.is_date.sum() <= np.sum(~sample.is_gap) / 2:
        return None
    readings = Readings.of(census.cells)
    n_dates, n_words = census.count(readings.is_date), census.count(~readings.is_date & ~readings.is_gap)
    if n_words > max(1, STRAY_SHARE * (n_dates + n_words)):
        return None
    if readings.order is None and readings.reads_two_ways.any():
        doubt = (
            f"{table.cite(name, census.first_row(readings.reads_two_ways))} is not read as a date, since the column "
            "does not show whether the day or the month comes first. Write its dates like 2024-01-31."
        )
        finding = _undated(table, name, census)
        return replace(finding, warnings=(doubt, *finding.warnings))
    finding = _as_dates(census, readings)
    return None if finding.stray_row is not None and len(census.cells) <= FEW_LEVELS else finding


def _as_dates(census: Census, readings: Readings, counted: NDArray[np.datetime64] | None = None) -> Finding:
    order = readings.order or PLAIN
    strays = np.isnat(readings.moments(order)) & ~readings.is_gap
    if counted is not None:
        strays &= np.isnat(counted)
    missing = census.count(readings.is_gap)
    return Finding(kind="date", missing=missing, stray_row=_first_row(census, strays), date_order=order)


def _undated(table: Table, name: str, census: Census) -> Finding:
    return _text(census) or _identifier(table, name, census) or _categorical(table, name, census)


def _text(census: Census) -> Finding | None:
    """Phrases that seldom repeat, or sentences that are too many to be a list of answers."""
    filled = ~census.among(MISSING | {"na"})
    distinct = np.flatnonzero(filled)
    if len(distinct) <= FEW_LEVELS:
        return None
    sample = [cell[:500] for cell in census.cells.take(distinct[:: -(-len(distinct) // _SAMPLE)]).to_pylist()]
    n_words = np.mean([len(_WORD.findall(cell)) + len(_UNSPACED.findall(cell)) for cell in sample])
    share = len(distinct) / census.count(filled)
    if (n_words >= 2 and share > 0.5) or (n_words >= 5 and share > 0.05 and len(distinct) > 100):
        return Finding(kind="text", missing=census.count(~filled))
    return None


def _identifier(table: Table, name: str, census: Census) -> Finding | None:
    filled = ~census.among(MISSING | {"na"})
    if filled.sum() <= max(1, DISTINCT_SHARE * census.count(filled)):
        return None
    reason = "has a different value in nearly every row, as ids do"
    return _ignored(name, "identifier", census.count(~filled), reason + _word_among_numbers(table, name, census))


def _categorical(table: Table, name: str, census: Census) -> Finding:
    na_is_a_value = "na" in census.categories and na_is_a_code(census.spellings)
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


_RULES: tuple[Callable[[Table, str, Census], Finding | None], ...] = (_counted_date, _numeric, _boolean, _date)

"""Deciding a column's kind. Each rule claims a column or passes it to the next."""

import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from keirin.data.cells.date_column import Readings, counted_moments, counted_offsets
from keirin.data.cells.dates import PLAIN, find_order
from keirin.data.cells.distinct_values import FEW_LEVELS, STRAY_SHARE, DistinctValues
from keirin.data.cells.durations import are_in_minutes, parse_durations
from keirin.data.cells.missing_and_boolean import (
    BOOLEANS,
    MISSING,
    MISSING_BOOLEAN,
    MISSING_DATE,
    MISSING_NUMBER,
    are_booleans,
    na_is_a_code,
)
from keirin.data.cells.numbers import matches
from keirin.data.cells.table import Table
from keirin.data.cells.time_zones import find_zone
from keirin.data.files.listing.names import medium_of
from keirin.data.profile import MEDIA_KINDS, ColumnKind
from keirin.data.profiling.finding import Finding, ignored, kind_flag
from keirin.data.profiling.numeric import are_padded_codes, as_numbers, without_fill_values
from keirin.data.profiling.text import as_text, is_text
from keirin.errors import quoted

DISTINCT_SHARE = 0.9  # above this, too few values repeat to learn from
# Where neither a break nor a capital sets "id" apart, only these tell USERID from PAID.
_NUMBERED = (
    "account|case|client|cust|customer|employee|item|member|order|passenger|patient|person|product|record|row|"
    "sample|session|student|subject|transaction|user"
)
ID_NAME = re.compile(
    rf"(?i:(?:^|[\W_])(?:id|uid|key)$|^id[\W_]|^(?:index|unnamed: 0)$|(?:{_NUMBERED})id$)|[a-z](?:Id|ID)$"
)
_DATE_NAME = re.compile(r"(?i:(?:^|[\W_])(?:date|datetime|timestamp|dob)(?:$|[\W_]))|[a-z]Date")
_LIKELY_DATES = np.array(["1930", "2100"], "M8[s]")
_SAMPLE = 500  # distinct cells that show whether a column is dates or durations


def find_kind(table: Table, name: str, given: ColumnKind | None = None) -> Finding:
    """With a `given` kind, only a column that never varies is anything else."""
    if given and given in MEDIA_KINDS:
        from keirin.data.profiling.media import as_media  # only now, since it needs Pillow

        return as_media(table, name, given)
    distinct = DistinctValues.of(table, name)
    if len(distinct.cells) <= 100 and distinct.among(MISSING | {"na"}).all():
        return ignored(name, "constant", len(table), "has no values")
    if given:
        return _as_given(table, name, distinct, given)
    for rule in (_counted_date, _codes, _numeric, _boolean, _date, _duration):
        if finding := rule(table, name, distinct):
            return finding
    return _undated(table, name, distinct)


def _as_given(table: Table, name: str, distinct: DistinctValues, kind: ColumnKind) -> Finding:
    match kind:
        case "numeric":
            return as_numbers(table, name, distinct)
        case "categorical":
            finding = _categorical(table, name, distinct)
            return replace(finding, warnings=()) if finding.kind == kind else finding
        case "text":
            return as_text(distinct)
        case "duration":
            finding, strays = _as_durations(distinct)
            return replace(finding, stray_row=_first_row(distinct, strays))
        case "date":
            return _as_dates(name, distinct, Readings.of(distinct.cells).with_counts(distinct.cells, distinct.mark))
        case "boolean":
            gaps = np.array([word in MISSING_NUMBER for word in distinct.categories])
            strays = ~gaps & np.array([word not in BOOLEANS for word in distinct.categories])
            return Finding(kind=kind, missing=distinct.count(gaps), stray_row=_first_row(distinct, strays))
    return Finding(kind=kind, missing=distinct.count(distinct.among(MISSING | {"na"})))


def _first_row(distinct: DistinctValues, chosen: NDArray[np.bool_]) -> int | None:
    return distinct.first_row(chosen) if chosen.any() else None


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
        f"If the column holds no dates, pass {kind_flag(name, 'numeric')}."
    )
    zone, _ = find_zone(moments, counted_offsets(distinct.cells, distinct.mark))
    missing = distinct.count(~distinct.is_number)
    return Finding(kind="date", missing=missing, warnings=(warning,), date_order=PLAIN, zone=zone)


def _codes(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    """Numbers that only name things: a DataFrame's categories, and digits with zeros in front."""
    if not distinct.holds_numbers():
        return None
    if name in table.format.get("categories", ()):
        return _undated(table, name, distinct)
    if not are_padded_codes(distinct):
        return None
    finding = _categorical(table, name, distinct)
    warning = (
        f"{table.cite(name, distinct.first_row(distinct.is_padded))} has a zero in front, so the column is read as "
        f"categories. If it holds quantities, pass {kind_flag(name, 'numeric')}."
    )
    return replace(finding, warnings=(warning,)) if finding.kind == "categorical" else finding


def _numeric(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    if not distinct.holds_numbers():
        return None
    finding = as_numbers(table, name, distinct)
    if finding.kind != "numeric" or finding.stray_row is not None:
        return finding
    numbers = distinct.numbers[distinct.is_number]
    if len(numbers) > DISTINCT_SHARE * len(table) and _numbers_the_rows(name, numbers):
        return ignored(name, "identifier", finding.missing, "only numbers the rows")
    return without_fill_values(table, name, distinct, finding)


def _numbers_the_rows(name: str, numbers: NDArray[np.float64]) -> bool:
    """Distinct whole numbers are often a real quantity, so it takes a telling name or a plain count."""
    if ID_NAME.search(name):
        return bool((numbers == np.floor(numbers)).all())
    return numbers[0] in (0, 1) and np.array_equal(numbers, numbers[0] + np.arange(len(numbers)))


def _boolean(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    if len(distinct.cells) > 100 or not are_booleans(distinct.categories):
        return None
    return Finding(kind="boolean", missing=distinct.count(np.isin(distinct.categories, list(MISSING_BOOLEAN))))


def _date(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    if not matches(distinct.cells[:_SAMPLE], r"\d\D+\d|\d{4}|[０-９]").any():  # which is quicker than parsing
        return None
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
    finding = _as_dates(name, distinct, readings)
    return None if finding.stray_row is not None and len(distinct.cells) <= FEW_LEVELS else finding


def _as_dates(name: str, distinct: DistinctValues, readings: Readings) -> Finding:
    order = readings.order or PLAIN
    moments = readings.moments(order)
    zone, is_shared = find_zone(moments, readings.offsets)
    warning = (
        f"Column {quoted(name)} has times in several zones, which are all read as a clock at UTC{zone} showed them. "
        "If each row's local hour matters, remove the zones from the cells."
    )
    return Finding(
        kind="date",
        missing=distinct.count(readings.is_gap),
        warnings=() if is_shared else (warning,),
        stray_row=_first_row(distinct, np.isnat(moments) & ~readings.is_gap),
        date_order=order,
        zone=zone,
    )


def _duration(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    sample = distinct.cells.filter(~distinct.among(MISSING_DATE))[:_SAMPLE]
    if len(sample) < 2 or matches(sample, r"(?i)^[-+pt]*\d").mean() < 0.5:  # which is quicker than parsing
        return None
    if np.isnan(parse_durations(sample, distinct.mark, in_minutes=False)).mean() > 0.5:
        return None
    finding, strays = _as_durations(distinct)
    n_strays = distinct.count(strays)
    if len(sample) <= FEW_LEVELS and (n_strays or matches(sample, r"^\d+[A-Za-z]$").any()):
        return None  # a scale such as "1 year", "10+ years", or codes such as 2D, 3D
    if n_strays > STRAY_SHARE * (len(table) - finding.missing):
        return None
    if not n_strays:
        return finding
    warning = (
        f"{table.cite(name, distinct.first_row(strays))} is no duration. Such cells ({n_strays:,}) count as missing."
    )
    return replace(finding, missing=finding.missing + n_strays, warnings=(warning,), words_are_gaps=True)


def _as_durations(distinct: DistinctValues) -> tuple[Finding, NDArray[np.bool_]]:
    """With the cells that are neither durations nor gaps."""
    in_minutes, gaps = are_in_minutes(distinct.cells), distinct.among(MISSING_DATE)
    strays = np.isnan(parse_durations(distinct.cells, distinct.mark, in_minutes=in_minutes)) & ~gaps
    return Finding(kind="duration", missing=distinct.count(gaps), in_minutes=in_minutes), strays


def _undated(table: Table, name: str, distinct: DistinctValues) -> Finding:
    if is_text(distinct):
        return as_text(distinct)
    return _identifier(table, name, distinct) or _categorical(table, name, distinct)


def _identifier(table: Table, name: str, distinct: DistinctValues) -> Finding | None:
    filled = ~distinct.among(MISSING | {"na"})
    if filled.sum() <= max(1, DISTINCT_SHARE * distinct.count(filled)):
        return None
    reason = "has a different value in nearly every row, as ids do"
    if distinct.count(filled) < len(table) / 2:
        reason = "is empty in most rows, and the values in the others hardly ever repeat"
    if medium_of(distinct.cells[:_SAMPLE].to_pylist()):
        reason = "names files. To learn from them, give a folder or an archive that holds both the table and the files"
    return ignored(name, "identifier", distinct.count(~filled), reason + _word_among_numbers(table, name, distinct))


def _categorical(table: Table, name: str, distinct: DistinctValues) -> Finding:
    distinct = distinct.with_telling_zeros()
    na_is_a_value = "na" in distinct.categories and na_is_a_code(distinct.spellings)
    gaps = MISSING if na_is_a_value else MISSING | {"na"}
    missing = distinct.count(np.array([word in gaps for word in distinct.categories]))
    # One value and gaps, as in a column of ticks, still tells rows apart.
    if missing == 0 and len(set(distinct.categories)) == 1:
        return ignored(name, "constant", 0, "has the same value in every row")
    remark = _word_among_numbers(table, name, distinct)
    warnings = (f"Column {quoted(name)} is read as categories{remark}.",) if remark else ()
    date_order = find_order(word for word in distinct.categories if word not in gaps)
    return Finding(
        kind="categorical",
        missing=missing,
        warnings=warnings,
        na_is_a_value=na_is_a_value,
        keeps_zeros=distinct.keeps_zeros,
        date_order=date_order,
    )


def _word_among_numbers(table: Table, name: str, distinct: DistinctValues) -> str:
    n_words = distinct.count(distinct.is_word)
    if distinct.is_number.sum() <= FEW_LEVELS or not 0 < n_words < distinct.count(distinct.is_number):
        return ""
    row = distinct.first_row(distinct.is_word)
    word = quoted(table.column(name)[row].as_py())
    return f" (most of its cells are numbers, but {word} in row {table.row_numbers[row]} is not)"

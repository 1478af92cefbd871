"""A table's cells as the values that a profile says they are."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells import stored
from keirin.data.cells.calendar_parts import TIME, calendar_part
from keirin.data.cells.categories import FEW, categories, category
from keirin.data.cells.column_names import match_names
from keirin.data.cells.date_column import Readings, counted_moments, leading_order
from keirin.data.cells.dates import DAY_FIRST, MONTH_FIRST, PLAIN, find_order, iso_date, serial_date
from keirin.data.cells.distinct_values import DistinctValues
from keirin.data.cells.durations import parse_durations
from keirin.data.cells.fill_values import are_fill_values
from keirin.data.cells.label_lists import label_matrix, rarest_labels
from keirin.data.cells.media import Media
from keirin.data.cells.missing_and_boolean import BOOLEANS, MISSING, MISSING_BOOLEAN, MISSING_DATE, MISSING_NUMBER
from keirin.data.cells.ngrams import Texts
from keirin.data.cells.numbers import column_mark, parse_numbers
from keirin.data.cells.percents import as_trained
from keirin.data.cells.table import Table
from keirin.data.cells.time_zones import Moments, on_clock
from keirin.data.profile import MEDIA_KINDS, Column, Profile
from keirin.errors import InputError, quoted, suggest

_MOST_CELLS_HELD = 2_000_000
_LARGEST_LABEL = 1e150  # squares of anything larger overflow


class _Unheld(Mapping[str, Any]):
    """Reads a column whenever it is looked up, and keeps none."""

    def __init__(self, table: Table, profile: Profile, columns: dict[str, tuple[str, Column]]) -> None:
        self._table, self._profile, self._columns = table, profile, columns

    def __getitem__(self, name: str) -> Any:
        return feature(self._table, *self._columns[name], self._profile)

    def __iter__(self) -> Iterator[str]:
        return iter(self._columns)

    def __len__(self) -> int:
        return len(self._columns)


def feature_cells(
    table: Table, profile: Profile, *, only: Container[str] | None = None, is_lazy: bool = False
) -> Mapping[str, Any]:
    """Each feature, in order: floats with NaN for gaps, Moments, Texts, or Arrow categories with null for gaps.

    If the table is large or it `is_lazy`, columns are read, and their bad cells refused, only as they are looked up.
    """
    found = _find_columns(table, profile, [column.name for column in profile.features])
    wanted = {c.name: (found[c.name], c) for c in profile.features if only is None or c.name in only}
    cells = _Unheld(table, profile, wanted)
    return cells if is_lazy or len(table) * len(wanted) > _MOST_CELLS_HELD else dict(cells)


def features_in_blocks(table: Table, profile: Profile, *, only: Container[str]) -> Iterator[tuple[str, Iterator[Any]]]:
    """As `feature_cells`, with each feature in blocks of rows, so that no column is held whole."""
    found = _find_columns(table, profile, [column.name for column in profile.features])

    def blocks(name: str, column: Column) -> Iterator[Any]:
        return (feature(block, name, column, profile) for block in table.blocks(stored.BATCH_ROWS, [name]))

    return ((c.name, blocks(found[c.name], c)) for c in profile.features if c.name in only)


def refuse_bad_cells(table: Table, profile: Profile) -> None:
    """Raise what `feature_cells` would, in little memory."""
    dated = profile.format.get("dates", {})
    fallible = {c.name for c in profile.features if c.kind not in ("categorical", "text") or c.name in dated}
    for _, blocks in features_in_blocks(table, profile, only=fallible):
        for _ in blocks:
            pass


def label_values(table: Table, profile: Profile) -> NDArray[np.float64]:
    """Per row: the quantity or the class's index, `len(classes)` for an unseen class, NaN for no label.

    Of several labels it is the rarest, which is what a split and an encoder go by.
    """
    name = _find_columns(table, profile, [profile.label])[profile.label]
    if profile.target.is_multilabel:
        return rarest_labels(label_matrix(table, name, profile)[0], profile)
    if profile.target.is_regression:
        return _quantities(table, name)
    mark = column_mark(profile.format, profile.label)
    keeps_zeros = profile.label in profile.format.get("keeps_zeros", ())
    indices = {
        category(spelling, mark, keeps_zeros=keeps_zeros): index for index, spelling in enumerate(profile.classes)
    }
    if sorted(BOOLEANS.get(word, -1) for word in indices) == [0, 1]:  # programs turn 1 into True, and yes into 1
        by_truth = {BOOLEANS[word]: index for word, index in indices.items()}
        indices = {word: by_truth[truth] for word, truth in BOOLEANS.items()} | indices
    kind = next(column.kind for column in profile.columns if column.role == "label")
    gaps = {"numeric": MISSING_NUMBER, "boolean": MISSING_BOOLEAN}.get(kind, MISSING | {"na"})
    distinct = replace(DistinctValues.of(table, name), keeps_zeros=keeps_zeros)
    values = [indices.get(word, np.nan if word in gaps else len(profile.classes)) for word in distinct.categories]
    labels = np.array(values, dtype=np.float64)
    if kind == "numeric":
        labels[np.isinf(distinct.numbers)] = np.nan
    return labels[distinct.rows]


def label_truth(table: Table, profile: Profile) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """What models learn and are scored by, and for each row whether it has a label that the training file lacks."""
    if profile.target.is_multilabel:
        return label_matrix(table, _find_columns(table, profile, [profile.label])[profile.label], profile)
    labels = label_values(table, profile)
    return labels, (labels == len(profile.classes)) & bool(profile.classes)


def no_known_class(table: Table, profile: Profile, row: int) -> InputError:
    known, found = ", ".join(map(quoted, list(profile.classes)[:5])), quoted(table.text(profile.label)[row])
    return InputError(f"{table.source}: no label is a class of the training file. It has {found}, not {known}.")


def _find_columns(table: Table, profile: Profile, needed: list[str]) -> dict[str, str]:
    found = match_names(profile.names, table.names)
    absent = [name for name in needed if name not in found]
    if not absent:
        return found
    listed = ", ".join(quoted(name) for name in absent[:20])
    listed += f" and {len(absent) - 20} more" if len(absent) > 20 else ""
    what = "label column" if absent == [profile.label] else "column" + "s" * (len(absent) > 1)
    hint = suggest(absent[0], set(table.names) - set(found.values())) if len(absent) == 1 else ""
    advice = hint if hint.startswith("Did") else f"Add {'it' if len(absent) == 1 else 'them'}."
    raise InputError(f"{table.source} lacks the {what} {listed}, which the training data has. {advice}")


def missing_categories(column: Column, profile: Profile) -> frozenset[str]:
    return MISSING if column.name in profile.format.get("na_is_a_value", ()) else MISSING | {"na"}


def feature(table: Table, name: str, column: Column, profile: Profile) -> Any:
    """The table's column `name`, read as the training file's `column` was."""

    def is_flagged(key: str) -> bool:
        return column.name in profile.format.get(key, ())

    def noted(key: str) -> Any:
        return profile.format.get(key, {}).get(column.name)

    if column.kind == "numeric":
        numbers = as_trained(_numbers(table, name), table, name, column.name, profile, reach=_reach)
        return (
            np.where(are_fill_values(numbers, fills), np.nan, numbers) if (fills := noted("fill_values")) else numbers
        )
    if column.kind == "duration":
        return _durations(table, name, in_minutes=is_flagged("in_minutes"), words_are_gaps=is_flagged("words_are_gaps"))
    order = noted("dates")
    if column.kind == "date":
        return _moments(table, name, trained_order=order or PLAIN, zone=noted("zones"))
    if column.kind == "text":
        return Texts.of(table.column(name), by_script=is_flagged("by_script"))
    if column.kind in MEDIA_KINDS:
        return Media.of(table, name, column.kind, noted("media"))
    missing = missing_categories(column, profile)
    mark, keeps_zeros = table.decimal_mark(name), is_flagged("keeps_zeros")
    if len(table) <= FEW and column.kind != "boolean" and not order:
        few = (category(cell, mark, keeps_zeros=keeps_zeros) for cell in table.text(name))
        return pa.array([None if word in missing else word for word in few], pa.string()).dictionary_encode()
    encoded = table.column(name).dictionary_encode()
    words = categories(encoded.dictionary, mark, keeps_zeros=keeps_zeros)
    if column.kind == "boolean":
        return _booleans(table, name, words.to_pylist(), encoded.indices.to_numpy())
    words = pc.if_else(pc.is_in(words, pa.array(missing, pa.string())), None, words)
    if order:
        dates = _dates(table, name, words.to_pylist(), encoded.indices.to_numpy(), trained_order=order)
        words = pa.array(dates, pa.string())
    return words.dictionary_encode().take(encoded.indices)


def _durations(table: Table, name: str, *, in_minutes: bool, words_are_gaps: bool) -> NDArray[np.float64]:
    distinct = DistinctValues.of(table, name)
    seconds = parse_durations(distinct.cells, distinct.mark, in_minutes=in_minutes)
    strays = np.isnan(seconds) & ~distinct.among(MISSING_DATE)
    if strays.any() and not words_are_gaps:
        cell = table.cite(name, distinct.first_row(strays))
        raise InputError(f"{cell} is not a duration. Write it like 2 days 04:30:00 or 90 min, or leave it empty.")
    return seconds[distinct.rows]


def _moments(table: Table, name: str, *, trained_order: str, zone: str | None) -> Moments:
    """The column's own cells tell day from month, or else the training file's do."""
    written = table.column(name)
    cells = _without_counts(written, table.decimal_mark(name))
    habits = [] if table.whole is None else table.across(name, _date_habits)
    readings = Readings.of(cells) if all(is_iso for is_iso, _ in habits) else Readings.of_any_form(cells)
    order = leading_order(sum(lead for _, lead in habits) if habits else readings.lead) or trained_order
    if order == PLAIN and readings.reads_two_ways.any():
        raise _two_ways(table, name, int(np.argmax(readings.reads_two_ways)))
    readings = readings.with_counts(written, table.decimal_mark(name))
    moments = readings.moments(order)
    if (strays := np.isnat(moments) & ~readings.is_gap).any():
        cell = table.cite(name, int(np.argmax(strays)))
        raise InputError(f"{cell} is not a date. Write it like 2024-01-31 or leave it empty.")
    return moments if zone is None else on_clock(moments, readings.offsets, zone)


def _without_counts(cells: pa.Array, mark: str) -> pa.Array:
    """A column that starts with dates as numbers has those taken out first, since they would be slow to rule out."""
    if np.isnat(counted_moments(cells[:64], mark)).all():
        return cells
    return pc.if_else(np.isnat(counted_moments(cells, mark)), cells, "")


def _date_habits(table: Table, name: str) -> tuple[bool, int]:
    readings = Readings.of(_without_counts(table.column(name), table.decimal_mark(name)))
    return readings.is_iso, readings.lead


def _two_ways(table: Table, name: str, row: int) -> InputError:
    return InputError(
        f"{table.cite(name, row)} is a date, but the column does not show whether the day or the month comes "
        "first. Write its dates like 2024-01-31."
    )


def _dates(
    table: Table, name: str, words: list[str | None], rows: NDArray[np.int32], *, trained_order: str
) -> list[str | None]:
    """Dates that serve as categories, each spelled one way. Other words stay as they are."""
    dated = _dated(words)
    elsewhere = [] if table.whole is None else table.across(name, _telling_dates)
    order = find_order(chain(dated, *elsewhere)) or trained_order
    if order == PLAIN and (doubtful := next((word for word in dated if find_order([word]) != PLAIN), None)):
        raise _two_ways(table, name, int(np.argmax(rows == words.index(doubtful))))
    return [word and (iso_date(word, order) or serial_date(word) or word) for word in words]


def _dated(words: list[str | None]) -> list[str]:
    return [word for word in words if word and (iso_date(word, DAY_FIRST) or iso_date(word, MONTH_FIRST))]


def _telling_dates(table: Table, name: str) -> list[str]:
    """One date for each thing that a date can show about the order."""
    words = categories(table.column(name).unique(), table.decimal_mark(name))
    return list({find_order([word]): word for word in _dated(words.to_pylist())}.values())


def _numbers(table: Table, name: str) -> NDArray[np.float64]:
    cells, mark = table.column(name), table.decimal_mark(name)
    numbers = parse_numbers(cells, mark)
    if np.isfinite(numbers).all():
        return numbers
    unread = cells.filter(np.isnan(numbers)).unique().to_pylist()
    if not np.isfinite(numbers).any() and all(table.across(name, _holds_truths)):
        lowered = pc.ascii_lower(cells)  # what was 0 and 1 in a CSV file is often a boolean in other formats
        return np.asarray(pc.index_in(lowered, pa.array(["false", "true"])).cast(pa.float64()).fill_null(np.nan)).copy()
    if word := next((cell for cell in unread if cell.lower() not in MISSING_NUMBER), None):
        raise InputError(
            f"{table.cite(name, cells.index(word).as_py())} is not a number. Fix the cell or leave it empty."
        )
    numbers[np.isinf(numbers)] = np.nan
    return numbers


def _holds_truths(table: Table, name: str) -> bool:
    """Whether the column has nothing but true, false and gaps."""
    cells = table.column(name).unique()
    numbers = parse_numbers(cells, table.decimal_mark(name))
    words = {cell.lower() for cell in cells.filter(np.isnan(numbers)).to_pylist()}
    return not np.isfinite(numbers).any() and words - MISSING_NUMBER <= {"true", "false"}


def _reach(table: Table, name: str) -> float:
    return float(np.nanmax(np.abs(_numbers(table, name)), initial=0))


def _quantities(table: Table, name: str) -> NDArray[np.float64]:
    numbers = _numbers(table, name)
    if (too_large := np.abs(numbers) > _LARGEST_LABEL).any():
        raise InputError(f"{table.cite(name, int(np.argmax(too_large)))} is too large to learn. Use a larger unit.")
    return numbers


def _booleans(table: Table, name: str, words: list[str], rows: NDArray[np.int32]) -> NDArray[np.float64]:
    for index, word in enumerate(words):
        if word not in BOOLEANS and word not in MISSING_NUMBER:
            raise InputError(
                f"{table.cite(name, int(np.argmax(rows == index)))} is neither yes nor no. "
                "Write yes or no, true or false, 1 or 0, or leave the cell empty."
            )
    return np.array([BOOLEANS.get(word, np.nan) for word in words], dtype=np.float64)[rows]


def split_keys(table: Table, profile: Profile, labelled: NDArray[np.bool_]) -> NDArray[np.float64] | None:
    """Per row, its group's number or its time, if the dataset is split by either. A labelled row must have one."""
    name = profile.group or profile.order_by
    if name is None:
        return None
    column = next(column for column in profile.columns if column.name == name)
    if profile.group:
        groups = feature(table, name, replace(column, kind="categorical"), profile)
        keys = groups.indices.cast(pa.float64()).to_numpy(zero_copy_only=False)
    elif column.kind == "date":
        keys = calendar_part(feature(table, name, column, profile), TIME)
    elif column.kind == "duration":
        keys = feature(table, name, column, profile)
    elif DistinctValues.of(table, name).holds_numbers():
        keys = _numbers(table, name)
    else:
        raise InputError(
            f"{table.cite(name, 0)} cannot order the rows. That takes numbers, or dates written like 2024-01-31."
        )
    if (gaps := np.isnan(keys) & labelled).any():
        what = "group" if profile.group else "time"
        raise InputError(f"{table.cite(name, int(np.argmax(gaps)))} is no {what}, and the split needs one. Fill it in.")
    return np.asarray(keys)

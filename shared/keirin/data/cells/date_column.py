"""Reads a whole column of dates. Days and times of day repeat, so each is parsed once, however long the column."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.column_names import folded
from keirin.data.cells.dates import DAY_FIRST, MONTH_FIRST, iso_date
from keirin.data.cells.missing_and_boolean import MISSING_DATE
from keirin.data.cells.numbers import parse_numbers
from keirin.data.cells.time_zones import Moments, Offsets, offset_of

_DAY = 86_400
_SERIAL_OF_1970 = 25_569
_LEAST_UNIX_TIME = 1e8
_CLOCK = r"(?s)^(?P<day>.*?)(?:(?:[Tt_]|,? +(?:at )?)(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?(?P<rest>\D.*)?)?$"
_REST = re.compile(
    r"(?:(?P<half>[ap])\.?m\.?)? ?(?P<name>z|[a-z]{2,4}t|utc)? ?"
    r"(?:(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>\d\d))?)?"
)


@dataclass(frozen=True, eq=False)
class Readings:
    """Each cell as a moment. The two differ only where digits such as 03/02/2024 read two ways."""

    day_first: Moments
    month_first: Moments
    offsets: Offsets
    is_gap: NDArray[np.bool_]
    is_iso: bool = False  # Arrow read them all. It knows a few forms more, such as an hour with no minutes

    @classmethod
    def of(cls, cells: pa.Array) -> Self:
        with suppress(pa.ArrowInvalid):
            filled = pc.if_else(pc.equal(cells, ""), None, cells)
            pc.cast(filled[:64], pa.timestamp("us"))  # a cast that fails still visits every cell, and slowly
            exact = pc.cast(filled, pa.timestamp("us")).to_numpy(zero_copy_only=False)
            moments = exact.astype("M8[s]")
            return cls(moments, moments, np.full(len(cells), np.nan), np.isnat(moments), is_iso=True)
        return cls.of_any_form(cells)

    @classmethod
    def of_any_form(cls, cells: pa.Array) -> Self:
        day, clock, rest = (part.dictionary_encode() for part in pc.extract_regex(cells, _CLOCK).flatten())
        (times, offsets), days = _times(clock, rest), day.indices.to_numpy()
        words = [folded(word).strip("'") for word in day.dictionary.to_pylist()]
        day_first, month_first = (
            np.array([iso_date(word, order) for word in words], "M8[s]")[days] + times
            for order in (DAY_FIRST, MONTH_FIRST)
        )
        return cls(day_first, month_first, offsets, np.array([word in MISSING_DATE for word in words], bool)[days])

    def with_counts(self, cells: pa.Array, mark: str) -> Self:
        """Those of the `cells` that are no dates so far may be dates written as numbers."""
        unread = np.flatnonzero(~self.is_date)
        day_first, month_first, offsets = self.day_first.copy(), self.month_first.copy(), self.offsets.copy()
        day_first[unread] = month_first[unread] = counted_moments(cells.take(unread), mark)
        offsets[unread] = counted_offsets(cells.take(unread), mark)
        return replace(self, day_first=day_first, month_first=month_first, offsets=offsets)

    @property
    def is_date(self) -> NDArray[np.bool_]:
        return np.asarray(~np.isnat(self.day_first) | ~np.isnat(self.month_first))

    @property
    def reads_two_ways(self) -> NDArray[np.bool_]:
        return np.asarray((self.day_first < self.month_first) | (self.day_first > self.month_first))

    @property
    def lead(self) -> int:
        """How many more of the cells read with the day first."""
        return int(np.isnat(self.month_first).sum()) - int(np.isnat(self.day_first).sum())

    @property
    def order(self) -> str | None:
        return leading_order(self.lead)

    def moments(self, order: str) -> Moments:
        return self.month_first if order == MONTH_FIRST else self.day_first


def leading_order(lead: int) -> str | None:
    """The order that reads more of the cells, if either does."""
    return None if lead == 0 else DAY_FIRST if lead > 0 else MONTH_FIRST


def counted_moments(cells: pa.Array, mark: str) -> Moments:
    """Dates written as numbers: a spreadsheet's count of days, 20240131, or Unix time in seconds or milliseconds."""
    numbers = parse_numbers(cells, mark)
    numbers[~((numbers >= 10_000) & (numbers < 1e14))] = np.nan  # 2024 is no count of days
    seconds = np.select(
        [numbers < 200_000, numbers < _LEAST_UNIX_TIME, numbers < 1e11],
        [np.rint((numbers - _SERIAL_OF_1970) * _DAY), np.nan, numbers],
        numbers / 1000,
    )
    moments = np.floor(seconds).astype("M8[s]")
    compact = (numbers >= 1e7) & (numbers < 1e8) & (numbers == np.floor(numbers))
    days, rows = np.unique(numbers[compact].astype(np.int64), return_inverse=True)
    spelled = [iso_date(f"{n // 10_000}-{n // 100 % 100}-{n % 100}", DAY_FIRST) for n in days.tolist()]
    moments[compact] = np.array(spelled, "M8[s]")[rows]
    return np.asarray(moments)


def counted_offsets(cells: pa.Array, mark: str) -> Offsets:
    """Unix time is in UTC, whereas the other numbers name no zone."""
    return np.where(parse_numbers(cells, mark) >= _LEAST_UNIX_TIME, 0, np.nan)


def _times(clock: pa.DictionaryArray, rest: pa.DictionaryArray) -> tuple[NDArray[np.timedelta64], Offsets]:
    """The time of day, or NaT where it is none, and its zone."""
    seconds = np.array([_seconds(text) for text in clock.dictionary.to_pylist()], float)[clock.indices.to_numpy()]
    found = [_REST.fullmatch(folded(text).strip("'")) for text in rest.dictionary.to_pylist()]
    halves = np.array([{"a": 0, "p": 1, None: -1}[m["half"]] if m else np.nan for m in found], float)
    zones = np.array([offset_of(*m.group("name", "sign", "hours", "minutes")) if m else np.nan for m in found], float)
    half, offsets = halves[rest.indices.to_numpy()], zones[rest.indices.to_numpy()]
    return np.asarray(np.where(half == -1, seconds, seconds % (_DAY / 2) + half * _DAY / 2), "m8[s]"), offsets


def _seconds(clock: str) -> float:
    hour, minute, second, *_ = (*map(int, (clock or "0:0").split(":")), 0)
    seconds = 3600 * hour + 60 * minute + second
    return seconds if minute < 60 and second <= 60 and seconds <= _DAY else np.nan

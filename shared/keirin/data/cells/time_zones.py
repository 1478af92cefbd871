"""Puts all of a column's times on one clock, so that an instant is the same input in whichever zone it is written."""

import zoneinfo
from datetime import datetime, tzinfo

import numpy as np
from numpy.typing import NDArray

from keirin.errors import InputError, quoted

Moments = NDArray[np.datetime64]  # in seconds, as the clock on the wall showed them; NaT for a gap
Offsets = NDArray[np.float64]  # seconds ahead of UTC; NaN where a cell names no zone

_HOURS_AHEAD = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "eet": 2,
    "eest": 3,
    "edt": -4,
    "est": -5,
    "cdt": -5,
    "cst": -6,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
    "hst": -10,
    "hkt": 8,
    "sgt": 8,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
}
_STEP = 900  # seconds. Clocks change on a quarter of an hour
_KNOWN_YEARS = np.array(["1900", "2400"], "M8[s]").view(np.int64)
_MOST_CHECKED = 200


def offset_of(name: str | None, sign: str | None, hours: str | None, minutes: str | None) -> float:
    """Of a zone that is written like `est`, `-05:00` or `gmt-5`."""
    if hours is None:
        return 3600 * _HOURS_AHEAD.get(name or "", np.nan)
    seconds = 3600 * int(hours) + 60 * int(minutes or 0)
    return np.nan if seconds >= 86_400 else -seconds if sign == "-" else seconds


def find_zone(moments: Moments, offsets: Offsets) -> tuple[str | None, bool]:
    """The clock of a training column, if it names zones, and whether all its cells are on that clock.

    Offsets that change with the seasons are those of a place, whose rules then hold for later years too.
    """
    zoned = ~np.isnat(moments) & ~np.isnan(offsets)
    if not zoned.any():
        return None, True
    ahead = offsets[zoned].astype(np.int64)
    seen, counts = np.unique(ahead, return_counts=True)
    if len(seen) > 1 and (place := _find_place(moments[zoned].view(np.int64) - ahead, ahead)):
        return place, True
    commonest = int(seen[counts.argmax()])
    hours, minutes = divmod(abs(commonest) // 60, 60)
    return f"{'-' if commonest < 0 else '+'}{hours:02}:{minutes:02}", len(seen) == 1


def on_clock(moments: Moments, offsets: Offsets, zone: str) -> Moments:
    """What the zone's clock showed at each moment. One without an offset is taken to be on that clock already."""
    zoned = ~np.isnat(moments) & ~np.isnan(offsets)
    instants = moments[zoned].view(np.int64) - offsets[zoned].astype(np.int64)
    steps, rows = np.unique(instants.clip(*_KNOWN_YEARS) // _STEP, return_inverse=True)
    rules, shown = _rules(zone), moments.copy()
    ahead = np.array([_offset_at(step * _STEP, rules) for step in steps.tolist()], np.int64)
    shown[zoned] = (instants + ahead[rows]).view("M8[s]")
    return shown


def _find_place(instants: NDArray[np.int64], offsets: NDArray[np.int64]) -> str | None:
    order = np.argsort(instants, kind="stable")
    instants, offsets = instants[order].clip(*_KNOWN_YEARS), offsets[order]
    changes = np.flatnonzero(np.diff(offsets))[:_MOST_CHECKED]
    checked = np.concatenate([changes, changes + 1, np.linspace(0, len(order) - 1, _MOST_CHECKED, dtype=np.int64)])
    pairs = list(zip(instants[checked].tolist(), offsets[checked].tolist(), strict=True))
    for place in sorted(name for name in zoneinfo.available_timezones() if "/" in name):
        rules = zoneinfo.ZoneInfo(place)
        if all(_offset_at(instant, rules) == offset for instant, offset in pairs):
            return place
    return None


def _rules(zone: str) -> tzinfo | None:
    try:
        return datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else zoneinfo.ZoneInfo(zone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):
        raise InputError(f"This machine does not know the time zone {quoted(zone)}. Run: pip install tzdata") from None


def _offset_at(instant: int, rules: tzinfo | None) -> int:
    offset = datetime.fromtimestamp(instant, rules).utcoffset()
    return int(offset.total_seconds()) if offset else 0

"""The one form of a date, since a spreadsheet respells every date in a file that it saves."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from functools import lru_cache

# How a column spells its dates: in digits with the day or the month first, or in a way that reads only one way.
DAY_FIRST, MONTH_FIRST, PLAIN = "day first", "month first", "plain"

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {word: n for n, name in enumerate(_NAMES.split(), start=1) for word in (name, name[:3])} | {"sept": 9}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = r"(?:(?:t|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.0+)?)? ?(?P<half>[ap]m)?)?"
_FORMS = [
    re.compile(_WEEKDAY + form + _TIME, re.ASCII)
    for form in (
        r"(?P<year>\d{4})([-/.])(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"{_DAY}(?:[-/ ]| of )?(?P<month>[a-z]+)\.?(?:[-/]|,? )?{_YEAR}",
        rf"(?P<month>[a-z]+)\.?[-/ ]{_DAY}(?:[-/]|,? ){_YEAR}",
        r"(?P<year>\d{4})([-/ ])(?P<month>[a-z]+)\2(?P<day>\d\d?)",
        r"(?P<year>\d{4})年(?P<month>\d\d?)月(?P<day>\d\d?)日",
        r"(?P<month>[a-z]+)\.?[- ](?P<year>(?:19|20)\d\d)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        r"(?P<day>\d\d)\.(?P<month>\d\d)\.(?P<year>\d\d)",  # padded, since 1.2.10 is more likely a version
        r"(?P<day>\d\d?)\. ?(?P<month>\d\d?)\. ?(?P<year>\d{4})",
        rf"(?P<first>\d\d?)([-/])(?P<next>\d\d?)\2{_YEAR}",
    )
]
_SERIAL = re.compile(r"\d{5}(?:\.\d+)?", re.ASCII)
_SERIAL_ZERO = datetime(1899, 12, 30)


def find_order(words: Iterable[str]) -> str | None:
    """How these categories spell their dates. None if one is no date, or if nothing tells day from month."""
    orders, differ = {DAY_FIRST, MONTH_FIRST}, False
    for word in words:
        readings = {order: iso_date(word, order) for order in orders}
        orders = {order for order, reading in readings.items() if reading}
        differ = differ or len(set(readings.values())) > 1
        if not orders:
            return None
    if len(orders) == 1:
        return orders.pop()
    return None if differ else PLAIN


@lru_cache(maxsize=1 << 15)  # each block of a long column has the same days
def iso_date(word: str, order: str) -> str | None:
    """The date in a category, with its time unless that is midnight, or None if it holds none in that order."""
    match = next(filter(None, (form.fullmatch(word) for form in _FORMS)), None)
    if match is None:
        return None
    parts = match.groupdict()
    if "first" in parts:
        pair = parts["first"], parts["next"]
        parts["month"], parts["day"] = pair if order == MONTH_FIRST else pair[::-1]
    year, hour = int(parts["year"]), int(parts["hour"] or 0)
    if len(parts["year"]) == 2:
        year += 2000 if year < 69 else 1900
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    try:
        month = _MONTHS.get(parts["month"]) or int(parts["month"])
        day = int(parts.get("day", 1))
        return _iso(datetime(year, month, day, hour, int(parts["minute"] or 0), int(parts["second"] or 0)))
    except ValueError:
        return None


def serial_date(word: str) -> str | None:
    """The date that a spreadsheet means by a count of days such as 45258, if the category is one."""
    return _iso(_SERIAL_ZERO + timedelta(seconds=round(float(word) * 86_400))) if _SERIAL.fullmatch(word) else None


def _iso(moment: datetime) -> str:
    return moment.isoformat(" ").removesuffix(" 00:00:00")

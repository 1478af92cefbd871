"""Lengths of time as seconds, however pandas, Python, a database, ISO 8601 or a person spells them."""

import math
import re

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from keirin.data.cells.column_names import folded
from keirin.data.cells.numbers import matches

_DAY = 86_400
_YEAR = 365.25 * _DAY
_UNITS = {
    name: seconds
    for names, seconds in {
        "y yr yrs year years": _YEAR,
        "mo mos mon mons month months": _YEAR / 12,
        "w wk wks week weeks": 7 * _DAY,
        "d day days": _DAY,
        "h hr hrs hour hours": 3600,
        "m min mins minute minutes": 60,
        "s sec secs second seconds": 1,
        "ms msec millisecond milliseconds": 1e-3,
        "us μs microsecond microseconds": 1e-6,
        "ns nanosecond nanoseconds": 1e-9,
    }.items()
    for name in names.split()
}
_LONGEST = 120  # characters
_AMOUNT = r"[0-9]+(?:,[0-9]{3})*(?:[.,][0-9]+)?"
_THOUSANDS = re.compile(r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?:\.[0-9]+)?")
_TERM = re.compile(rf"(?P<sign>[-+]?)(?P<amount>{_AMOUNT}) ?(?P<unit>[a-zμ]+)\.?,? ?(?:and )?")
_CLOCK = re.compile(
    r"(?P<sign>[-+]?)(?:(?P<days>[0-9]+)\.)?(?P<first>[0-9]+):(?P<second>[0-5][0-9])(?::(?P<third>[0-5][0-9]))?"
    r"(?:[.,](?P<fraction>[0-9]+))?(?: ?(?P<half>[ap])\.?m\.?)?"
)
_ISO = re.compile(r"(?P<sign>[-+]?)p(?P<days>(?:[-0-9.,]+[ymwd])*)(?:t(?P<time>(?:[-0-9.,]+[hms])+))?")


def parse_durations(cells: pa.Array, mark: str, *, in_minutes: bool) -> NDArray[np.float64]:
    """The seconds in each cell, or NaN. `in_minutes` says that 4:35 is minutes and seconds, not hours and minutes."""
    return np.array([_seconds(folded(cell), mark, in_minutes) for cell in cells.to_pylist()], np.float64)


def are_in_minutes(cells: pa.Array) -> bool:
    """Whether 4:35 stands beside 4:35.2 or 1:04:35, as in a race's results. 04:35 beside 04:35:10 is a time of day."""
    if matches(cells, r"^-?\d+:\d\d[.,]\d+$").any():
        return True
    return bool(matches(cells, r"^-?(?:\d|2[5-9]|[3-5]\d):\d\d$").any() and matches(cells, r"^-?\d+:\d\d:\d\d").any())


def _seconds(text: str, mark: str, in_minutes: bool) -> float:
    if iso := _ISO.fullmatch(text):
        text = iso["sign"] + iso["days"].replace("m", "mo") + (iso["time"] or "")
    if not text.strip("+-") or len(text) > _LONGEST:
        return math.nan
    terms, at = [], 0
    while term := _TERM.match(text, at):
        terms.append((term["sign"], _amount(term["amount"], mark) * _UNITS.get(term["unit"], math.nan)))
        at = term.end()
    if clock := _CLOCK.fullmatch(text, at):
        # Python's "-1 day, 23:00:00" is an hour short of zero, whereas in "-1h30m" the sign covers both terms.
        sign = clock["sign"] or ("+" if "day" in text else "")
        terms.append((sign, _on_the_clock(clock, in_minutes and not terms)))
    elif at < len(text):
        return 0.0 if text == "0" else math.nan
    return sum(-seconds if (sign or terms[0][0]) == "-" else seconds for sign, seconds in terms)


def _amount(written: str, mark: str) -> float:
    number = written.replace(",", "" if mark == "." and _THOUSANDS.fullmatch(written) else ".")
    return float(number) if number.count(".") < 2 else math.nan


def _on_the_clock(clock: re.Match[str], in_minutes: bool) -> float:
    first, second, fraction = int(clock["first"]), int(clock["second"]), float(f"0.{clock['fraction'] or 0}")
    if clock["half"]:
        first = first % 12 + 12 * (clock["half"] == "p")
    elif not clock["third"] and (in_minutes or clock["fraction"]):
        return math.nan if clock["days"] else 60 * first + second + fraction
    return _DAY * int(clock["days"] or 0) + 3600 * first + 60 * second + int(clock["third"] or 0) + fraction

"""Reading text as numbers, with a decimal point or a decimal comma."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

OTHER_MARK = {".": ",", ",": "."}
UNITS = "$€£¥₹%"

_PLAIN = {mark: rf"^[+-]?(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:[eE][+-]?\d+)?$" for mark in ".,"}
_GROUPED = {
    # The second form is India's: 12,34,567.
    ".": r"^[+-]?(?:[1-9]\d{0,2}(?:[, '’]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?$",
    ",": r"^[+-]?[1-9]\d{0,2}(?:[. '’]\d{3})+(?:,\d*)?$",
}
# Unicode classes such as \PL would take Arrow a millisecond to compile, for every column.
_HOPEFUL = r"^[^a-zA-Z]*[0-9０-９][^a-zA-Z]*(?:[eE][+−-]?\d+'?)?$"
_REWRITES = (
    (r"^'(.*)'$", r"\1"),
    ("[−–]", "-"),
    (rf"^([-+(]?)[{UNITS}] ?", r"\1"),
    (rf" ?[{UNITS}](\)?)$", r"\1"),
    (r"^\((.*)\)$", r"-\1"),  # accountants' negatives
    (r"^(.*[.,]\d+)-$", r"-\1"),
)
_FIGURE = re.compile(rf"['(+\-−{UNITS} ]*[.,]?\d[\d\s.,:/'’eETZ+\-){UNITS}]*")


def column_mark(file_format: Mapping[str, Any], name: str) -> str:
    """The decimal mark of one column, by the format record of a table or a profile."""
    mark: str = file_format.get("decimal", ".")
    return OTHER_MARK[mark] if name in file_format.get("decimal_exceptions", ()) else mark


def is_figure(cell: str) -> bool:
    """Whether a cell looks like a number, date or time. Needs no decimal mark."""
    return _FIGURE.fullmatch(cell) is not None


def parse_numbers(cells: pa.Array, mark: str) -> NDArray[np.float64]:
    """The number in each cell, or NaN. An infinite or overflowing one is left infinite."""
    if mark == ".":
        with suppress(pa.ArrowInvalid):
            if len(cells) <= 64:
                return _floats(cells)
            _floats(_with_nulls(cells[:64]))  # a cast that fails still visits every cell, and slowly
            return _floats(_with_nulls(cells))
    numbers = _parse_plain(cells, mark)
    rest = np.flatnonzero(np.isnan(numbers))
    odd = cells.take(rest)
    if len(rest) and (hopeful := matches(odd, _HOPEFUL)).any():
        numbers[rest[hopeful]] = _parse_dressed(odd.filter(hopeful), mark)
    return numbers


def matches(cells: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False))


def _parse_plain(cells: pa.Array, mark: str) -> NDArray[np.float64]:
    numbers = np.full(len(cells), np.nan)
    plain = matches(cells, _PLAIN[mark])
    chosen = cells.filter(plain)
    numbers[plain] = _floats(chosen if mark == "." else pc.replace_substring(chosen, ",", "."))
    return numbers


def _parse_dressed(cells: pa.Array, mark: str) -> NDArray[np.float64]:
    """Read numbers that carry thousands marks, a unit's sign or typographic characters."""
    cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in _REWRITES:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    ungrouped = pc.replace_substring_regex(cells, f"[{OTHER_MARK[mark]} '’]", "")
    return _parse_plain(pc.if_else(matches(cells, _GROUPED[mark]), ungrouped, cells), mark)


def _with_nulls(cells: pa.Array) -> pa.Array:
    is_empty = pc.equal(cells, "")
    return pc.if_else(is_empty, None, cells) if is_empty.true_count else cells


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return np.asarray(pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False, writable=True))

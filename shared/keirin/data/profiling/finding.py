"""What profiling finds out about one column, and the part of it that later files are read by."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from keirin.data.profile import ColumnKind
from keirin.errors import printable, quoted


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: ColumnKind
    missing: int
    warnings: tuple[str, ...] = ()
    stray_row: int | None = None  # the first cell that is not of this kind
    na_is_a_value: bool = False
    in_thousands: bool = False  # whole numbers that reach 1,000, so that 1.234 in another file is no fraction
    keeps_zeros: bool = False  # 1 and 01 are two categories
    in_minutes: bool = False  # a duration of 4:35 is minutes and seconds
    words_are_gaps: bool = False  # among durations, as DNF is among a race's times
    by_script: bool = False  # a text's words are found as `cells/scripts.py` says
    multilingual: bool = False  # a text that an English encoder would not do for
    media_size: int | None = None  # the side of its images, or the rate of its sounds
    date_order: str | None = None
    zone: str | None = None
    largest_percentage: float | None = None
    fill_values: list[float] | None = None


_FLAGS = ("na_is_a_value", "in_thousands", "keeps_zeros", "in_minutes", "words_are_gaps", "by_script", "multilingual")
_VALUES = {"percents": "largest_percentage", "dates": "date_order", "zones": "zone", "fill_values": "fill_values"}
_VALUES |= {"media": "media_size"}


def spellings(findings: Mapping[str, Finding]) -> dict[str, Any]:
    """What these columns settle for a later file, as entries of a profile's `format`."""
    record: dict[str, Any] = {flag: [name for name, f in findings.items() if getattr(f, flag)] for flag in _FLAGS}
    for key, field in _VALUES.items():
        record[key] = {name: value for name, f in findings.items() if (value := getattr(f, field)) is not None}
    return {key: columns for key, columns in record.items() if columns}


def ignored(name: str, kind: ColumnKind, missing: int, reason: str) -> Finding:
    return Finding(kind=kind, missing=missing, warnings=(f"Column {quoted(name)} is ignored: it {reason}.",))


def kind_flag(name: str, kind: ColumnKind) -> str:
    return f"--kind {printable(shlex.quote(f'{name}={kind}'))}"

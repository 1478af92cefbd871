"""Recognising libsvm text, and splitting its lines into labels and `index:value` entries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from keirin.data.cells.numbers import matches
from keirin.data.profile import Profile
from keirin.data.reading.scratch import blocks_of
from keirin.errors import InputError, quoted

_NUMBER = r"[-+]?[\d.]+(?:[eE][-+]?\d+)?"
# Looser than the format, so that a line with a mistake is refused as such and not read as CSV.
_LINE = re.compile(rf"(?:{_NUMBER}(?:,\d+)*\s+)?(?:qid:\S+\s+)?\d+:[^\s,;|]*(?:\s+[^\s,;|]+)*")
_LABEL_ALONE = re.compile(_NUMBER)
_TIME = re.compile(r"\d\d?:[0-5]\d(?!\d)")
_ENTRY = r"^(?P<index>\d{1,18}):(?P<value>[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity)))$"


@dataclass(frozen=True, kw_only=True)
class Lines:
    """The lines that are not comments, blank ones too. Their entries lie end to end."""

    numbers: NDArray[np.int64]
    labels: pa.Array  # empty where there is none
    counts: NDArray[np.int64]  # of entries
    indices: NDArray[np.int64]
    values: pa.Array
    has_queries: bool


def is_libsvm(head: bytes, like: Profile | None) -> bool:
    stripped = (line.partition("#")[0].strip() for line in head.decode(errors="ignore").splitlines())
    lines = [line for line in stripped if line][:1000]
    telling = [line for line in lines if not _LABEL_ALONE.fullmatch(line)][:20]
    fitting = [line for line in telling if _LINE.fullmatch(line)]
    if like and like.format.get("type") == "libsvm":
        return bool(lines) and 2 * len(fitting) >= len(telling)
    if not fitting or fitting[0] != telling[0] or 2 * len(fitting) < len(telling) or all(map(_gives_times, fitting)):
        return False
    if not re.match(rf"{_NUMBER}(?:,\d+)*\s|qid:|\d+:{_NUMBER}\s+\d+:", fitting[0]):
        return False
    later_items = [item for line in fitting for item in line.split()[1:]]
    return sum(":" in item for item in later_items) >= 0.8 * len(later_items)


def split_lines(file: IO[bytes], source: str) -> Iterator[Lines]:
    first = 1
    for block in _whole_lines(file):
        lines = pa.array(block.splitlines(), pa.string())
        yield _split(lines, first, source)
        first += len(lines)


def _gives_times(line: str) -> bool:
    """Whether a line such as 1<tab>10:30 is more likely a row of delimited text."""
    if _LABEL_ALONE.fullmatch(line.partition(" ")[0]):
        return False
    return all(_TIME.match(item) for item in line.split() if ":" in item)


def _whole_lines(file: IO[bytes]) -> Iterator[bytes]:
    held: list[bytes] = []
    for block in blocks_of(file):
        if end := max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1:
            yield b"".join([*held, block[:end]])
            held = []
        held.append(block[end:])
    yield b"".join(held).rstrip(b"\x1a")


def _split(lines: pa.Array, first: int, source: str) -> Lines:
    kept = np.flatnonzero(~matches(lines, r"^\s*#"))
    split = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(pc.replace_substring_regex(lines.take(kept), "#.*", "")))
    items, starts = split.flatten(), split.offsets.to_numpy()[:-1]  # a blank line has one item, which is empty
    rows = pc.list_parent_indices(split).to_numpy()
    openers = items.take(starts)
    is_label = ~matches(openers, ":")
    is_query = pc.starts_with(items, "qid:").to_numpy(zero_copy_only=False)
    is_entry = ~is_query
    is_entry[starts[is_label]] = False
    entries = pc.extract_regex(items.filter(is_entry), _ENTRY)

    def refusal(item: int, problem: str) -> InputError:
        place = f"row {first + kept[rows[item]]}, item {item - starts[rows[item]] + 1}"
        return InputError(f"{source}, {place}: {quoted(items[item].as_py())} {problem}")

    if entries.null_count:
        item = np.flatnonzero(is_entry)[pc.index(entries.is_null(), True).as_py()]
        raise refusal(item, "is not a libsvm entry. Write a whole number, a colon and a number, such as 7:0.5.")
    if (several := is_label & matches(openers, ",")).any():
        raise refusal(starts[np.argmax(several)], "is several labels. Give each row one.")
    return Lines(
        numbers=first + kept,
        labels=pc.if_else(is_label, openers, ""),
        counts=np.bincount(rows[is_entry], minlength=len(kept)),
        indices=entries.field("index").cast(pa.int64()).to_numpy(),
        values=entries.field("value"),
        has_queries=bool(is_query.any()),
    )

"""Carrying a DataFrame in a file: CSV under a first line that spares the reader every guess."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.csv

from keirin.data.cells.column_names import unique_names
from keirin.data.cells.label_lists import nested_warnings
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.body import parse_strictly
from keirin.data.reading.frames import frame_of
from keirin.data.reading.in_memory import names_as_trained
from keirin.data.reading.lines import Dialect
from keirin.data.reading.objects import text_column, typed_table
from keirin.data.reading.scratch import refuse_if_too_many_columns
from keirin.errors import InputError, warn_of

FRAME_MARKER = b"# keirin frame "
_FIRST_LINE = re.compile(FRAME_MARKER + rb"[12], columns: (\d{1,8})(?:, categories:((?: \d{1,8})+))?\r?\n")


def write_frame(data: Any, path: Path) -> None:
    """Write a DataFrame, without its index, or an array, for `read_table`."""
    if (frame := frame_of(data)) is None or not frame.columns:
        raise InputError("The data must be a path, or a DataFrame or an array with at least one column.")
    columns = {c.name: text_column(c.values, name=c.name, mark=".", source="The DataFrame")[0] for c in frame.columns}
    warn_of(nested_warnings([c.name for c in frame.columns if c.was_nested], "The DataFrame"), stacklevel=2)
    coded = "".join(f" {place}" for place, column in enumerate(frame.columns) if column.is_category)
    about = f"2, columns: {len(columns)}, categories:{coded}" if coded else f"1, columns: {len(columns)}"
    with path.open("wb") as file:
        file.write(FRAME_MARKER + about.encode() + b"\n")
        pyarrow.csv.write_csv(pa.table(columns), file)


def read_frame_file(content: bytes, source: str, like: Profile | None) -> Table:
    """Rows count from 1, as for any DataFrame, and an empty one stays a row."""
    about, columns = _FIRST_LINE.match(content), None
    if about and 0 < int(about[1]) < len(content):
        refuse_if_too_many_columns(int(about[1]), source)
        columns = parse_strictly(memoryview(content)[about.end() :], Dialect(","), int(about[1]))
    if not about or not columns or len(columns[0]) == 0:
        raise InputError(f"{source} is a DataFrame that Keirin wrote, but it is damaged. Send it again.")
    names = unique_names(column[0].as_py() for column in columns)
    names = names_as_trained(names, like, source) if like else names
    named = {name: column[1:] for name, column in zip(names, columns, strict=True)}
    record = {"type": "frame", "encoding": "utf-8", "separator": ","}
    coded = set(map(int, (about[2] or b"").split()))
    categories = [name for position, name in enumerate(names) if position in coded]
    return typed_table(pa.table(named), record, source=source, like=like, categories=categories)

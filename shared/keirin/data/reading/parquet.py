"""Reading Parquet files, a batch of rows at a time."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keirin.data.cells.column_names import PADDING, unique_names
from keirin.data.cells.label_lists import nested_warnings
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.objects import nested_text, text_column, typed_table
from keirin.data.reading.scratch import collect, refuse_if_too_many_columns
from keirin.errors import InputError, quoted

MOST_CELLS = 1_000_000_000  # a few bytes of Parquet can stand for any number of rows
_BATCH_CELLS = 500_000
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")


def is_parquet(head: bytes) -> bool:
    return re.match(rb"PAR[1E][\x00-\x08\x15]", head) is not None


def read_parquet(file: IO[bytes], source: str, like: Profile | None) -> Table:
    import pyarrow.parquet as pq  # slow to import, and few files need it

    try:
        parquet = pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 18)
        schema = parquet.schema_arrow
        positions = _positions(schema)
        if not positions:
            raise InputError(f"{source} is a Parquet file with no columns. Export the data again.")
        refuse_if_too_many_columns(len(positions), source)
        if parquet.metadata.num_rows * len(schema) > MOST_CELLS:
            raise InputError(f"{source} has more than the limit of {MOST_CELLS:,} cells. Use fewer rows.")
        names = unique_names(schema.field(position).name for position in positions)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError) as error:
        raise _damaged(source) from error
    cells = collect(_blocks(parquet, dict(zip(names, positions, strict=True)), source), source)
    if cells.num_rows != parquet.metadata.num_rows:
        raise _damaged(source)
    nested = [name for name, i in zip(names, positions, strict=True) if pa.types.is_nested(schema.field(i).type)]
    warnings = nested_warnings(nested, source)
    coded = _categories(schema)
    categories = [name for name, i in zip(names, positions, strict=True) if schema.field(i).name in coded]
    return typed_table(
        cells.rename_columns(names),
        {"type": "parquet"},
        source=source,
        like=like,
        warnings=warnings,
        categories=categories,
    )


def _categories(schema: pa.Schema) -> set[str]:
    """Those without an order. Arrow gives categories of numbers back as numbers, so only pandas' notes tell."""
    names = {field.name for field in schema if pa.types.is_dictionary(field.type) and not field.type.ordered}
    with suppress(KeyError, TypeError, ValueError):
        noted = schema.pandas_metadata["columns"]
        names |= {c["field_name"] for c in noted if c["pandas_type"] == "categorical" and not c["metadata"]["ordered"]}
    return names


def _positions(schema: pa.Schema) -> list[int]:
    """pandas stores its index last, where it would pass for the label. A named one goes first instead."""
    index: list[Any] = []
    with suppress(KeyError, TypeError, ValueError):
        index = list(schema.pandas_metadata["index_columns"])
    names = schema.names
    kept = [position for position, name in enumerate(names) if not _UNNAMED_INDEX.fullmatch(name)]
    return sorted(kept, key=lambda position: names[position] not in index)


def _blocks(parquet: Any, positions: dict[str, int], source: str) -> Iterator[list[pa.Array]]:
    yield [pa.array([], pa.string())] * len(positions)
    n_rows = 0
    try:
        for batch in parquet.iter_batches(max(1000, _BATCH_CELLS // len(positions)), use_threads=False):
            yield [_text(batch.column(i), name, n_rows, source) for name, i in positions.items()]
            n_rows += len(batch)
    except InputError:
        raise
    except (pa.ArrowException, OSError, OverflowError, ValueError) as error:
        raise _damaged(source) from error


def _text(column: pa.Array, name: str, n_above: int, source: str) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    kind = column.type
    if zone := getattr(kind, "tz", None):
        _require_zone(zone, f"{source}, column {quoted(name)}")
    if pa.types.is_boolean(kind):
        return pc.if_else(column, "True", "False").fill_null("")
    if pa.types.is_floating(kind):
        column = pc.if_else(pc.is_nan(column), None, column) if kind != pa.float16() else column.cast(pa.float32())
    if pa.types.is_nested(kind) or pa.types.is_duration(kind) or isinstance(kind, pa.BaseExtensionType):
        values = [nested_text(value) if isinstance(value, list | dict) else value for value in column.to_pylist()]
        return text_column(values, name=name, mark=".", source=source, first_row=n_above + 1)[0]
    text = pc.cast(column, options=pc.CastOptions(pa.string(), allow_invalid_utf8=True)).fill_null("")
    if pa.types.is_temporal(kind):
        text = pc.replace_substring_regex(text, r"\.0+($|[Z+-])", r"\1")
        if getattr(kind, "tz", None):
            text = pc.replace_substring_regex(pc.replace_substring(text, "Z", "+0000"), r"(\d\d)$", r":\1")
    try:
        text.validate(full=True)
    except pa.ArrowInvalid:
        sound = [cell.decode(errors="ignore").encode() == cell for cell in text.view(pa.binary()).to_pylist()]
        raise InputError(
            f"{source}, row {n_above + np.argmin(sound) + 1}, column {quoted(name)}: the value is binary data, "
            "not a number or text. Save the table without that column."
        ) from None
    return pc.utf8_trim(text, PADDING)


def _require_zone(zone: str, place: str) -> None:
    try:
        pa.array([0], pa.timestamp("s", zone)).cast(pa.string())
    except pa.ArrowInvalid:
        raise InputError(
            f"{place}: this machine does not know the time zone {quoted(zone)}. Convert the column to UTC, or install "
            "the system's zones: on Debian, tzdata and tzdata-legacy."
        ) from None


def _damaged(source: str) -> InputError:
    return InputError(f"{source} is a Parquet file that is damaged, cut short or encrypted. Export it again.")

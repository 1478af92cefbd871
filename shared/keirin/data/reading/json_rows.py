"""Reading JSON Lines, and a JSON array of objects."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from keirin.data.cells.column_names import unique_names
from keirin.data.cells.label_lists import nested_warnings
from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.objects import nested_text, text_column, typed_table
from keirin.data.reading.scratch import read_at, refuse_if_too_wide
from keirin.data.reading.text import Text
from keirin.errors import InputError, quoted

_OPENING = re.compile(rb'\s*(?:\{\s*(?:"(?:[^"\\\n]|\\.)*"\s*:|\}\s*\{)|\[\s*[\[{\]]|\[[^\[\]\n]*,[^\[\]\n]*\]\s*\n\[)')
_SPACE = re.compile(r"[ \t\r\n]*")
_BETWEEN_LINES = re.compile(r"[ \t\r\n,\x1a]*")
_BATCH_ROWS = 5000
_ADVICE = 'Give one object for each row, such as {"age": 41, "town": "Oslo"}: one on each line, or in an array.'


class _RepeatedKey(Exception):
    pass


def is_json(head: bytes) -> bool:
    return _OPENING.match(head) is not None


def read_json(text: Text, source: str, like: Profile | None) -> Table:
    """Rows count from 1. A key that a row lacks is an empty cell."""
    content = read_at(text.utf8, 0).decode()
    rows = _rows(content, source)
    keys: list[str] = []
    chunks: dict[str, list[pa.Array]] = {}
    nested: dict[str, None] = {}
    n_rows = 0
    while batch := list(islice(rows, _BATCH_ROWS)):
        for row in batch:
            if not row.keys() <= chunks.keys():
                refuse_if_too_wide(n_rows + len(batch), len(chunks.keys() | row.keys()), source)
                keys = _merged(keys, list(row))
                chunks |= {key: [pa.repeat("", n_rows)] for key in row if key not in chunks}
        refuse_if_too_wide(n_rows + len(batch), len(keys), source)
        for key in keys:
            values = [row.get(key) for row in batch]
            types = set(map(type, values))
            nested |= {key: None} if types & {list, dict} else {}
            if types & {list, dict, bool}:
                values = [nested_text(value) if isinstance(value, list | dict | bool) else value for value in values]
            chunks[key].append(text_column(values, name=key, mark=".", source=source, first_row=n_rows + 1)[0])
        n_rows += len(batch)
    if n_rows == 1 and nested and (like is None or len(nested) == len(keys)):
        raise InputError(f"{source} holds a single JSON object with others inside it, and not rows. {_ADVICE}")
    if not keys and (like is None or n_rows):
        raise InputError(f"{source} is JSON with no values. {_ADVICE}")
    names = unique_names(key.encode(errors="replace").decode() for key in keys)
    columns = {name: pa.concat_arrays(chunks.pop(key)) for name, key in zip(names, keys, strict=True)}
    if like and not keys:
        columns = {column.name: pa.array([], pa.string()) for column in like.columns}
    record = {"type": "json" if re.match(r"\s*\[", content) else "jsonl", "encoding": text.encoding}
    warnings = [*text.warnings, *nested_warnings(list(nested), source)]
    return typed_table(pa.table(columns), record, source=source, like=like, warnings=warnings)


def _merged(known: list[str], row: list[str]) -> list[str]:
    """Put each new key before the known one that follows it, so that a late one does not displace the label."""
    places = {key: (position, 0) for position, key in enumerate(known)}
    following = len(known)
    for distance, key in enumerate(reversed(row), start=1):
        following = places.setdefault(key, (following, -distance))[0]
    return sorted(places, key=places.__getitem__)


def _rows(content: str, source: str) -> Iterator[dict[str, Any]]:
    number = 1
    try:
        for value in _values(content):
            if not isinstance(value, dict):
                raise InputError(f"{source}, row {number} is not a JSON object. {_ADVICE}")
            yield value
            number += 1
    except InputError:
        raise
    except json.JSONDecodeError as error:
        raise InputError(
            f"{source}, row {number} (line {error.lineno}, column {error.colno}) is not valid JSON: "
            f"{error.msg[0].lower()}{error.msg[1:].removesuffix(' at').removesuffix(' starting')}. "
            "Fix it, or copy the file again if it was cut short."
        ) from None
    except _RepeatedKey as error:
        raise InputError(f"{source}, row {number} gives column {quoted(error)} twice. Remove one.") from None
    except (RecursionError, ValueError):
        raise InputError(f"{source}, row {number} holds a value that is too long or too deeply nested.") from None


def _values(content: str) -> Iterator[Any]:
    """The items of an array, or else the values that follow one another."""
    decode = json.JSONDecoder(object_pairs_hook=_object, strict=False).raw_decode
    at = _skip(_SPACE, content, 0)
    if content.startswith("[", at):
        at = _skip(_SPACE, content, at + 1)
        while not content.startswith("]", at):
            value, at = decode(content, at)
            yield value
            at = _skip(_SPACE, content, at)
            if not content.startswith((",", "]"), at):
                raise json.JSONDecodeError("Expecting ',' or ']'", content, at)
            at = _skip(_SPACE, content, at + content.startswith(",", at))
        if (at := _skip(_BETWEEN_LINES, content, at + 1)) < len(content):
            raise json.JSONDecodeError("There is more after the array's end", content, at)
    while at < len(content):
        value, at = decode(content, at)
        yield value
        at = _skip(_BETWEEN_LINES, content, at)


def _skip(pattern: re.Pattern[str], content: str, at: int) -> int:
    match = pattern.match(content, at)
    assert match
    return match.end()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found

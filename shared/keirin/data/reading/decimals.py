"""Settling each column's decimal mark: by its own cells, else the file's, else the training file's."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from keirin.data.cells.column_names import match_names
from keirin.data.cells.numbers import OTHER_MARK, column_mark, is_figure, matches, parse_numbers
from keirin.data.cells.stored import Cells, Pieces, head
from keirin.data.profile import Profile
from keirin.data.reading.body import may_hold
from keirin.errors import quoted

_SAMPLE = 1000
_GLANCE = 100
_OUTNUMBERED = 8
_MARKED = r"^[^a-zA-Z]*[.,][^a-zA-Z]*(?:[eE][+-]?\d+)?$"
_POINT_DECIMAL = re.compile(r"-?(?:0\.\d+|\d+\.(?:\d\d?|\d{4,}))")


def own_mark(pieces: Iterable[pa.Array]) -> tuple[str | None, str | None]:
    """The mark that a column's cells prove, if any; otherwise a cell such as 1,234 that reads both ways.

    It passes over the column's `pieces` several times.
    """
    held = {mark for piece in pieces for mark in ".," if may_hold(piece, mark.encode())}
    if not held:
        return None, None
    cells = head(pieces, _SAMPLE + 1)
    if "," not in held and any(map(_POINT_DECIMAL.fullmatch, cells[:20].to_pylist())):
        return ".", None
    proof = _weigh(cells[:_SAMPLE])
    return proof if proof[0] or len(cells) <= _SAMPLE else _weigh(_distinct(pieces))


def settle_marks(
    cells: Cells, *, separator: str, like: Profile | None, source: str, one_locale: bool
) -> tuple[dict[str, Any], list[str]]:
    """The format record's decimal entries, and a warning for each guess.

    `one_locale` says that one program wrote all the columns, so that one can speak for another.
    """
    columns = {name: Pieces(cells.select([position])) for position, name in enumerate(cells.column_names)}
    proofs = {name: own_mark(pieces) for name, pieces in columns.items()}
    proven = Counter(mark for mark, _ in proofs.values() if mark)
    agreed = next(iter(proven)) if len(proven) == 1 and one_locale else None
    trained = trained_marks(like, list(columns)) if like else {}
    marks = {name: mark for name, (mark, _) in proofs.items() if mark}
    in_thousands = _trained_in_thousands(like, list(columns)) if like and one_locale else set()
    guessed = []
    for name, (_, doubtful) in proofs.items():
        if doubtful is None:
            continue
        written = "," if "," in doubtful else "."
        # Where commas separate cells, a decimal comma is rare enough to need better evidence.
        plain = written == "." and separator == ","
        saved_alike = like is not None and one_locale and like.format.get("separator") == separator
        if name in in_thousands and agreed is None and not plain:
            marks[name] = OTHER_MARK[written]
        elif saved_alike and name in trained and agreed in (None, like and like.format.get("decimal")):
            marks[name] = trained[name]
        elif agreed and not (plain and agreed == ","):
            marks[name] = agreed
        elif name in trained and not plain and separator != ";":
            marks[name] = trained[name]
            if one_locale and marks[name] != written:
                guessed.append((name, doubtful))
        else:
            marks[name] = written if separator == ";" else "."
            if not plain and _has_bare_hundreds(columns[name]):
                marks[name] = OTHER_MARK[written]
            if not plain or (one_locale and "," in proven):
                guessed.append((name, doubtful))
    decimal = "," if 2 * list(marks.values()).count(",") > len(marks) else "."
    record = decimal_record(decimal, marks)
    return record, [_guess(source, name, cell, marks[name], len(guessed) - 1) for name, cell in guessed[:1]]


def decimal_record(decimal: str, marks: Mapping[str, str]) -> dict[str, Any]:
    exceptions = [name for name, mark in marks.items() if mark != decimal]
    return {"decimal": decimal} | ({"decimal_exceptions": exceptions} if exceptions else {})


def trained_marks(like: Profile, names: list[str]) -> dict[str, str]:
    return {name: column_mark(like.format, trained) for trained, name in match_names(like.names, names).items()}


def _trained_in_thousands(like: Profile, names: list[str]) -> set[str]:
    found = match_names(like.names, names)
    return {found[trained] for trained in like.format.get("in_thousands", ()) if trained in found}


def _has_bare_hundreds(pieces: Iterable[pa.Array]) -> bool:
    """Beside 276, and with no 1169 in sight, 1.169 is more likely a thousand than one."""
    has_hundreds = any(matches(cells, r"^-?[1-9]\d\d$").any() for cells in pieces)
    return has_hundreds and not any(matches(cells, r"^-?\d{4,}$").any() for cells in pieces)


def _distinct(pieces: Iterable[pa.Array]) -> pa.Array:
    """A column's distinct cells in their order, less those that `_weigh` would not look at."""
    first, marked = pa.array([], pa.string()), []
    for piece in pieces:
        cells = piece.unique()
        first = pa.concat_arrays([first, cells[:_GLANCE]]).unique()[:_GLANCE]
        marked.append(cells.filter(matches(cells, _MARKED)))
    return pa.chunked_array([first, *marked]).unique()


def _weigh(cells: pa.Array) -> tuple[str | None, str | None]:
    marked = cells.filter(matches(cells, _MARKED))
    if len(marked) == 0:
        return None, None
    point, comma = (np.isfinite(parse_numbers(marked, mark)) for mark in ".,")
    n_point, n_comma = int((point & ~comma).sum()), int((comma & ~point).sum())
    mark = "," if n_comma > n_point else "."
    both = marked.filter(point & comma)
    # One mistyped 93,2 must not turn a column of 93.994 into thousands.
    against = both.filter(pc.match_substring(both, OTHER_MARK[mark]))
    if len(against) > _OUTNUMBERED * max(n_point, n_comma):
        return None, against[0].as_py()
    if n_point or n_comma:
        # The odd "1,2" in a column of text says nothing about the file's numbers.
        filled = [cell for cell in cells[:_GLANCE].to_pylist() if cell]
        if 10 * sum(map(is_figure, filled)) < len(filled) and len(marked) < 10:
            return None, None
        return mark, None
    return None, both[0].as_py() if len(both) else None


def _guess(source: str, name: str, cell: str, mark: str, n_others: int) -> str:
    meaning = "a decimal mark" if mark in cell else "a thousands mark"
    others = f", as in {n_others} other column{'s' * (n_others > 1)}" if n_others else ""
    written = "," if "," in cell else "."
    return (
        f'{source}, column {quoted(name)}: nothing shows what the "{written}" in {quoted(cell)} means. '
        f"It is read as {meaning}{others}. If that is wrong, save the numbers without thousands marks and "
        "with a decimal point, in a comma-separated file."
    )

"""Makes one table with a label of what `fit` is given: a table and a column's name, or `X` and `y`."""

from collections.abc import Sized
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from keirin.data.uploads import as_frame, is_path
from keirin.errors import InputError

if TYPE_CHECKING:
    from keirin.data.reading.frames import Frame


def labelled(data: Any, label: Any, test: Any) -> tuple[Any, Any, Any, str | None]:
    """The same three, with each table as a path or a Frame and the label as a name, and the task if `y` tells it."""
    data, task = _as_table(data), None
    if _is_values(label, data):
        if is_path(data):
            raise InputError.at("label", f"{data} is a path, so give the name of the label's column, not its values.")
        data = _with_label(data, label, "y")
        label, task = data.names[-1], "multilabel" if data.columns[-1].was_nested else None
    name = str(label) if label is not None else None if is_path(data) else next(reversed(data.names), None)
    if isinstance(test, tuple) and len(test) == 2:
        if name is None:
            raise InputError.at("test", "Name the label's column, so that the test labels can be matched with it.")
        test = _with_label(as_frame(_as_table(test[0])), test[1], "The test's y", name)
    return _with_lists_in(data, name), label, None if test is None else _with_lists_in(_as_table(test), name), task


def _as_table(data: Any) -> Any:
    if is_path(data):
        return data
    from keirin.data.reading.frames import Frame, texts_of

    texts = texts_of(data)
    return Frame([texts], len(texts.values)).named([texts.name or "text"]) if texts else as_frame(data)


def _is_values(label: Any, data: Any) -> bool:
    if isinstance(label, tuple):  # pandas names a column so, under several rows of headings
        return not is_path(data) and str(label) not in data.names and len(label) == len(data)
    return isinstance(label, Sized) and not isinstance(label, str | bytes)


def _with_label(frame: "Frame", values: Any, source: str, name: str | None = None) -> "Frame":
    from keirin.data.reading.label_column import label_column

    column = label_column(values, source, len(frame))
    return frame.with_column(column, name or column.name or "label")


def _with_lists_in(data: Any, label: str | None) -> Any:
    """Lists in the label's column need no warning."""
    if is_path(data):
        return data
    return replace(data, columns=[replace(one, was_nested=False) if one.name == label else one for one in data.columns])

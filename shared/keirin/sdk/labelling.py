"""Makes one table with a label of what `fit` is given: a table and a column's name, or `X` and `y`."""

from collections.abc import Sized
from typing import TYPE_CHECKING, Any

from keirin.data.uploads import as_frame, is_path
from keirin.errors import InputError

if TYPE_CHECKING:
    from keirin.data.reading.frames import Frame


def labelled(data: Any, label: Any, test: Any) -> tuple[Any, Any, Any]:
    """The same three, with each table as a path or a Frame, and the label as a name."""
    data = data if is_path(data) else as_frame(data)
    if _is_values(label, data):
        if is_path(data):
            raise InputError.at("label", f"{data} is a path, so give the name of the label's column, not its values.")
        data = _with_label(data, label, "y")
        label = data.names[-1]
    if isinstance(test, tuple) and len(test) == 2:
        if label is None and is_path(data):
            raise InputError.at("test", "Name the label's column, so that the test labels can be matched with it.")
        test = _with_label(as_frame(test[0]), test[1], "The test's y", data.names[-1] if label is None else str(label))
    return data, label, test if test is None or is_path(test) else as_frame(test)


def _is_values(label: Any, data: Any) -> bool:
    if isinstance(label, tuple):  # pandas names a column so, under several rows of headings
        return not is_path(data) and str(label) not in data.names and len(label) == len(data)
    return isinstance(label, Sized) and not isinstance(label, str | bytes)


def _with_label(frame: "Frame", values: Any, source: str, name: str | None = None) -> "Frame":
    from keirin.data.reading.frames import single_column

    column = single_column(values, source, len(frame))
    return frame.with_column(column, name or column.name or "label")

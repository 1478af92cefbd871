"""Turns whatever a user gives as data into a file that can be read more than once."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from keirin.errors import InputError


@contextmanager
def as_file(data: Any, *, name: str = "DataFrame") -> Iterator[Path]:
    """`data` is a path, perhaps of a pipe, or a DataFrame."""
    is_path = isinstance(data, str | os.PathLike)
    if not is_path and not hasattr(data, "columns"):
        raise InputError(f"Expected a file's path or a DataFrame, not {type(data).__name__}.")
    if is_path and Path(data).is_file():
        yield _usable(Path(data), shown=data)
        return
    with tempfile.TemporaryDirectory(prefix="keirin-") as folder:
        copy = Path(folder, (Path(data).name if is_path else name) or "data")
        if is_path:
            with _reading(data), Path(data).open("rb") as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        else:
            from keirin.data.reading import write_frame

            write_frame(data, copy)
        yield _usable(copy, shown=data if is_path else name)


def _usable(path: Path, *, shown: object) -> Path:
    with _reading(shown), path.open("rb") as file:
        if not file.read(1):
            raise InputError(f"{shown}: the file is empty.")
    return path


@contextmanager
def _reading(shown: object) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{shown}: there is no such file.") from None
    except IsADirectoryError:
        raise InputError(f"{shown}: this is a folder. Give the table's file.") from None
    except OSError as error:
        raise InputError(f"{shown}: cannot read it: {error.strerror}.") from None

"""Turns whatever a user gives as data into a file that can be read more than once."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from keirin.data.files.listing.write_tar import pack_folder
from keirin.errors import InputError

if TYPE_CHECKING:
    from keirin.data.reading.frames import Frame


@contextmanager
def as_file(data: Any, *, name: str = "DataFrame") -> Iterator[Path]:
    """`data` is a path, perhaps of a pipe, or a table in memory. A folder becomes an archive of the same name."""
    named = is_path(data)
    if named and Path(data).is_file():
        yield _usable(Path(data), shown=data)
        return
    with tempfile.TemporaryDirectory(prefix="keirin-") as folder:
        copy = Path(folder, (Path(data).name if named else name) or "data")
        if named and Path(data).is_dir():
            copy = Path(folder, Path(data).resolve().name or "data")
            with _reading(data):
                pack_folder(Path(data), copy)
        elif named:
            with _reading(data), Path(data).open("rb") as source, copy.open("wb") as target:
                shutil.copyfileobj(source, target)
        else:
            from keirin.data.reading import write_frame

            write_frame(as_frame(data), copy)
        yield _usable(copy, shown=data if named else name)


def as_frame(data: Any) -> "Frame":
    from keirin.data.reading.frames import frame_of

    if (frame := frame_of(data)) is None:
        shape = f" of shape {tuple(data.shape)}" if hasattr(data, "shape") else ""
        raise InputError(f"Expected a file's path, a DataFrame or a 2-D array, not {type(data).__name__}{shape}.")
    return frame


def as_file_or_folder(path: str) -> AbstractContextManager[Path]:
    """As `as_file`, but a folder is read where it lies."""
    return nullcontext(Path(path)) if Path(path).is_dir() else as_file(path)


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
    except OSError as error:
        raise InputError(f"{shown}: cannot read it: {error.strerror}.") from None


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def as_paths(data: Any) -> list[Path] | None:
    """None unless `data` is a path, or several."""
    listed = [data] if is_path(data) else data
    if not isinstance(listed, Collection) or isinstance(listed, Mapping) or len(getattr(listed, "shape", ())) > 1:
        return None
    return [Path(item) for item in listed] if len(listed) and all(map(is_path, listed)) else None

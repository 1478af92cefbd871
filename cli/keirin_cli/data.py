"""Opens the data that a command is given."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from keirin.data.cells.table import Table
    from keirin.data.profile import Profile


@contextmanager
def local_data(data: str) -> Iterator[Path]:
    """A folder is read where it lies."""
    from keirin.data.uploads import as_file

    with nullcontext(Path(data)) if Path(data).is_dir() else as_file(data) as path:
        yield path


def read_rows(path: Path, source: str, encoding: str | None, *, like: "Profile | None" = None) -> "Table":
    from keirin.data.reading import read_table

    return read_table(path, source=source, like=like, encoding=encoding)

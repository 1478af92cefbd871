"""Turning files, DataFrames and JSON rows into tables of text cells."""

from pathlib import Path

from keirin.data.cells.table import Table
from keirin.data.profile import Profile
from keirin.data.reading.formats import read_table
from keirin.data.reading.frame_file import write_frame
from keirin.data.reading.in_memory import table_from_records

__all__ = ["read_rows", "read_table", "table_from_records", "with_local_files", "write_frame"]


def read_rows(
    path: Path, like: Profile, *, source: str | None = None, encoding: str | None = None, is_local: bool = False
) -> Table:
    """For a model, with any files that they name. Only on a user's own machine may those lie beside the table."""
    if "media" not in like.format:
        return read_table(path, source=source, like=like, encoding=encoding)
    from keirin.data.reading.attachments import InFolder
    from keirin.data.reading.with_files import read_like

    return read_like(path, like, source=source, encoding=encoding, beside=InFolder(path.parent) if is_local else None)


def with_local_files(table: Table, like: Profile) -> Table:
    """For rows in memory, whose paths start at the working folder."""
    if "media" not in like.format:
        return table
    from keirin.data.reading.attachments import InFolder, attach

    return attach(table, like.media_columns, InFolder(Path.cwd()), needs_some=True)

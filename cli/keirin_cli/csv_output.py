"""Writes CSV as its rows come: to standard output, or to a file that takes its name only once it is whole."""

import csv
import io
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Any

import click
import msgspec

from keirin.errors import InputError
from keirin.model.csv_cells import without_controls
from keirin_cli.signals import sigterm_interrupts

_BATCH_ROWS = 256


def write_csv(out: str | None, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    out = out or "-"
    try:
        with _drafted(Path(out).resolve()) if _is_replaceable(out) else click.open_file(out, "wb") as file:
            text = io.TextIOWrapper(file, "utf-8", newline="")
            writer = csv.writer(text, lineterminator="\n")
            writer.writerow(_shown(header) if file.isatty() else header)
            remaining = map(_shown, rows) if file.isatty() else iter(rows)
            while batch := list(islice(remaining, _BATCH_ROWS)):
                if lines := _unquoted(batch, len(header)):
                    text.write(lines)
                else:
                    writer.writerows(batch)
            text.detach().flush()
    except BrokenPipeError:
        raise  # click exits quietly, as `| head` expects
    except OSError as error:
        raise InputError(f"{'Standard output' if out == '-' else out}: cannot write it: {error.strerror}.") from None


def spelled(column: list[Any]) -> list[Any]:
    """The same cells, with floats already spelled as `repr` would. That is the slowest part of writing them."""
    if not column or type(column[0]) is not float:
        return column
    import numpy as np

    texts, sizes = msgspec.json.encode(column)[1:-1].decode().split(","), np.abs(column)
    for row in np.flatnonzero(~((sizes >= 1e-4) & (sizes < 1e16))):  # JSON spells exponents another way, and has no NaN
        texts[row] = repr(column[row])
    return texts


def _shown(row: Sequence[Any]) -> Sequence[Any]:
    return [without_controls(cell) if isinstance(cell, str) else cell for cell in row]


def _unquoted(rows: list[Sequence[Any]], n_columns: int) -> str | None:
    """The rows' lines, if all cells are text that needs no quotes. Joining is far quicker than the `csv` module."""
    try:
        lines = list(map(",".join, rows))
    except TypeError:
        return None
    joined = "\n".join(lines) + "\n"
    has_own_separators = joined.count(",") + joined.count("\n") != len(rows) * n_columns
    return None if has_own_separators or '"' in joined or "\r" in joined or not all(lines) else joined


def _is_replaceable(out: str) -> bool:
    """A pipe or a device is not, nor is the file behind /dev/stdout or one in a folder that takes no new files."""
    path = Path(out)
    if out == "-" or out.endswith("/") or out.startswith(("/dev/std", "/dev/fd/", "/proc/")):
        return False
    is_free = not path.exists() or (path.is_file() and os.access(path, os.W_OK))
    return is_free and os.access(path.resolve().parent, os.W_OK)


@contextmanager
def _drafted(path: Path) -> Iterator[IO[bytes]]:
    draft = path.with_name(f".keirin-{secrets.token_hex(4)}.part")
    with sigterm_interrupts():
        try:
            with draft.open("xb") as file:
                if path.exists():
                    shutil.copymode(path, draft)
                yield file
            try:
                draft.replace(path)
            except OSError:  # a file that is mounted into a container can only be written over
                shutil.copyfile(draft, path)
        finally:
            draft.unlink(missing_ok=True)

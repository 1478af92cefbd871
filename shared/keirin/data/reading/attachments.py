"""Gives a table the images and sounds that its cells name. No path may leave the table's folder or archive."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from keirin import limits
from keirin.data.cells.column_names import match_names
from keirin.data.cells.media import DATA_URI, inline_file, is_gap
from keirin.data.cells.table import Table
from keirin.data.files.decoding import LARGEST_FILE, blocks
from keirin.data.files.labelling.skipping import some
from keirin.data.files.listing import names
from keirin.data.files.listing.catalogue import Catalogue
from keirin.data.media import images, sounds
from keirin.errors import InputError, UnreadableError, printable, quoted
from keirin.runtime.cores import n_cores

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://|file:")
_ABSOLUTE = re.compile(r"/|[A-Za-z]:|~/")


class Files(Protocol):
    def size(self, path: str) -> int | None:
        """Of a path from the table's folder. None if it leads outside, and 0 if there is no such file."""

    def read(self, path: str) -> bytes: ...


@dataclass(frozen=True)
class InFolder:
    """For a user's own machine. A server must never look beside an upload."""

    folder: Path

    def size(self, path: str) -> int | None:
        try:
            if not (file := (self.folder / path).resolve()).is_relative_to(self.folder.resolve()):
                return None
            return file.stat().st_size if file.is_file() else 0
        except (OSError, ValueError):
            return 0

    def read(self, path: str) -> bytes:
        try:
            return (self.folder / path).read_bytes()
        except OSError as error:
            raise UnreadableError(f"cannot be read: {error.strerror}") from None


@dataclass(frozen=True)
class InCatalogue:
    """A cell may also hold just a file's name, with or without its extension, if only one file has it."""

    catalogue: Catalogue
    folder: str  # the table's

    def size(self, path: str) -> int | None:
        if posixpath.normpath(posixpath.join(self.folder, path)).partition("/")[0] == "..":
            return None
        return 0 if (file := self._find(path)) is None else self.catalogue.member(file).size

    def read(self, path: str) -> bytes:
        return b"".join(blocks(self.catalogue, self._find(path) or 0, lambda: None))

    def _find(self, path: str) -> int | None:
        spellings = (posixpath.normpath(posixpath.join(self.folder, path)), posixpath.normpath(path))
        return next((self._files[one] for one in map(names.class_name, spellings) if one in self._files), None)

    @cached_property
    def _files(self) -> dict[str, int]:
        paths = {names.class_name(self.catalogue.path(file)): file for file in range(len(self.catalogue))}
        bare = [(path.rpartition("/")[2], file) for path, file in paths.items() if not names.LITTER.search(path)]
        bare += [(names.EXTENSION.sub("", name), file) for name, file in bare if names.EXTENSION.search(name)]
        counts = Counter(name for name, _ in bare)
        return {name: file for name, file in bare if counts[name] == 1} | paths


def attach(table: Table, kinds: Mapping[str, str], files: Files, *, needs_some: bool = False) -> Table:
    """`kinds` has the columns, of which the table may lack some. A missing or damaged file becomes a gap.

    With `needs_some`, a column is refused if none of the files that it names is there.
    """
    found = {name: kinds[asked] for asked, name in match_names(list(kinds), table.names).items()}
    sizes = {name: _sizes(table, name, files) for name in found}
    for name in found if needs_some else ():
        named = [row for row, cell in enumerate(table.text(name)) if not is_gap(cell)]
        if named and not any(sizes[name][row] for row in named):
            raise InputError(
                f"{table.cite(name, named[0])} is not there, nor is any other file of that column. Write each path "
                "from the table's folder, or give the folder or archive that holds both the table and its files."
            )
    if (n_bytes := sum(map(sum, sizes.values()))) > limits.ATTACHED_BYTES:
        raise InputError(
            f"{table.source} names {n_bytes / 2**30:.1f} GiB of files, and the limit is "
            f"{limits.ATTACHED_BYTES >> 30} GiB. Use fewer rows or smaller files."
        )
    for name, kind in found.items():
        with ThreadPoolExecutor(min(n_cores(), 8)) as pool:
            read = partial(_content, table, name, kind, files)
            contents = list(pool.map(read, range(len(table)), table.text(name), sizes[name]))
        whole = pa.array([b"" if isinstance(one, str) else one for one in contents], pa.large_binary())
        table = replace(table.with_attached(name, whole), warnings=(*table.warnings, *_skipped(table, name, contents)))
    return replace(table, format=table.format | {"kinds": table.format.get("kinds", {}) | found})


def _sizes(table: Table, name: str, files: Files) -> list[int]:
    sizes = []
    for row, cell in enumerate(table.text(name)):
        path, advice = cell.replace("\\", "/"), f"or pass --drop {printable(shlex.quote(name))}"
        if _URL.match(cell):
            raise InputError(
                f"{table.cite(name, row)} is a URL, and none is fetched. Put the file with the table, {advice}."
            )
        size = (
            len(cell) if is_gap(cell) or DATA_URI.match(cell) else None if _ABSOLUTE.match(path) else files.size(path)
        )
        if size is None:
            raise InputError(
                f"{table.cite(name, row)} leads outside the table's folder or archive. "
                f"Put the file in it and write its path from the table, {advice}."
            )
        sizes.append(size)
    return sizes


def _content(table: Table, name: str, kind: str, files: Files, row: int, cell: str, size: int) -> bytes | str:
    """Or why it cannot be used."""
    if is_gap(cell):
        return b""
    if not 0 < size <= LARGEST_FILE:
        return f"is larger than {LARGEST_FILE >> 20} MiB" if size else "is not there, or is empty"
    try:
        content = inline_file(table, name, row, cell) if DATA_URI.match(cell) else files.read(cell.replace("\\", "/"))
        if kind == "image":
            images.decode(content, images.Size(1, 1, 3))
        else:
            sounds.decode(content, sounds.Rate(sounds.RATES[0]))
    except UnreadableError as error:
        return str(error)
    return content


def _skipped(table: Table, name: str, contents: list[bytes | str]) -> list[str]:
    rows, cells = [row for row, one in enumerate(contents) if isinstance(one, str)], table.column(name)
    first = (f"{names.shown(cells[row].as_py())} in row {table.row_numbers[row]} {contents[row]!s}" for row in rows[:5])
    summary = f"{table.source}, column {quoted(name)}: files that cannot be read are skipped, and count as missing"
    return [f"{summary} ({len(rows):,}): {some(first, len(rows), between='; ')}."] if rows else []

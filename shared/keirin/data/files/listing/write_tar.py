"""Packing a folder, or files that were sent one by one, as one plain tar."""

import io
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO

from keirin import limits
from keirin.data.files.listing import folders, names
from keirin.data.files.listing.members import MIB, Allowance
from keirin.data.files.listing.tars import PACKED_FOLDER
from keirin.errors import InputError, printable

_END = bytes(2 * tarfile.BLOCKSIZE)


def pack_folder(folder: Path, target: Path) -> None:
    """Equal content gives equal bytes, and the tar reads as the folder does."""
    source = printable(folder.resolve().name or str(folder))
    files, n_bytes = [], len(PACKED_FOLDER) + len(_END)
    for member in folders.members(folder, source, Allowance(0)):
        names.inner_path(member.name, source)
        files.append((member.name, member.size))
        n_bytes += len(_header(member.name, member.size)) + member.size + -member.size % tarfile.BLOCKSIZE
        if n_bytes > limits.UPLOAD_BYTES:
            raise InputError(
                f"{source} holds more than {limits.UPLOAD_BYTES // MIB:,} MiB, the limit for an upload. "
                "Use fewer or smaller files."
            )
    with target.open("wb") as packed:
        packed.write(PACKED_FOLDER)
        for name, size in files:
            try:
                file = (folder / name).open("rb")
            except OSError as error:
                raise InputError(f"{source}: {names.shown(name)} cannot be read: {error.strerror}.") from None
            with file:
                if not _copy(name, size, file, packed):
                    raise names.refusal(source, name, "changed while it was read", "Try again.")
        packed.write(_END)


def pack_files(files: Iterable[tuple[str, IO[bytes]]], target: IO[bytes]) -> None:
    """The names are kept to call the files by. They may repeat, and are never used as paths."""
    for name, file in files:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        if not _copy(names.as_text(name)[-names.LONGEST :] or "file", size, file, target):
            raise InputError(f"{names.shown(name)} changed while it was read. Try again.")
    target.write(_END)


def _header(name: str, size: int) -> bytes:
    header = tarfile.TarInfo(name)
    header.size = size
    return header.tobuf(tarfile.PAX_FORMAT, "utf-8")


def _copy(name: str, size: int, file: IO[bytes], target: IO[bytes]) -> bool:
    target.write(_header(name, size))
    n_left = size
    while n_left and (block := file.read(min(n_left, MIB))):
        target.write(block)
        n_left -= len(block)
    target.write(bytes(-size % tarfile.BLOCKSIZE))
    return not n_left

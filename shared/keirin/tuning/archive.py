"""The zip in which a user's code travels: a folder's files and, under .keirin/, what else it takes to call it."""

import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO

from keirin import limits
from keirin.errors import InputError

VERSION = 1

_ORIGIN, _PICKLE = ".keirin/origin.json", ".keirin/function.pickle"


@dataclass(frozen=True, kw_only=True)
class Origin:
    """A zip of a folder alone needs none."""

    format_version: int = VERSION
    folder: str | None = None  # on the worker's own machine, if the files did not travel
    path: tuple[str, ...] = ()  # to import from, there
    python: str | None = None  # the version that pickled the function


def write(file: IO[bytes], files: Mapping[str, Path], origin: Origin, pickled: bytes | None) -> None:
    """Equal content gives equal bytes."""
    with zipfile.ZipFile(file, "w") as archive:

        def add(name: str, content: bytes, *, is_program: bool = False) -> None:
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o755 if is_program else 0o644) << 16
            archive.writestr(member, content)

        add(_ORIGIN, json.dumps(asdict(origin)).encode())
        if pickled:
            add(_PICKLE, pickled)
        for name, path in sorted(files.items()):
            try:
                add(name, path.read_bytes(), is_program=bool(path.stat().st_mode & 0o100))
            except (OSError, UnicodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "its name is not valid text"
                raise InputError(f"{path}: cannot be sent: {cause}. List it in .gitignore.") from None
    file.seek(0)


def check(file: IO[bytes]) -> None:
    """By its index alone."""
    try:
        members = zipfile.ZipFile(file).infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise InputError("The code must be a zip of its folder.") from None
    file.seek(0)
    if sum(member.filename not in (_ORIGIN, _PICKLE) for member in members) > limits.CODE_FILES:
        raise InputError(f"The code has more than {limits.CODE_FILES:,} files, which is the limit.")
    if sum(member.file_size for member in members if member.filename != _ORIGIN) > limits.CODE_BYTES:
        raise InputError(f"The code unpacks to more than {limits.CODE_BYTES >> 20} MiB, which is the limit.")


def unpack(file: IO[bytes], folder: Path) -> tuple[Origin, bytes | None]:
    """The folder is made only if there are files. `zipfile` keeps them within it, whatever their names."""
    with zipfile.ZipFile(file) as archive:
        names = archive.namelist()
        origin = json.loads(archive.read(_ORIGIN)) if _ORIGIN in names else {}
        if origin.get("format_version", VERSION) > VERSION:
            raise InputError("The code was sent by a newer Keirin. Upgrade the workers.")
        for member in archive.infolist():
            if member.filename not in (_ORIGIN, _PICKLE):
                path = Path(archive.extract(member, folder))
                path.chmod(path.stat().st_mode | member.external_attr >> 16 & 0o111)
        return Origin(**origin), archive.read(_PICKLE) if _PICKLE in names else None

"""Packs a user's function for the workers. Here it runs from where it lies, and to a server its folder travels."""

import hashlib
import json
import os
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from keirin.errors import InputError, quoted
from keirin.sdk import code_files
from keirin.tuning import archive, tracebacks
from keirin.tuning.loading import PYTHON

Function = Callable[..., Any] | str


@dataclass(frozen=True, kw_only=True)
class PackedCode:
    function: str  # as a spec names it
    file: IO[bytes]
    digest: str
    identity: str  # changes with the code, and so tells whether an interrupted race may go on


@contextmanager
def packed(function: Function, *, travels: bool) -> Iterator[PackedCode]:
    content, fingerprint, script = None, None, {}
    if isinstance(function, str):
        folder, name = _named(function)
        source = name.rpartition(":")[0]
        script = {source: folder / source} if source.endswith(".py") else {}
        has_folder = True
    elif callable(function):
        from keirin.sdk import pickling

        content, fingerprint = pickling.pickled(function), pickling.fingerprint(function)
        home, name = _home_of(function)
        folder, has_folder = home or Path.cwd(), home is not None
    else:
        raise InputError(f"Expected a function, or its name as FILE.py:FUNCTION, and not {type(function).__name__}.")
    files = (code_files.travelling(folder) if travels and has_folder else code_files.sources(folder)) | script
    sent = files if travels else {}
    code_files.check_size(sent, len(content or b""))
    path = sys.path if content else [str(Path.cwd())]
    place: dict[str, Any] = {} if travels else {"folder": str(folder), "path": tuple(map(os.path.abspath, path))}
    with tempfile.TemporaryFile() as file:
        archive.write(file, sent, archive.Origin(**place, python=PYTHON if content else None), content)
        hashes = {name: hashlib.sha256(path.read_bytes()).hexdigest() for name, path in files.items()}
        identity = json.dumps([str(folder), str(Path.cwd()), hashes, fingerprint], sort_keys=True)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        file.seek(0)
        yield PackedCode(function=name, file=file, digest=digest, identity=identity)


def _named(text: str) -> tuple[Path, str]:
    source, colon, name = text.rpartition(":")
    if not colon:
        raise InputError(f"{quoted(text)} names no function. Write it like train.py:train.")
    if not source.endswith(".py"):
        return Path.cwd(), text
    if not os.access(path := Path(source).expanduser().resolve(), os.R_OK) or not path.is_file():
        raise InputError(f"{source}: there is no such file, or it cannot be read.")
    return path.parent, f"{path.name}:{name}"


def _home_of(function: Callable[..., Any]) -> tuple[Path | None, str]:
    """The folder that its module is imported from, unless it is a notebook's or an installed one. And its name."""
    inner = getattr(function, "func", function)  # of a partial
    name = re.sub(r"\W", "", getattr(inner, "__name__", type(inner).__name__))[:100]
    module = sys.modules.get(getattr(inner, "__module__", None) or "")
    file, spec = getattr(module, "__file__", None), getattr(module, "__spec__", None)
    if not (file and Path(file).is_file() and tracebacks.is_users(str(path := Path(file).resolve()))):
        return None, f"{spec.name if spec else '__main__'}:{name}"
    depth = spec.name.count(".") + (path.name == "__init__.py") if spec else 0
    label = path.name if path.suffix == ".py" and path.name.isprintable() else "__main__"
    return path.parents[min(depth, len(path.parents) - 1)], f"{label}:{name}"

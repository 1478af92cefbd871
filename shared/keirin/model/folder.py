"""Writes the folder of a model or of a `tune`: whole or not at all, and never over anything but an earlier one."""

import json
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from keirin.errors import InputError, quoted
from keirin.model.bundle import MANIFEST
from keirin.model.manifest import is_manifest

REPORTS = ("report.csv", "report.html")
VALIDATION = "validation.csv"
PARAMS, STATE = "params.json", "state.safetensors"

Kind = Literal["model", "result"]


def check_destination(folder: Path, kind: Kind = "model") -> None:
    """Refuse now what `write_folder` would refuse after the race."""
    target = folder.resolve()
    try:
        existing = next(path for path in (target, *target.parents) if path.exists())
        if not existing.is_dir():
            raise InputError(f"{folder}: cannot hold the {kind}, since {existing} is a file.")
        if not os.access(existing.parent if existing == target else existing, os.W_OK | os.X_OK):
            raise InputError(f"{folder}: no permission to write the {kind} there.")
        if target == Path.cwd():
            raise InputError(f"{folder}: a {kind} needs a folder of its own, not the current one.")
        if existing == target and any(target.iterdir()) and own_files(target, kind) is None:
            example = quoted(min(path.name for path in target.iterdir()))
            raise InputError(f"{folder}: not a {kind}'s folder (it holds {example}), so it is not replaced.")
    except OSError as error:
        raise InputError(f"{folder}: cannot hold the {kind}: {error.strerror}.") from None


def write_folder(folder: Path, files: Mapping[str, bytes], kind: Kind = "model") -> None:
    """Files that the user put beside an earlier one stay."""
    check_destination(folder, kind)
    target = folder.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
        new, old = staging / "new", staging / "old"
        try:
            _fill(new, files, earlier=target, kind=kind)
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(staging)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the {kind}: {error.strerror or error}.") from None


def _fill(new: Path, files: Mapping[str, bytes], *, earlier: Path, kind: Kind) -> None:
    if (replaced := own_files(earlier, kind)) is None:
        new.mkdir()
    else:
        ours = {*replaced, *files}
        shutil.copytree(earlier, new, symlinks=True, ignore=lambda at, _: ours if at == str(earlier) else ())
    for name, content in files.items():
        with (new / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def own_files(folder: Path, kind: Kind) -> set[str] | None:
    """The names of the files that belong to the model or the result in `folder`; None if it holds none."""
    if kind == "result":
        return {PARAMS, STATE, *REPORTS} if (folder / PARAMS).is_file() and (folder / STATE).is_file() else None
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return {MANIFEST, *REPORTS, *_validation(manifest), *manifest.get("files", ())} if is_manifest(manifest) else None


def _validation(manifest: Mapping[str, object]) -> list[str]:
    """Beside a model of the first release, a file of that name is the user's."""
    return [VALIDATION] if "made" in manifest else []

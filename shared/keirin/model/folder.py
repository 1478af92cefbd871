"""Writes a model's folder: whole or not at all, and never over anything but an earlier model."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from keirin.errors import InputError, quoted
from keirin.model.bundle import MANIFEST
from keirin.model.manifest import is_manifest

REPORTS = ("report.csv", "report.html")


def check_destination(folder: Path) -> None:
    """Refuse now what `write_folder` would refuse after the race."""
    target = folder.resolve()
    try:
        existing = next(path for path in (target, *target.parents) if path.exists())
        if not existing.is_dir():
            raise InputError(f"{folder}: cannot hold the model, since {existing} is a file.")
        if not os.access(existing.parent if existing == target else existing, os.W_OK | os.X_OK):
            raise InputError(f"{folder}: no permission to write the model there.")
        if target == Path.cwd():
            raise InputError(f"{folder}: a model needs a folder of its own, not the current one.")
        if existing == target and any(target.iterdir()) and _model_files(target) is None:
            example = quoted(min(path.name for path in target.iterdir()))
            raise InputError(f"{folder}: not a model's folder (it holds {example}), so it is not replaced.")
    except OSError as error:
        raise InputError(f"{folder}: cannot hold the model: {error.strerror}.") from None


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Files that the user put beside an earlier model stay."""
    check_destination(folder)
    target = folder.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
        new, old = staging / "new", staging / "old"
        try:
            _fill(new, files, earlier=target)
            if target.exists():
                target.rename(old)
            new.rename(target)
        finally:
            if old.exists() and not target.exists():
                old.rename(target)
            shutil.rmtree(staging)
    except OSError as error:
        raise InputError(f"{folder}: cannot write the model: {error.strerror or error}.") from None


def _fill(new: Path, files: Mapping[str, bytes], *, earlier: Path) -> None:
    if (replaced := _model_files(earlier)) is None:
        new.mkdir()
    else:
        ours = {*replaced, *files}
        shutil.copytree(earlier, new, symlinks=True, ignore=lambda at, _: ours if at == str(earlier) else ())
    for name, content in files.items():
        with (new / name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())


def _model_files(folder: Path) -> set[str] | None:
    """The names of the files that belong to the model in `folder`; None if it holds no model."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError):
        return None
    return {MANIFEST, *REPORTS, *manifest.get("files", ())} if is_manifest(manifest) else None


def is_model_id(text: str) -> bool:
    """Whether it names a model on a server, or a job that stands for its winner, rather than a folder."""
    return re.fullmatch(r"(mdl|job)_[0-9A-Z]{26}", text) is not None and not Path(text).exists()

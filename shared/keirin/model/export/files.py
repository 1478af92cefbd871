"""Writes a graph and its description: whole or not at all, and never over a model."""

import os
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from keirin.errors import InputError


def description_path(file: Path) -> Path:
    return Path(f"{file}.json")


def check_destination(file: Path, of_model: Iterable[Path]) -> None:
    """`of_model` are the model's own files."""
    try:
        kept = [path for path in of_model if path.exists()]
        for path in filter(Path.exists, (file, description_path(file))):
            if not path.is_file():
                raise InputError(f"{path}: not a plain file, so it is not replaced. Give a name such as model.onnx.")
            if any(map(path.samefile, kept)):
                raise InputError(f"{path}: --onnx would overwrite the model. Choose another file.")
    except OSError as error:
        raise unwritable(file, error) from None


def write_files(file: Path, graph: bytes, description: str) -> None:
    """Neither is put in place until both are on the disk."""
    staged: dict[Path, Path] = {}
    try:
        for path, content in ((description_path(file), description.encode()), (file, graph)):
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            staged[target] = target.with_name(f".keirin-{secrets.token_hex(8)}")
            with staged[target].open("xb") as opened:
                opened.write(content)
                opened.flush()
                os.fsync(opened.fileno())
        for target, whole in staged.items():
            whole.replace(target)
    except OSError as error:
        raise unwritable(file, error) from None
    finally:
        for leftover in staged.values():
            with suppress(OSError):
                leftover.unlink()


def unwritable(file: Path, error: OSError) -> InputError:
    cause = f"{error.filename} is not a folder" if isinstance(error, FileExistsError) else error.strerror
    return InputError(f"{file}: cannot write it: {cause}.")

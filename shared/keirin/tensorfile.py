"""Named arrays with a JSON header, as safetensors: the form of encoded datasets, checkpoints and weights."""

import errno
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save, save_file

from keirin.errors import InputError

Arrays = dict[str, NDArray[Any]]

_VERSIONS = {"dataset": 1, "checkpoint": 1, "weights": 1}


def dumps(kind: str, arrays: Mapping[str, NDArray[Any]], **header: Any) -> bytes:
    return save(_contiguous(arrays), metadata=_metadata(kind, header))


def dump(path: Path, kind: str, arrays: Mapping[str, NDArray[Any]], **header: Any) -> None:
    """The bytes of `dumps`, written straight from the arrays."""
    try:
        save_file(_contiguous(arrays), path, metadata=_metadata(kind, header))
    except SafetensorError as error:  # which is how it reports a full disk
        raise OSError(errno.EIO, str(error)) from error


def loads(kind: str, content: bytes) -> tuple[Arrays, dict[str, Any]]:
    try:
        arrays = load(content)
        length = int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["keirin"])
        is_readable = header["format"] == kind and header["format_version"] <= _VERSIONS[kind]
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The {kind} file is damaged: {error}.") from None
    if not is_readable:
        raise InputError(f"The {kind} file was written by a newer Keirin. Upgrade to read it.")
    return arrays, header


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _contiguous(arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    return {name: np.require(array, requirements="C") for name, array in arrays.items()}


def _metadata(kind: str, header: Mapping[str, Any]) -> dict[str, str]:
    # One key, because safetensors writes several in a random order and equal content must give equal bytes.
    return {"keirin": json.dumps({"format": kind, "format_version": _VERSIONS[kind], **header}, sort_keys=True)}

"""Named arrays with a JSON header, as safetensors: the form of encoded datasets, checkpoints and weights."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from keirin.errors import InputError

Arrays = dict[str, NDArray[Any]]

_VERSIONS = {"dataset": 1, "checkpoint": 1, "weights": 1}


def dumps(kind: str, arrays: Mapping[str, NDArray[Any]], **header: Any) -> bytes:
    # One metadata key, because safetensors writes several in a random order and equal content must give
    # equal bytes.
    described = json.dumps({"format": kind, "format_version": _VERSIONS[kind], **header}, sort_keys=True)
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    return save(contiguous, metadata={"keirin": described})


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

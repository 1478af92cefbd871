"""Named arrays with a JSON header, as safetensors: the form of encoded datasets, checkpoints and weights."""

import json
import math
import mmap
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from keirin.errors import InputError
from keirin.plugins.learner import Arrays

_VERSIONS = {"dataset": 2, "checkpoint": 2}
_VERSIONS |= dict.fromkeys(("files", "features", "recording", "weights", "backbone", "state", "intervals"), 1)
_TYPES: dict[str, np.dtype[Any]] = {
    "U8": np.dtype("u1"),
    "I64": np.dtype("<i8"),
    "F32": np.dtype("<f4"),
    "F64": np.dtype("<f8"),
}


@dataclass(frozen=True)
class Streamed:
    """An array of bytes that is too large to hold, given a block at a time."""

    shape: tuple[int, ...]
    blocks: Iterable[bytes]


def dumps(kind: str, arrays: Mapping[str, NDArray[Any]], **header: Any) -> bytes:
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    return save(contiguous, metadata=metadata(kind, header))


def dump(path: Path, kind: str, arrays: Mapping[str, NDArray[Any] | Streamed], **header: Any) -> None:
    """Write without a copy in memory. The library takes only arrays that are whole, so this lays the file out."""
    codes = {dtype: code for code, dtype in _TYPES.items()}
    types = {name: _TYPES["U8"] if isinstance(array, Streamed) else array.dtype for name, array in arrays.items()}
    names = sorted(arrays, key=lambda name: (-types[name].itemsize, name))  # which keeps each aligned
    index: dict[str, Any] = {"__metadata__": metadata(kind, header)}
    end = 0
    for name in names:
        start, end = end, end + math.prod(arrays[name].shape) * types[name].itemsize
        index[name] = {"dtype": codes[types[name]], "shape": list(arrays[name].shape), "data_offsets": [start, end]}
    opening = json.dumps(index).encode()
    opening += b" " * (-len(opening) % 8)
    with path.open("wb") as file:
        file.write(len(opening).to_bytes(8, "little") + opening)
        for array in map(arrays.__getitem__, names):
            file.writelines(array.blocks if isinstance(array, Streamed) else [np.ravel(array).view(np.uint8).data])
        assert file.tell() == 8 + len(opening) + end


def loads(kind: str, content: bytes) -> tuple[Arrays, dict[str, Any]]:
    with _reading(kind):
        return load(content), _header(kind, _index(content)[0])


def header_of(kind: str, content: bytes) -> dict[str, Any]:
    with _reading(kind):
        return _header(kind, _index(content)[0])


def metadata(kind: str, header: Mapping[str, Any]) -> dict[str, str]:
    # One key, because safetensors writes several in a random order and equal content must give equal bytes.
    return {"keirin": json.dumps({"format": kind, "format_version": _VERSIONS[kind], **header}, sort_keys=True)}


def mapped(kind: str, file: IO[bytes]) -> tuple[Arrays, dict[str, Any]]:
    """What `dump` wrote, as read-only arrays that are paged in on use. They outlast the file."""
    with _reading(kind):
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        index, start = _index(content)
        header = _header(kind, index)
        del index["__metadata__"]
        arrays = {
            name: np.ndarray(entry["shape"], _TYPES[entry["dtype"]], content, start + entry["data_offsets"][0])
            for name, entry in index.items()
        }
    return arrays, header


def under(prefix: str, arrays: Arrays) -> Arrays:
    """The arrays whose names start with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


@contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"The {kind} file is damaged: {error}.") from None


def _index(content: bytes | mmap.mmap) -> tuple[dict[str, Any], int]:
    """The file's index, and where its arrays start."""
    start = 8 + int.from_bytes(content[:8], "little")
    return json.loads(content[8:start]), start


def _header(kind: str, index: Mapping[str, Any]) -> dict[str, Any]:
    header: dict[str, Any] = json.loads(index["__metadata__"]["keirin"])
    if header["format"] != kind or header["format_version"] > _VERSIONS[kind]:
        raise InputError(f"The {kind} file was written by a newer Keirin. Upgrade to read it.")
    return header

"""The Open Inference Protocol's tensors, as JSON and as its extension for binary data lays them out."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from keirin.errors import InputError, quoted, suggest

BYTES, NUMBERS = "BYTES", "FP64"
SIZE = "binary_data_size"

Parameters = dict[str, Any]

_DTYPES = {"BOOL": "?", "FP16": "<f2", "FP32": "<f4", "FP64": "<f8"} | {
    f"{name}{8 * size}": f"<{kind}{size}" for name, kind in (("INT", "i"), ("UINT", "u")) for size in (1, 2, 4, 8)
}
_LENGTH_BYTES = 4  # before each string
_BYTE_ORDER: Literal["little"] = "little"


class Tensor(Struct, omit_defaults=True):
    name: str
    shape: Annotated[list[Annotated[int, Meta(ge=0, lt=2**31)]], Meta(min_length=1, max_length=2)]
    datatype: str
    parameters: Parameters | None = None
    data: list[Any] | None = None


def values_of(tensors: list[Tensor], binary: memoryview, *, as_text: bool) -> Iterator[NDArray[Any]]:
    """Each tensor's, as Python's own objects in its shape. Those that have no `data` follow one another in `binary`."""
    for tensor in tensors:
        if tensor.datatype != BYTES and tensor.datatype not in _DTYPES:
            advice = suggest(tensor.datatype, [BYTES, *_DTYPES])
            raise _refusal(tensor, f"There is no datatype {quoted(tensor.datatype)}. {advice}")
        size = (tensor.parameters or {}).get(SIZE)
        if size is None:
            values = _flat(tensor)
        elif type(size) is int and 0 <= size <= len(binary):
            values, binary = _unpacked(tensor, binary[:size], as_text), binary[size:]
        else:
            raise _refusal(tensor, f"Its {SIZE} is {quoted(size)}, and {len(binary):,} bytes are left in the body.")
        if len(values) != (n_expected := math.prod(tensor.shape)):
            raise _refusal(tensor, f"It has {len(values):,} values, and its shape {tensor.shape} takes {n_expected:,}.")
        yield np.fromiter(values, object, len(values)).reshape(tensor.shape)
    if binary:
        raise InputError(f"The body has {len(binary):,} bytes more than the {SIZE} of its inputs add up to.")


def as_binary(tensor: Tensor) -> tuple[Tensor, bytes]:
    """An output without its `data`, and the bytes that take their place."""
    assert tensor.data is not None
    if tensor.datatype == BYTES:
        strings = (text.encode(errors="replace") for text in tensor.data)
        content = b"".join(len(string).to_bytes(_LENGTH_BYTES, _BYTE_ORDER) + string for string in strings)
    else:
        content = np.array(tensor.data, _DTYPES[tensor.datatype]).tobytes()
    parameters = (tensor.parameters or {}) | {SIZE: len(content)}
    return Tensor(tensor.name, tensor.shape, tensor.datatype, parameters), content


def _flat(tensor: Tensor) -> list[Any]:
    """The protocol allows both nested rows and one flat list."""
    if tensor.data is None:
        raise _refusal(tensor, f"It has neither data nor a {SIZE}.")
    if len(tensor.shape) == 1 or not any(isinstance(row, list) for row in tensor.data):
        return tensor.data
    for number, row in enumerate(tensor.data, start=1):
        if not isinstance(row, list) or len(row) != tensor.shape[1]:
            raise _refusal(tensor, f"Row {number} is not a list of {tensor.shape[1]:,} values, as its shape says.")
    return [value for row in tensor.data for value in row]


def _unpacked(tensor: Tensor, content: memoryview, as_text: bool) -> list[Any]:
    if tensor.datatype != BYTES:
        if len(content) % np.dtype(_DTYPES[tensor.datatype]).itemsize:
            raise _refusal(tensor, f"{len(content):,} bytes are no whole number of {tensor.datatype} values.")
        return list(np.frombuffer(content, _DTYPES[tensor.datatype]).tolist())
    strings: list[bytes] = []
    while content:
        end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], _BYTE_ORDER)
        if end > len(content):
            raise _refusal(tensor, f"String {len(strings) + 1:,} runs past its {SIZE}.")
        strings.append(bytes(content[_LENGTH_BYTES:end]))
        content = content[end:]
    try:
        return [string.decode() for string in strings] if as_text else strings
    except UnicodeDecodeError as error:
        raise _refusal(tensor, f"String {strings.index(error.object) + 1:,} is not UTF-8.") from None


def _refusal(tensor: Tensor, problem: str) -> InputError:
    return InputError(f"The input {quoted(tensor.name)}: {problem}")

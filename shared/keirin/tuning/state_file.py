"""Nested state as one safetensors file: each array under its dotted path, and all else as JSON in the header."""

import json
import math
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Mapping
from pathlib import PosixPath
from typing import Any

import numpy as np
import torch
from safetensors.torch import load, save

from keirin import tensorfile
from keirin.errors import InputError

# The most specific comes first. What derives from one of these is read back as that one.
_MAPPINGS: dict[str, type] = {"counter": Counter, "ordered": OrderedDict, "dict": dict}
_FACTORIES: dict[str, type] = {kind.__name__: kind for kind in (list, dict, set, int, float)}  # of a defaultdict
_SEQUENCES: dict[str, type] = {"size": torch.Size, "tuple": tuple, "list": list}
_AS_TEXT: dict[type, Callable[[str], Any]] = {
    float: float,  # NaN and the infinities, which JSON lacks
    complex: complex,
    PosixPath: PosixPath,
    torch.device: torch.device,
    torch.dtype: lambda text: getattr(torch, text.removeprefix("torch.")),
}
_NATIVE_ARRAYS = {np.dtype(code) for code in "?bBhilefd"}


def dumps(state: Mapping[str, Any], **header: Any) -> bytes:
    writer = _Writer()
    tree = {name: writer.write(value, name) for name, value in state.items()}
    return save(writer.tensors, metadata=tensorfile.metadata("state", {"tree": tree, **header}))


def loads(content: bytes, device: str = "cpu") -> dict[str, Any]:
    """Tensors that were on an accelerator go to `device`."""
    tree = tensorfile.header_of("state", content)["tree"]
    reader = _Reader(load(content), device)
    return {name: reader.read(node) for name, node in tree.items()}


class _Writer:
    """A node of the tree is a plain JSON value, or a list that starts with the name of its kind."""

    def __init__(self) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self._storages: set[int] = set()

    def write(self, value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray | np.generic):
            return self._array(value, path)
        if value is None or type(value) in (bool, int, str) or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, torch.Tensor):
            return self._tensor(value, path)
        if isinstance(value, dict):
            kind = next(name for name, base in _MAPPINGS.items() if isinstance(value, base))
            pairs = [[self.write(key, path), self.write(item, f"{path}.{key}")] for key, item in value.items()]
            factory = value.default_factory if isinstance(value, defaultdict) else None
            if factory is not None and factory in _FACTORIES.values():
                return ["defaultdict", pairs, factory.__name__]
            return [kind, pairs, self.write(getattr(value, "_metadata", None), path)]  # its layers' versions
        if isinstance(value, list | tuple | deque | set):
            items = [self.write(item, f"{path}.{place}") for place, item in enumerate(value)]
            if isinstance(value, deque):
                return ["deque", items, value.maxlen]
            if isinstance(value, set):
                return ["set", sorted(items, key=json.dumps)]
            return [next(name for name, base in _SEQUENCES.items() if isinstance(value, base)), items]
        if isinstance(value, bytes):
            return ["bytes", self._array(np.frombuffer(value, np.uint8), path)]
        if type(value) in _AS_TEXT:
            return ["text", type(value).__name__, str(value)]
        raise _refusal(path, f"of type {type(value).__name__}")

    def _array(self, value: "np.ndarray[Any, Any] | np.generic", path: str) -> list[Any]:
        array = np.asarray(value)
        if array.dtype.hasobject or array.dtype.names:
            raise _refusal(path, "an array of objects or records")
        own = np.array(array, order="C")
        raw = own if array.dtype in _NATIVE_ARRAYS else own.reshape(-1).view(np.uint8)
        kind = "scalar" if isinstance(value, np.generic) else "array"
        return [kind, self._add(torch.from_numpy(raw), path), array.dtype.str, array.shape, bool(np.isfortran(array))]

    def _tensor(self, tensor: torch.Tensor, path: str) -> list[Any]:
        if tensor.layout != torch.strided or tensor.is_quantized or torch.nn.parameter.is_lazy(tensor):
            raise _refusal(path, "a sparse, quantised or uninitialised tensor")
        is_channels_last = not tensor.is_contiguous() and tensor.is_contiguous(memory_format=torch.channels_last)
        plain = tensor.detach().cpu().contiguous()
        if plain.untyped_storage().data_ptr() in self._storages:  # safetensors refuses tied weights
            plain = plain.clone()
        name = self._add(torch.view_as_real(plain) if plain.is_complex() else plain, path)
        return ["tensor", name, not tensor.is_cpu, is_channels_last, plain.is_complex()]

    def _add(self, tensor: torch.Tensor, path: str) -> str:
        name = path.encode(errors="replace").decode()
        while name in self.tensors:
            name += "+"
        self.tensors[name] = tensor
        self._storages.add(tensor.untyped_storage().data_ptr())
        return name


class _Reader:
    def __init__(self, tensors: Mapping[str, torch.Tensor], device: str) -> None:
        self._tensors, self._device = tensors, device

    def read(self, node: Any) -> Any:
        match node:
            case ["tensor", name, was_on_device, is_channels_last, is_complex]:
                tensor = torch.view_as_complex(self._tensors[name]) if is_complex else self._tensors[name]
                layout = torch.channels_last if is_channels_last else torch.contiguous_format
                return tensor.to(self._device if was_on_device else "cpu", memory_format=layout, copy=True)
            case ["array" | "scalar" as kind, name, dtype, shape, is_fortran]:
                flat = self._tensors[name].numpy().reshape(-1).view(dtype)
                array = np.array(flat.reshape(shape), order="F" if is_fortran else "C")
                return array[()] if kind == "scalar" else array
            case [kind, pairs, versions] if kind in _MAPPINGS:
                mapping = _MAPPINGS[kind]({self.read(key): self.read(item) for key, item in pairs})
                if versions is not None and kind == "ordered":
                    mapping._metadata = self.read(versions)
                return mapping
            case ["defaultdict", pairs, factory]:
                return defaultdict(_FACTORIES[factory], {self.read(key): self.read(item) for key, item in pairs})
            case ["deque", items, longest]:
                return deque(map(self.read, items), longest)
            case ["bytes", array]:
                return self.read(array).tobytes()
            case ["text", kind, text]:
                return next(parse for known, parse in _AS_TEXT.items() if known.__name__ == kind)(text)
            case [kind, items]:
                return (_SEQUENCES | {"set": set})[kind](map(self.read, items))
        return node


def _refusal(path: str, what: str) -> InputError:
    advice = "Keep numbers, text, arrays, tensors, containers of these, and objects that have a state_dict."
    return InputError(f"{path} cannot be saved, as it is {what}. {advice}")

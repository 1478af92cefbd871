"""How a net's layers are named, and the tensors that pass between them."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch import Tensor, nn

_ROOT = "(net)"


def layer_name(path: str) -> str:
    return path or _ROOT


def kind_of(module: nn.Module) -> str:
    return type(module).__name__.lstrip("_")


def describe(name: str, net: nn.Module) -> str:
    return f"{name} ({kind_of(net if name == _ROOT else net.get_submodule(name))})"


def tensors_in(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from tensors_in(item)

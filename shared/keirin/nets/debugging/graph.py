"""A net's graph, found by following one batch through a copy of it."""

from collections import Counter
from collections.abc import Callable, Mapping
from copy import deepcopy
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from keirin.nets.debugging.layers import kind_of, layer_name, tensors_in

N_ROWS = 7  # seldom the size of anything else, so the batch's dimension can be told wherever it stands

_MOST_NODES = 1000


def graph_of(net: nn.Module, inputs: Mapping[str, Tensor]) -> list[dict[str, Any]]:
    """The nodes are the inputs, each call of a layer without parts, and each other module with weights of its own."""
    net, tracer = deepcopy(net).train(), _Tracer()
    for name, module in net.named_modules():
        if next(module.children(), None) is None or next(module.parameters(recurse=False), None) is not None:
            module.register_forward_hook(partial(tracer.after_layer, layer_name(name)))
    for name, tensor in inputs.items():
        tracer.add(name, "Input", [tensor], 0)
    with torch.no_grad(), tracer:
        net(**inputs)
    return tracer.nodes[:_MOST_NODES]


class _Tracer(TorchFunctionMode):
    """Knows of each tensor which nodes it was computed from, so that sums and joins between layers become edges."""

    def __init__(self) -> None:
        super().__init__()
        self.nodes: list[dict[str, Any]] = []
        self._sources: dict[int, tuple[Tensor, set[int]]] = {}  # holding the tensor keeps its id from being reused
        self._n_calls: Counter[str] = Counter()

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        sources = self._sources_of([args, kwargs])
        self._sources |= {id(tensor): (tensor, sources) for tensor in tensors_in(result)}
        return result

    def after_layer(self, name: str, module: nn.Module, _: Any, output: Any) -> None:
        n_parameters = sum(parameter.numel() for parameter in module.parameters(recurse=False))
        if outputs := list(tensors_in(output)):
            self.add(name, kind_of(module), outputs, n_parameters)

    def add(self, name: str, kind: str, outputs: list[Tensor], n_parameters: int) -> None:
        self._n_calls[name] += 1
        n_calls, shape = self._n_calls[name], list(outputs[0].shape)
        if N_ROWS in shape:
            shape.remove(N_ROWS)
        node = {
            "name": name if n_calls == 1 else f"{name} #{n_calls}",
            "kind": kind,
            "inputs": [self.nodes[index]["name"] for index in sorted(self._sources_of(outputs))],
            "shape": shape,
            "parameters": n_parameters if n_calls == 1 else 0,
        }
        self._sources |= {id(tensor): (tensor, {len(self.nodes)}) for tensor in outputs}
        self.nodes.append(node)

    def _sources_of(self, value: Any) -> set[int]:
        known = (self._sources[id(tensor)][1] for tensor in tensors_in(value) if id(tensor) in self._sources)
        return set().union(*known)

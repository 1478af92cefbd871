"""Turns a net into an ONNX graph, and checks that the graph does what the net does.

This is torch's tracing exporter. The one built on `torch.export` is about ten times slower, and needs onnxscript.
"""

import io
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from keirin.errors import InputError
from keirin.learning.onnx_graph import OPSET
from keirin.learning.onnx_session import Session
from keirin.nets.inference import load_weights
from keirin.plugins.learner import Arrays

_N_ROWS_TRACED, _N_ROWS_CHECKED = 3, (1, 5)
_TOLERANCE = 1e-3  # of the largest output. It tells a wrong trace from rounding, on rows unlike any real one


def loaded_net(build: Callable[[], nn.Module], weights: Arrays) -> nn.Module:
    with torch.random.fork_rng(devices=[]):  # building draws weights; the caller's stream must not move
        net = build()
    load_weights(net, weights)
    return net


@torch.no_grad()
def traced(net: nn.Module, probe: Callable[[int], Mapping[str, Tensor]]) -> onnx.ModelProto:
    """From the net's own arguments to its outputs. `probe` makes up the arguments for a number of rows."""
    with warnings.catch_warnings(action="ignore"):
        graph = _trace(net.eval(), probe(_N_ROWS_TRACED))
        session = Session(graph.SerializeToString())
        for arguments in map(probe, _N_ROWS_CHECKED):
            found = session({name: tensor.numpy() for name, tensor in arguments.items()})
            expected = net(**arguments).numpy()
            within = _TOLERANCE * np.abs(expected).max(initial=1)
            if found.shape != expected.shape or not np.allclose(found, expected, rtol=0, atol=within):
                raise InputError(
                    "its graph answers otherwise than its net, as happens if `forward` branches on its input"
                )
    return graph


def _trace(net: nn.Module, arguments: Mapping[str, Tensor]) -> onnx.ModelProto:
    axes = {name: {0: "n_rows", **({1: "n_bytes"} if name == "content" else {})} for name in (*arguments, "outputs")}
    file = io.BytesIO()
    with _traceable_len(net):
        torch.onnx.export(
            _Positional(net, list(arguments)).eval(),
            tuple(arguments.values()),
            file,  # type: ignore[arg-type]
            input_names=list(arguments),
            output_names=["outputs"],
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    traced = onnx.load_model_from_string(file.getvalue())
    if not all(tensor.numel() for tensor in arguments.values()):
        _allow_empty_sizes(traced.graph)
    return traced


def _allow_empty_sizes(graph: onnx.GraphProto) -> None:
    """Reshape reads a size of 0 as "unchanged". The exporter means that only in the shapes that it writes out whole."""
    computed = {name for node in graph.node if node.op_type == "Concat" for name in node.output}
    for node in graph.node:
        if node.op_type == "Reshape" and node.input[1] in computed:
            node.ClearField("attribute")
            node.attribute.append(onnx.helper.make_attribute("allowzero", 1))


class _Positional(nn.Module):
    """The exporter gives arguments by position, and a net takes them by name."""

    def __init__(self, net: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.net, self._names = net, names

    def forward(self, *tensors: Tensor) -> Tensor:
        outputs: Tensor = self.net(**dict(zip(self._names, tensors, strict=True)))
        return outputs.float()


@contextmanager
def _traceable_len(net: nn.Module) -> Iterator[None]:
    """Python's `len` makes a plain int of a traced size, which would fix the number of rows in the graph."""
    names = {type(layer).__module__ for layer in net.modules()} & sys.modules.keys()
    scopes = [vars(sys.modules[name]) for name in names if name.partition(".")[0] != "torch"]
    scopes = [scope for scope in scopes if "len" not in scope]
    for scope in scopes:
        scope["len"] = lambda sized: sized.shape[0] if isinstance(sized, Tensor) else len(sized)
    try:
        yield
    finally:
        for scope in scopes:
            del scope["len"]

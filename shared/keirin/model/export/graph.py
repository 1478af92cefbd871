"""Builds an ONNX graph a node at a time. A value in it is known by its name."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import compose, helper, numpy_helper

OPSET = 18
N_ROWS = "n_rows"
PROBABILITIES, PREDICTION = "probabilities", "prediction"

_ML, _ML_OPSET = "ai.onnx.ml", 3
_IR_VERSION = 8  # the one that came with these operators. The library's newest would shut older runtimes out
_OWN = "keirin/"

Sizes = Sequence[int | str]


class Graph:
    def __init__(self) -> None:
        self.inputs: list[dict[str, Any]] = []  # as the description lists them
        self.outputs: list[dict[str, Any]] = []
        self._model = helper.make_model(
            helper.make_graph([], "keirin", [], []),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
            producer_name="keirin",
        )
        self._graph = self._model.graph
        self._numbers = count()
        self._taken = {"", PROBABILITIES, PREDICTION}

    def input(self, name: str, dtype: DTypeLike, sizes: Sizes, **told: Any) -> str:
        """A column may have any name, so one that is taken gets underscores before it."""
        while name in self._taken or name.startswith(_OWN):
            name = "_" + name
        self._taken.add(name)
        self._graph.input.append(helper.make_tensor_value_info(name, _type(dtype), sizes))
        self.inputs.append(_described(name, dtype, sizes) | told)
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, sizes: Sizes) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, _type(dtype), sizes))
        self.outputs.append(_described(name, dtype, sizes))

    def op(self, kind: str, /, *operands: ArrayLike, **attributes: Any) -> str:
        """An operand that is no name is a constant. Python's numbers become int64 and float64."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        self._graph.node.append(helper.make_node(kind, names, [result := self._name()], **attributes))
        return result

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=_type(dtype))

    def stack(self, columns: Sequence[str]) -> str:
        """Several (n_rows,) to (n_rows, n_columns)."""
        return self.op("Concat", *(self.op("Unsqueeze", column, [1]) for column in columns), axis=1)

    def look_up(self, strings: str, codes: Mapping[str, int]) -> str:
        """Any other string gets the code 0."""
        self._import(_ML, _ML_OPSET)
        known = {"": 0, **codes}  # the operator wants at least one
        attributes = {"keys_strings": list(known), "values_int64s": list(known.values()), "default_int64": 0}
        return self.op("LabelEncoder", strings, domain=_ML, **attributes)

    def call(self, net: onnx.ModelProto, arguments: Mapping[str, str]) -> str:
        """Copies a traced net in, and returns its outputs."""
        inner = compose.add_prefix_graph(net.graph, f"{self._name()}/")
        for plain, prefixed in zip(net.graph.input, inner.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [arguments[plain.name]], [prefixed.name]))
        self._graph.node.extend(inner.node)
        self._graph.initializer.extend(inner.initializer)
        for opset in net.opset_import:
            self._import(opset.domain, opset.version)
        return str(inner.output[0].name)

    def serialised(self, metadata: Mapping[str, str]) -> bytes:
        helper.set_model_props(self._model, dict(metadata))
        return bytes(self._model.SerializeToString())

    def _constant(self, values: ArrayLike) -> str:
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values), name := self._name()))
        return name

    def _import(self, domain: str, version: int) -> None:
        if all(opset.domain != domain for opset in self._model.opset_import):
            self._model.opset_import.append(helper.make_opsetid(domain, version))

    def _name(self) -> str:
        return f"{_OWN}{next(self._numbers)}"


def _type(dtype: DTypeLike) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def _described(name: str, dtype: DTypeLike, sizes: Sizes) -> dict[str, Any]:
    return {"name": name, "type": "string" if dtype is object else np.dtype(dtype).name, "shape": list(sizes)}

"""Builds an ONNX graph a node at a time. A value in it is known by its name."""

from collections.abc import Callable, Mapping, Sequence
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
_ATTRIBUTE_TYPES = {str: "string", int: "int64", float: "float"}

Sizes = Sequence[int | str]


class Graph:
    def __init__(self) -> None:
        self.inputs: list[dict[str, Any]] = []  # as the description lists them
        self.optional_inputs: list[dict[str, Any]] = []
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
        name = self._declared(name, dtype, sizes)
        self.inputs.append(_described(name, dtype, sizes) | told)
        return name

    def optional_strings(self, name: str, **told: Any) -> str:
        """An input (n_rows,). Left out, it is one empty string, and a runtime does not list it among the inputs."""
        name = self._declared(name, object, [None])
        self._graph.initializer.append(numpy_helper.from_array(np.array([""], object), name))
        self.optional_inputs.append(_described(name, object, [N_ROWS]) | told)
        return name

    def output(self, name: str, value: str, dtype: DTypeLike, sizes: Sizes) -> None:
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(helper.make_tensor_value_info(name, _type(dtype), sizes))
        self.outputs.append(_described(name, dtype, sizes))

    def op(self, kind: str, /, *operands: ArrayLike, **attributes: Any) -> str:
        """An operand that is no name is a constant. Python's numbers become int64 and float64."""
        return self.ops(kind, 1, *operands, **attributes)[0]

    def ops(self, kind: str, n_results: int, /, *operands: ArrayLike, **attributes: Any) -> list[str]:
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        results = [self._name() for _ in range(n_results)]
        self._graph.node.append(helper.make_node(kind, names, results, **attributes))
        return results

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.op("Cast", value, to=_type(dtype))

    def stack(self, columns: Sequence[str]) -> str:
        """Several (n_rows,) to (n_rows, n_columns)."""
        return self.op("Concat", *(self.op("Unsqueeze", column, [1]) for column in columns), axis=1)

    def ml_op(self, kind: str, operand: str, **attributes: Any) -> str:
        self._import(_ML, _ML_OPSET)
        return self.op(kind, operand, domain=_ML, **attributes)

    def look_up(self, keys: str, table: Mapping[Any, int] | Mapping[Any, float], default: float = 0) -> str:
        """The table must not be empty. Its Python types stand for string, int64 and float32."""
        of_keys, of_values = _ATTRIBUTE_TYPES[type(next(iter(table)))], _ATTRIBUTE_TYPES[type(default)]
        attributes = {f"keys_{of_keys}s": list(table), f"values_{of_values}s": list(table.values())}
        return self.ml_op("LabelEncoder", keys, **attributes, **{f"default_{of_values}": default})

    def zeros(self, rows: str, width: int) -> str:
        """Float64 (n_rows, width), with as many rows as `rows` has."""
        return self.op("Expand", 0.0, self.op("Concat", self.op("Shape", rows, end=1), [width], axis=0))

    def loop(self, count: str | int, start: str, step: Callable[[str, str], str]) -> str:
        """Carries a float64 matrix through `step(turn, matrix)`, whose nodes may use any value from outside."""
        turn, goes_on, carried = self._name(), self._name(), self._name()
        outer, self._graph = self._graph, helper.make_graph([], self._name(), [], [])
        body = self._graph
        results = self.op("Identity", goes_on), step(turn, carried)
        self._graph = outer
        body.input.append(helper.make_tensor_value_info(turn, _type(np.int64), []))
        for infos, (flag, matrix) in ((body.input, (goes_on, carried)), (body.output, results)):
            infos.append(helper.make_tensor_value_info(flag, _type(np.bool_), []))
            infos.append(helper.make_tensor_value_info(matrix, _type(np.float64), [None, None]))
        return self.op("Loop", count, True, start, body=body)

    def block(self, values: ArrayLike, turn: str, size: int) -> str:
        """The `turn`-th `size` rows of the values, or as many as are left."""
        first = self.op("Mul", turn, [size])
        return self.op("Slice", values, first, self.op("Add", first, size))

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

    def _declared(self, name: str, dtype: DTypeLike, sizes: Sequence[int | str | None]) -> str:
        """A column may have any name, so one that is taken gets underscores before it."""
        while name in self._taken or name.startswith(_OWN):
            name = "_" + name
        self._taken.add(name)
        self._graph.input.append(helper.make_tensor_value_info(name, _type(dtype), sizes))
        return name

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

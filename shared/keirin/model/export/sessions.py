"""Runs a graph in ONNX Runtime, on one thread of the CPU."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import ModelProto

_ONLY_FATAL = 4  # every error is also raised


class Session:
    def __init__(self, graph: ModelProto) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL
        self._session = onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        self._used = [given.name for given in graph.graph.input]

    def __call__(self, arguments: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
        """A net's outputs (n_rows, d_out). Its graph lacks any argument that the net ignores."""
        outputs: NDArray[np.float32] = self._session.run(None, {name: arguments[name] for name in self._used})[0]
        return outputs

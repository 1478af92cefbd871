"""Runs a graph in ONNX Runtime, on one thread of the CPU."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

_ONLY_FATAL = 4  # every error is also raised


class Session:
    def __init__(self, graph: bytes) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._used = [given.name for given in self._session.get_inputs()]

    def __call__(self, arguments: Mapping[str, NDArray[Any]]) -> NDArray[np.float32]:
        """The first output. A traced graph lacks any argument that its net ignores."""
        outputs: NDArray[np.float32] = self._session.run(None, {name: arguments[name] for name in self._used})[0]
        return outputs

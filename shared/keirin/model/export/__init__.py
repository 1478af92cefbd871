"""A model as one ONNX graph. Only `exportable`, `runtime` and `files` can be imported without the `onnx` extra."""

import os

# ONNX Runtime reports its use to Microsoft unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

"""The bytes of files or of a text column as the graph's inputs, and `ByteFeed` as nodes."""

import numpy as np

from keirin.learning.onnx_graph import N_ROWS, Graph


class ByteInputs:
    def __init__(self, graph: Graph, column: str | None, max_bytes: int) -> None:
        """`max_bytes` is the most that any member reads."""
        self._graph = graph
        prefix, told = (f"{column}:", {"column": column}) if column else ("", {})
        holds, sizes = "text_bytes" if column else "file_bytes", [N_ROWS, f"{prefix}n_bytes"]
        self._content = graph.input(f"{prefix}content", np.uint8, sizes, holds=holds, **told, max_bytes=max_bytes)
        self._lengths = graph.input(f"{prefix}lengths", np.int64, [N_ROWS], holds="byte_counts", **told)

    def arguments(self, max_bytes: int) -> dict[str, str]:
        """Rows are cut to `max_bytes`, and padded with zeros to whole eights, whatever padding they came with."""
        op = self._graph.op
        content = self._graph.cast(op("Slice", self._content, [0], [max_bytes], [1]), np.int64)
        width = op("Shape", content, start=1)
        lengths = op("Min", self._lengths, width)
        padded = op("Max", op("Mul", op("Div", op("Add", width, 7), 8), 8), 8)
        zeros = op("Expand", 0, op("Concat", op("Shape", lengths), op("Sub", padded, width), axis=0))
        is_inside = op("Less", op("Range", 0, op("Squeeze", padded), 1), op("Unsqueeze", lengths, [1]))
        return {"content": op("Where", is_inside, op("Concat", content, zeros, axis=1), 0), "lengths": lengths}

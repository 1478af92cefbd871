"""Pixels as the graph's input, and `ImageFeed` as nodes."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import interpolate

from keirin.learning.onnx_graph import N_ROWS, Graph
from keirin.plugins import ImageShape

_MOST_BITS = 22


class ImageInputs:
    def __init__(self, graph: Graph, shape: ImageShape) -> None:
        self._graph, self._shape = graph, shape
        pixels = graph.input("images", np.uint8, [N_ROWS, shape.height, shape.width, shape.channels], holds="pixels")
        self._planes = graph.op("Transpose", pixels, perm=[0, 3, 1, 2])
        self._by_size: dict[tuple[int, int], str] = {}

    def arguments(self, size: tuple[int, int]) -> dict[str, str]:
        """`size` is the height and width that the net sees."""
        if size not in self._by_size:
            levels = self._graph.cast(self._shrunk(*size), np.float32)
            self._by_size[size] = self._graph.op("Div", levels, np.float32(255))
        return {"images": self._by_size[size]}

    def _shrunk(self, height: int, width: int) -> str:
        """Level for level as torch shrinks bytes: across and then down, rounding after each. Resize does not."""
        if (height, width) == (self._shape.height, self._shape.width):
            return self._planes
        op, planes = self._graph.op, self._graph.cast(self._planes, np.float64)
        planes = op("Floor", op("Add", op("MatMul", planes, _shares(self._shape.width, width)), 0.5))
        return op("Floor", op("Add", op("MatMul", _shares(self._shape.height, height).T, planes), 0.5))


def _shares(n_before: int, n_after: int) -> NDArray[np.float64]:
    """Each old pixel's share in each new one (n_before, n_after), with as many bits as fit torch's int16."""
    impulses = torch.eye(n_before, dtype=torch.float64)[None, None]
    exact = interpolate(impulses, (n_before, n_after), mode="bilinear", antialias=True)[0, 0].numpy()
    n_bits = next((n for n in range(_MOST_BITS) if exact.max() * 2 ** (n + 1) + 0.5 >= 2**15), _MOST_BITS)
    return np.asarray(np.floor(exact * 2**n_bits + 0.5) / 2**n_bits)

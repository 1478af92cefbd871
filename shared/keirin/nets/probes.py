"""Made-up arguments for a net, to trace it with and to check its graph on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from keirin.data.encoding.raw_inputs import BYTES, IMAGES, Contents, Images
from keirin.nets.feeds import CPU, MakeFeed
from keirin.plugins import ImageShape, TableShape
from keirin.plugins.learner import Inputs
from keirin.plugins.shapes import Shape

_BYTES_PER_ROW = 37  # so that another number of rows also has another length


def probe(feed: MakeFeed, params: Mapping[str, Any], shape: Shape, n_rows: int) -> dict[str, Tensor]:
    return feed(_inputs(params, shape, n_rows), CPU).take(torch.arange(n_rows))


def _inputs(params: Mapping[str, Any], shape: Shape, n_rows: int) -> Inputs:
    random = np.random.default_rng(n_rows)
    if isinstance(shape, TableShape):
        sizes = np.array(shape.cardinalities, np.int64)
        return {
            "numeric": random.standard_normal((n_rows, shape.n_numeric), np.float32),
            "categorical": random.integers(2**31, size=(n_rows, len(sizes))) % sizes,
        }
    if isinstance(shape, ImageShape):
        size = (n_rows, shape.height, shape.width, shape.channels)
        return {IMAGES: Images.of(random.integers(256, size=size, dtype=np.uint8))}
    contents = [random.bytes(3 + row * _BYTES_PER_ROW) for row in range(n_rows)]
    return {BYTES + (params["column"] or ""): Contents.of(contents)}

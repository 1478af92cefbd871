"""Small pictures of each layer's weights and gradients."""

from typing import Any

import numpy as np
from torch import Tensor, nn

_MOST_LAYERS = 48
_SIDE = 16


def heatmaps(net: nn.Module) -> list[dict[str, Any]]:
    """Biases are left out, and in a deep net some layers too."""
    named = [(name, p) for name, p in net.named_parameters() if p.numel() and not name.endswith("bias")]
    return [
        {
            "name": name.removesuffix(".weight"),
            "shape": list(parameter.shape),
            "weights": _heatmap(parameter),
            "gradients": None if parameter.grad is None else _heatmap(parameter.grad),
        }
        for name, parameter in (named[index] for index in _spaced(len(named), _MOST_LAYERS))
    ]


def _heatmap(tensor: Tensor) -> dict[str, Any]:
    """The cells are evenly spaced entries. Means of blocks would all be near 0."""
    values = tensor.detach().cpu().numpy()
    matrix = values.reshape(len(values) if values.ndim > 1 else 1, -1)
    cells = matrix[np.ix_(*(_spaced(size, _SIDE) for size in matrix.shape))].astype(np.float64)
    limit = float(np.abs(cells).max())
    return {
        "limit": limit,
        "rms": float(np.sqrt(np.square(matrix, dtype=np.float64).mean())),
        "cells": np.rint(cells / (limit or 1) * 127).astype(int).tolist(),
    }


def _spaced(count: int, most: int) -> list[int]:
    indices: list[int] = np.rint(np.linspace(0, count - 1, min(count, most))).astype(int).tolist()
    return indices

"""Features of images and sounds that need no backbone. Packed models rest on them, so they must never change."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from keirin.data.media.log_mel import N_BANDS, STEPS_PER_DECADE

_SIDE, _N_DIRECTIONS = 32, 8
_N_SLICES, _DECADES, _LOUD_DECADES = 8, 6, 3


def of_image(cell: NDArray[np.uint8]) -> NDArray[Any]:
    """A thumbnail of 8 by 8, the shares of 64 colours, and the directions of the edges in each of 16 tiles."""
    side = math.isqrt(len(cell) // 3)
    pixels = cell.reshape(side, side, 3)
    small = _slices(_slices(pixels / 255, _SIDE).swapaxes(0, 1), _SIDE).swapaxes(0, 1)
    colours = np.bincount((pixels.reshape(-1, 3) >> 6) @ [16, 4, 1], minlength=64) / side**2
    down, across = np.gradient(small.mean(axis=2))
    directions = np.rint(np.arctan2(down, across) / np.pi * _N_DIRECTIONS).astype(np.int64) % _N_DIRECTIONS
    tiles = np.add.outer(np.arange(_SIDE) // 8 * 4, np.arange(_SIDE) // 8)
    edges = np.bincount((tiles * _N_DIRECTIONS + directions).ravel(), np.hypot(down, across).ravel(), 128) / 16
    edges = np.append(edges, edges.reshape(16, -1).mean(axis=0))
    return np.concatenate([small.reshape(8, 4, 8, 4, 3).mean(axis=(1, 3)).ravel(), np.sqrt(colours), np.sqrt(edges)])


def of_sound(cell: NDArray[np.uint8]) -> NDArray[Any]:
    """Between its first and last loud frames: 40 bands in each of eight slices, and their spread, peak and change."""
    logs = cell.reshape(-1, N_BANDS) / STEPS_PER_DECADE
    bands = (logs - logs.max()).clip(-_DECADES).reshape(len(logs), -1, 2).mean(axis=2)
    loud = np.flatnonzero(logs.max(axis=1) > logs.max() - _LOUD_DECADES)
    bands = bands[loud[0] : loud[-1] + 1]
    changes = np.abs(np.diff(bands, axis=0, prepend=bands[:1])).mean(axis=0)
    whole = [bands.std(axis=0), bands.max(axis=0), changes, [logs.max(), math.log(len(bands))]]
    return np.concatenate([_slices(bands, _N_SLICES).ravel(), *whole])


def _slices(rows: NDArray[Any], count: int) -> NDArray[Any]:
    """The means of so many equal runs of rows. With too few rows, some are repeated."""
    starts = np.arange(count) * len(rows) // count
    sizes = np.diff(starts, append=len(rows)).clip(1).reshape(-1, *[1] * (rows.ndim - 1))
    return np.asarray(np.add.reduceat(rows, starts) / sizes)


BY_KIND: dict[str, tuple[Callable[[NDArray[np.uint8]], NDArray[Any]], int]] = {
    "image": (of_image, 192 + 64 + 17 * _N_DIRECTIONS),
    "audio": (of_sound, (_N_SLICES + 3) * N_BANDS // 2 + 2),
}

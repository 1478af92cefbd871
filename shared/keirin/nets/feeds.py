"""Turns chosen rows into a net's arguments. Training, validation and prediction all take their batches here.

Batches are slices by index, with no DataLoader. Images stay in their memory-mapped file, so a dataset may exceed
memory, and the slots of a machine share its pages.
"""

from collections.abc import Callable, Mapping
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import interpolate

from keirin.data.encoding.raw_inputs import Contents, Images

CPU = torch.device("cpu")

_PIXELS_PER_BATCH = {"cpu": 2**17}  # small batches stay in a CPU's cache
_BYTES_PER_BATCH = 2**16


class Feed(Protocol):
    n_rows: int
    rows_device: torch.device  # where `take` wants its indices
    rows_per_batch: int  # when predicting
    lengths: NDArray[np.int64] | None  # in bytes, if the rows have any. Rows of like length waste the least padding

    def take(self, rows: Tensor) -> dict[str, Tensor]: ...


MakeFeed = Callable[..., Feed]  # of inputs and a device and, in training, the function that gives `held`


class ArrayFeed:
    """Whole arrays, held on the device."""

    rows_per_batch = 2048
    lengths: NDArray[np.int64] | None = None

    def __init__(self, arrays: Mapping[str, NDArray[Any]], device: torch.device) -> None:
        # Copied even on the CPU: torch aligns its own memory, and a sum's last bit can follow alignment.
        self.tensors = {name: torch.tensor(array, device=device) for name, array in arrays.items()}
        self.n_rows, self.rows_device = len(next(iter(arrays.values()))), device

    def take(self, rows: Tensor) -> dict[str, Tensor]:
        return {name: tensor.index_select(0, rows) for name, tensor in self.tensors.items()}


class ImageFeed:
    """Reads each batch from the mapped file, unless `held` has all of `images.pixels` on the device."""

    lengths: NDArray[np.int64] | None = None

    def __init__(
        self, images: Images, device: torch.device, held: Tensor | None = None, size: tuple[int, int] | None = None
    ) -> None:
        """`size` is the height and width to shrink the images to."""
        self._images, self._device, self._held = images, device, held
        self.n_rows, self.rows_device = len(images), CPU if held is None else device
        self._rows = torch.tensor(images.rows, device=self.rows_device)
        height, width = self.size = size or images.pixels.shape[1:3]
        self.rows_per_batch = images_per_batch(height * width, device)

    def take(self, rows: Tensor, augment: Callable[[Tensor], Tensor] = lambda pixels: pixels) -> dict[str, Tensor]:
        """`augment` gets and returns uint8 (n_rows, height, width, channels)."""
        chosen = self._rows.index_select(0, rows)
        if self._held is None:
            pixels = torch.from_numpy(self._images.pixels[chosen.numpy()]).to(self._device)
        else:
            pixels = self._held.index_select(0, chosen)
        return {"images": augment(self._shrunk(pixels)).float().div_(255).permute(0, 3, 1, 2)}

    def _shrunk(self, pixels: Tensor) -> Tensor:
        if pixels.shape[1:3] == self.size:
            return pixels
        planes = pixels.permute(0, 3, 1, 2)
        if self._device == CPU:  # the only device that scales bytes, and it does so several times faster than floats
            planes = interpolate(planes, self.size, mode="bilinear", antialias=True)
        else:
            planes = interpolate(planes.float(), self.size, mode="bilinear", antialias=True).round_().byte()
        return planes.permute(0, 2, 3, 1).contiguous()


class ByteFeed:
    """Pads a batch to its longest row, in whole eights."""

    rows_device = CPU

    def __init__(self, contents: Contents, max_bytes: int, device: torch.device) -> None:
        self._data, self._starts, self._device = contents.data, contents.offsets[contents.rows], device
        self._lengths = np.minimum(contents.lengths(), max_bytes)
        self.lengths: NDArray[np.int64] | None = self._lengths
        self.n_rows, self.rows_per_batch = len(contents), max(_BYTES_PER_BATCH // max(max_bytes, 256), 8)

    def take(self, rows: Tensor) -> dict[str, Tensor]:
        lengths = self._lengths[rows.numpy()]
        places = np.arange(max(-(-lengths.max(initial=0) // 8) * 8, 8))
        inside = places < lengths[:, None]
        content = np.zeros(inside.shape, np.int64)
        content[inside] = self._data[(self._starts[rows.numpy(), None] + places)[inside]]
        return {name: torch.from_numpy(a).to(self._device) for name, a in (("content", content), ("lengths", lengths))}


def images_per_batch(n_pixels: int, device: torch.device) -> int:
    return min(max(_PIXELS_PER_BATCH.get(device.type, 2**22) // n_pixels, 8), 1024)

"""A backbone of images."""

from collections.abc import Mapping
from functools import partial
from math import isqrt, sqrt
from typing import Any

import torch
from torch import Tensor, nn

from keirin.backbones import RESOLUTIONS
from keirin.backbones.base import Backbone
from keirin.errors import InputError

_LONGEST_ASPECT = 4.0


class ImageBackbone(Backbone):
    mean: Tensor
    std: Tensor

    def __init__(self, net: Any, description: Mapping[str, Any], resolution: int = 168) -> None:
        if not RESOLUTIONS[0] <= resolution <= RESOLUTIONS[1]:
            raise InputError(f"resolution: {resolution} is out of range: use {RESOLUTIONS[0]} to {RESOLUTIONS[1]}.")
        super().__init__(net, description)
        config, self.resolution = net.config, resolution
        self._has_tokens = not hasattr(config, "hidden_sizes")
        self._options = {"interpolate_pos_encoding": True} if config.model_type in ("deit", "vit") else {}
        self._unit: int = config.patch_size if self._has_tokens else getattr(config, "patch_size", 1)
        self._least = self._unit * 2 ** (getattr(config, "num_stages", 1) - 1)
        self.d_features = 2 * config.hidden_size if self._has_tokens else config.hidden_sizes[-1]
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(description[name]).view(1, 3, 1, 1), persistent=False)
        for name, parameter in net.named_parameters():
            # Resizing the positions has no deterministic backward pass on CUDA, and no patch is ever masked.
            parameter.requires_grad_(not name.endswith(("position_embeddings", "mask_token")))
        if self._has_tokens:
            net.embeddings.interpolate_pos_encoding = partial(_positions, net.embeddings, self._unit)

    def size_for(self, height: int, width: int) -> tuple[int, int]:
        """About resolution² pixels, in whole patches."""
        stretch = sqrt(min(max(height / width, 1 / _LONGEST_ASPECT), _LONGEST_ASPECT))
        rows, columns = (round(self.resolution * factor / self._unit) for factor in (stretch, 1 / stretch))
        return max(rows * self._unit, self._least), max(columns * self._unit, self._least)

    def forward(self, images: Tensor) -> Tensor:
        """(n_rows, 1 or 3, height, width), from 0 to 1, to float32 (n_rows, d_features)."""
        images = _resized(images, self.size_for(*images.shape[2:])).clamp(0, 1)
        pixels = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        outputs = self.net(pixel_values=pixels, **self._options)
        if not self._has_tokens:
            pooled: Tensor = outputs.pooler_output
            return pooled.flatten(1).float()
        tokens = outputs.last_hidden_state.float()
        return torch.cat([tokens[:, 0], tokens[:, 1:].mean(1)], dim=1)


def _positions(embeddings: Any, patch_size: int, _tokens: Tensor, height: int, width: int) -> Tensor:
    """The library resizes them without antialiasing, which costs DINOv2 15 points on CIFAR-10 at 112 pixels."""
    learnt: Tensor = embeddings.position_embeddings  # (1, one or two class tokens + side², d_token)
    side = isqrt(embeddings.patch_embeddings.num_patches)
    size = height // patch_size, width // patch_size
    grid = learnt[:, -(side**2) :].mT.unflatten(2, (side, side))
    return torch.cat([learnt[:, : -(side**2)], _resized(grid, size).flatten(2).mT], dim=1)


def _resized(planes: Tensor, size: tuple[int, int]) -> Tensor:
    height, width = planes.shape[2:]
    if size == (height, width):
        return planes
    return nn.functional.interpolate(planes, size, mode="bicubic", antialias=size[0] < height or size[1] < width)

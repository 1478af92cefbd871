"""A pretrained net as a function from images to features, fetched with its weights or rebuilt without."""

import copy
import json
from collections.abc import Mapping
from functools import lru_cache, partial
from math import isqrt, sqrt
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from keirin.errors import InputError, quoted
from keirin.families.base import UnavailableError
from keirin.families.pretrained import RESOLUTIONS, architectures, check_allowed, check_installed
from keirin.families.pretrained.description import checked, describe
from keirin.families.pretrained.files import Files, locate

_LONGEST_ASPECT = 4.0


class Backbone(nn.Module):
    """Its `state_dict` bears the hub's names, which outlast the ones in `named_parameters`."""

    mean: Tensor
    std: Tensor

    def __init__(self, net: Any, description: Mapping[str, Any], resolution: int) -> None:
        super().__init__()
        self.net, self.description, self.resolution = net.eval(), copy.deepcopy(dict(description)), resolution
        config = net.config
        self._has_tokens = not hasattr(config, "hidden_sizes")
        self._options = {"interpolate_pos_encoding": True} if config.model_type in ("deit", "vit") else {}
        self._unit: int = config.patch_size if self._has_tokens else getattr(config, "patch_size", 1)
        self._least = self._unit * 2 ** (getattr(config, "num_stages", 1) - 1)
        self.d_features: int = 2 * config.hidden_size if self._has_tokens else config.hidden_sizes[-1]
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(description[name]).view(1, 3, 1, 1), persistent=False)
        for name, parameter in net.named_parameters():
            # Resizing the positions has no deterministic backward pass on CUDA, and no patch is ever masked.
            parameter.requires_grad_(not name.endswith(("position_embeddings", "mask_token")))
        if self._has_tokens:
            net.embeddings.interpolate_pos_encoding = partial(_positions, net.embeddings, self._unit)
        self.register_state_dict_post_hook(_to_hub_names)  # type: ignore[no-untyped-call]
        self.register_load_state_dict_pre_hook(_from_hub_names)  # type: ignore[no-untyped-call]

    def train(self, mode: bool = True) -> Self:
        """Batch norm keeps the statistics of pretraining, which small batches would spoil."""
        self.training = mode
        return self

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


def fetch(name: str, resolution: int) -> Backbone:
    """A new module with the pretrained weights. It leaves torch's generator as it was."""
    check_allowed(name)
    check_installed()
    files = locate(name)
    try:
        net, description = _read(files, tuple(path.stat().st_mtime_ns for path in files))
    except InputError as error:
        raise UnavailableError(f"The backbone {quoted(name, longest=200)} cannot be used. {error}") from None
    return Backbone(copy.deepcopy(net), description, resolution)


def rebuild(description: Mapping[str, Any], resolution: int) -> Backbone:
    """A module for `load_state_dict`, made offline."""
    check_installed()
    try:
        if not RESOLUTIONS[0] <= resolution <= RESOLUTIONS[1]:
            raise InputError(f"resolution: {resolution} is out of range: use {RESOLUTIONS[0]} to {RESOLUTIONS[1]}.")
        description = checked(description)
        architectures.check_size(description)
    except InputError as error:
        raise InputError(f"The model's backbone cannot be built. {error}") from None
    return Backbone(architectures.blank(description), description, resolution)


@lru_cache(maxsize=3)
def _read(files: Files, _written: tuple[int, ...]) -> tuple[Any, dict[str, Any]]:
    remedy = f"Replace the files in {files.config.parent}."
    try:
        description = describe(json.loads(files.config.read_bytes()), json.loads(files.preprocessor.read_bytes()))
        architectures.check_size(description)
        net, missing = architectures.loaded(description, load_file(files.weights))
    except InputError:
        raise
    except (AttributeError, OSError, RuntimeError, SafetensorError, TypeError, ValueError):
        raise InputError(f"Its files are unreadable or do not fit each other. {remedy}") from None
    if missing:
        raise InputError(f"Its weights lack {quoted(min(missing))}. {remedy}")
    net._weight_conversions = None  # so that it names its weights as a rebuilt one does, whatever the file did
    return net, description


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


def _to_hub_names(backbone: Backbone, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    renamed = architectures.with_hub_names(backbone.net, _take(state, f"{prefix}net."))
    state.update({f"{prefix}net.{name}": tensor for name, tensor in renamed.items()})


def _from_hub_names(backbone: Backbone, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if stored := _take(state, f"{prefix}net."):
        net, missing = architectures.loaded(backbone.description, stored)
        state.update({f"{prefix}net.{name}": value for name, value in net.state_dict().items() if name not in missing})


def _take(state: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): state.pop(name) for name in list(state) if name.startswith(prefix)}

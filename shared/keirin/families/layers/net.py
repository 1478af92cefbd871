import math

import torch
from torch import Tensor, nn

from keirin.families.layers.sizes import SizedLayer, infer_sizes, needs_projection
from keirin.nets.blocks.dropout import Dropout
from keirin.plugins import ImageShape
from keirin.plugins.definition import Params

_PLAIN: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "flatten": nn.Flatten,
}


class LayersNet(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, params: Params, shape: ImageShape) -> None:
        super().__init__()
        *listed, last = infer_sizes(params["layers"], shape)
        self.register_buffer("mean", torch.tensor(shape.mean).view(-1, 1, 1))
        self.register_buffer("std", torch.tensor([std or 1.0 for std in shape.std]).view(-1, 1, 1))
        self.layers = nn.Sequential(*map(_module, listed))
        self.output = nn.Linear(math.prod(last.size_in), shape.d_out)

    def forward(self, images: Tensor) -> Tensor:
        """(n_rows, channels, height, width) to (n_rows, d_out)."""
        maps = self.layers((images - self.mean) / self.std)
        outputs: Tensor = self.output(maps.flatten(1))
        return outputs


def _module(sized: SizedLayer) -> nn.Module:
    layer, d_in, d_out, is_image = sized.settings, sized.size_in[0], sized.size_out[0], len(sized.size_in) > 1
    match layer["type"]:
        case "conv":
            return _Conv2d(d_in, d_out, layer["kernel"], layer["stride"], layer["padding"], groups=layer["groups"])
        case "residual":
            return _Residual(d_in, d_out, layer["stride"])
        case "max_pool":
            return nn.MaxPool2d(layer["size"], layer["stride"], layer["padding"])
        case "average_pool":
            return _AvgPool2d(layer["size"], layer["stride"], layer["padding"], count_include_pad=False)
        case "global_max_pool" | "global_average_pool":
            return _GlobalPool(is_max=layer["type"] == "global_max_pool")
        case "batch_norm":
            return nn.BatchNorm2d(d_in) if is_image else nn.BatchNorm1d(d_in)
        case "group_norm" | "layer_norm":
            return _GroupNorm(layer.get("groups", 1), d_in)
        case "dropout":
            return _ImageDropout(layer["rate"]) if is_image else Dropout(layer["rate"])
        case "dense":
            return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(sized.size_in), d_out))
    return _PLAIN[layer["type"]]()


class _Residual(nn.Module):
    """The basic block of He et al. (2015)."""

    def __init__(self, d_in: int, d_out: int, stride: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(*_normed(d_in, d_out, 3, stride), nn.ReLU(), *_normed(d_out, d_out, 3, 1))
        self.shortcut = _normed(d_in, d_out, 1, stride) if needs_projection(d_in, d_out, stride) else nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        return torch.relu(self.branch(images) + self.shortcut(images))


def _normed(d_in: int, d_out: int, kernel: int, stride: int) -> nn.Sequential:
    return nn.Sequential(_Conv2d(d_in, d_out, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(d_out))


class _Conv2d(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if self.kernel_size != (1, 1) or self.stride == (1, 1):
            return super().forward(maps)
        # Left to stride a 1x1 kernel over fewer than 8 channels, oneDNN's AVX2 backward pass overruns its buffer.
        strided = maps[:, :, :: self.stride[0], :: self.stride[1]]
        return nn.functional.conv2d(strided, self.weight, self.bias, groups=self.groups)


class _AvgPool2d(nn.AvgPool2d):
    def forward(self, maps: Tensor) -> Tensor:
        """On a GPU, torch 2.13 goes back through a channels-last pool as if it had no padding."""
        return super().forward(maps if maps.is_cpu else maps.contiguous())


class _GroupNorm(nn.GroupNorm):
    def forward(self, units: Tensor) -> Tensor:
        """Torch 2.13 segfaults going back through this if channels-last images need no gradient themselves."""
        if units.requires_grad or not self.training:
            return super().forward(units)
        return super().forward(units.detach().requires_grad_())


class _GlobalPool(nn.Module):
    """Not torch's adaptive pools, whose gradients on a GPU are not deterministic."""

    def __init__(self, *, is_max: bool) -> None:
        super().__init__()
        self._is_max = is_max

    def forward(self, images: Tensor) -> Tensor:
        return images.amax(dim=(2, 3)) if self._is_max else images.mean(dim=(2, 3))


class _ImageDropout(Dropout):
    def forward(self, units: Tensor) -> Tensor:
        """The mask is drawn channels-last, as the images lie."""
        return super().forward(units.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

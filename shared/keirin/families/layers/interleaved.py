"""A layout for a batch of small grey images on a CPU, and torch's layers taught to take it.

A block of images lies pixel by pixel: (n_blocks, channels, height, width, images in a block), channels-last. However
few the channels and however short the lines, kernels then work on long runs. A convolution takes the images for a third
axis, and a pool for more channels. Given the usual four axes, each layer here computes as torch's own.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv3d, pad

BLOCK = 64  # the most images in one. Fewer than half as many gain nothing

_MOST_PIXELS = 64 * 64  # of an image
_CAPABILITIES = ("AVX2", "AVX512")  # for which oneDNN generates kernels with three axes
_MOST_CHANNELS = 16  # more fill the vectors by themselves
_ACTIVATIONS = (nn.ReLU, nn.GELU, nn.SiLU, nn.Tanh)


def n_in_blocks(layers: nn.Sequential) -> int:
    """How many of the first layers gain from blocks. They end at a pool's size, so that little is left to separate."""
    if any(isinstance(layer, nn.Conv2d) and layer.out_channels > _MOST_CHANNELS for layer in layers.modules()):
        return 0
    count, is_pooled = 0, False
    for number, layer in enumerate(layers, start=1):
        if isinstance(layer, Conv2d):
            if layer.groups > 1 or layer.stride != (1, 1):
                break
            is_pooled = False
        elif isinstance(layer, MaxPool2d):
            is_pooled = True
        elif not isinstance(layer, (BatchNorm2d, *_ACTIVATIONS)):
            break
        count = number if is_pooled else count
    return count


def through(layers: Iterable[nn.Module], images: Tensor, n_first: int) -> Tensor:
    """Runs the layers in turn, and the first of them on blocks."""
    maps = interleaved(images) if n_first else images
    for number, layer in enumerate(layers, start=1):
        maps = separated(layer(maps)) if number == n_first else layer(maps)
    return maps


def interleaved(images: Tensor) -> Tensor:
    """(n_rows, channels, height, width) in blocks, or as it is if that would not pay."""
    if torch.jit.is_tracing() or images.device.type != "cpu" or images.dtype != torch.float32:  # type: ignore[attr-defined, no-untyped-call]
        return images
    n_rows, _, height, width = images.shape
    # Torch keeps a lone block from oneDNN.
    sizes = [size for size in range(BLOCK // 2, min(BLOCK, n_rows // 2) + 1) if n_rows % size == 0]
    if not sizes or height * width > _MOST_PIXELS or not _has_kernels():
        return images
    return images.reshape(-1, sizes[-1], *images.shape[1:]).permute(0, 3, 4, 1, 2).contiguous().movedim(4, 1)


def separated(maps: Tensor) -> Tensor:
    """Undoes `interleaved`. Anything else stays as it is."""
    if maps.ndim != 5:
        return maps
    if maps.requires_grad:  # or the layer before would go through two layouts at once, an element at a time
        maps.register_hook(lambda gradient: gradient.contiguous(memory_format=torch.channels_last_3d))
    return maps.permute(0, 4, 2, 3, 1).flatten(0, 1).movedim(3, 1)


class Conv2d(nn.Conv2d):
    def forward(self, maps: Tensor) -> Tensor:
        if maps.ndim != 5:
            return self._usual(maps)
        bias = None if self.bias is None else self.bias.detach()
        # To dilate one point changes nothing, except that torch then always calls oneDNN.
        stride, dilation = (*self.stride, 1), (*self.dilation, 2)
        padding: Any = (*self.padding, 0)
        if any(padding) and (maps.shape[2] < self.kernel_size[0] or maps.shape[3] < self.kernel_size[1]):
            # Left to pad a map that is smaller than the kernel, oneDNN gives garbage for the weights' gradient in bf16.
            maps, padding = pad(maps, (0, 0, padding[1], padding[1], padding[0], padding[0])), 0
        convolved: Tensor = conv3d(maps, self.weight[..., None], bias, stride, padding, dilation, self.groups)
        return convolved if bias is None else _Biased.apply(convolved, self.bias)  # type: ignore[no-untyped-call]

    def _usual(self, maps: Tensor) -> Tensor:
        if self.kernel_size != (1, 1) or self.stride == (1, 1):
            return super().forward(maps)
        # Left to stride a 1x1 kernel over fewer than 8 channels, oneDNN's AVX2 backward pass overruns its buffer.
        return conv2d(maps[:, :, :: self.stride[0], :: self.stride[1]], self.weight, self.bias, groups=self.groups)


class BatchNorm2d(nn.BatchNorm2d):
    def _check_input_dim(self, maps: Tensor) -> None:
        if maps.ndim != 5:
            super()._check_input_dim(maps)


class MaxPool2d(nn.MaxPool2d):
    def forward(self, maps: Tensor) -> Tensor:
        if maps.ndim != 5:
            return super().forward(maps)  # type: ignore[no-any-return]
        window = (self.kernel_size, self.stride, self.padding, self.dilation)
        has_rim = self.ceil_mode and (maps.shape[2] % 2 or maps.shape[3] % 2)
        if window == (2, 2, 0, 1) and not has_rim and not maps.requires_grad:  # torch would still find the indices
            lines = torch.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])
            return torch.maximum(lines[:, :, :, :-1:2], lines[:, :, :, 1::2])
        wide = maps.movedim(1, 4).flatten(3).movedim(3, 1)
        pooled: Tensor = _Pooled.apply(wide, *([size] * 2 for size in window), self.ceil_mode)  # type: ignore[no-untyped-call]
        return pooled.movedim(1, 3).unflatten(3, (maps.shape[4], -1)).movedim(4, 1)  # type: ignore[no-any-return]


class _Biased(torch.autograd.Function):
    """Gives a bias that the maps already hold its gradient, which oneDNN would sum a pixel at a time."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, bias: Tensor) -> Tensor:
        return maps

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, gradient.movedim(1, 4).flatten(0, 2).sum(0).sum(0, dtype=torch.float32)


class _Pooled(torch.autograd.Function):
    """Torch's max pool, but it lets go of its input. That is a net's largest tensor, and only its shape is needed."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor, *window: Any) -> Any:
        pooled, indices = torch.ops.aten.max_pool2d_with_indices(maps, *window)
        ctx.shape, ctx.window = maps.shape, window
        ctx.save_for_backward(indices)
        return pooled

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        blank = torch.empty(ctx.shape, dtype=gradient.dtype, memory_format=torch.channels_last)
        into = {} if torch.is_grad_enabled() else {"grad_input": blank}  # which a second derivative cannot follow
        spread = torch.ops.aten.max_pool2d_with_indices_backward(
            gradient, blank, *ctx.window, *ctx.saved_tensors, **into
        )
        return spread, *[None] * len(ctx.window)


def _has_kernels() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() in _CAPABILITIES

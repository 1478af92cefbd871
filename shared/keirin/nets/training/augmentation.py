"""Varies a whole batch of images at once, on its device, before the pixels are widened to floats."""

from collections.abc import Sequence

import torch
from torch import Tensor

from keirin.plugins.definition import Training


class Augmenter:
    """It draws on the device's global generator, which the learner seeds for every epoch."""

    def __init__(self, training: Training, sides: Sequence[int], means: Sequence[float], device: torch.device) -> None:
        self._margins = [min(max(round(training.crop * side), 1), side - 1) if training.crop else 0 for side in sides]
        self._hole = [training.cutout * side for side in sides]
        self._flips = training.flip
        self._fill = torch.tensor([round(255 * mean) for mean in means], dtype=torch.uint8, device=device)

    def __call__(self, pixels: Tensor) -> Tensor:
        """uint8 (n_rows, height, width, channels)."""
        if self._flips:
            pixels = self._flipped(pixels)
        if any(self._margins):
            pixels = self._cropped(pixels)
        return self._with_hole(pixels) if any(self._hole) else pixels

    def _flipped(self, pixels: Tensor) -> Tensor:
        # Whole images are chosen, which copies blocks, where torch.where would decide on every byte.
        n_rows = len(pixels)
        chosen = torch.arange(n_rows, device=pixels.device) + n_rows * torch.randint(2, (n_rows,), device=pixels.device)
        return torch.cat([pixels, pixels.flip(2)]).index_select(0, chosen)

    def _cropped(self, pixels: Tensor) -> Tensor:
        """A window of the same size, out of the image padded with its own reflection."""
        (n_rows, height, width, channels), (dy, dx), device = pixels.shape, self._margins, pixels.device
        padded = torch.cat([pixels[:, :, 1 : dx + 1].flip(2), pixels, pixels[:, :, width - dx - 1 : -1].flip(2)], dim=2)
        lines = torch.arange(height, device=device) + torch.randint(-dy, dy + 1, (n_rows, 1), device=device)
        lines = height - 1 - (height - 1 - lines.abs()).abs() + height * torch.arange(n_rows, device=device)[:, None]
        starts = lines * (width + 2 * dx) + torch.randint(2 * dx + 1, (n_rows, 1), device=device)
        # Each line of the window is one run of bytes, so this copies lines, not pixels.
        runs = padded.view(-1).unfold(0, width * channels, channels)
        return runs.index_select(0, starts.view(-1)).view(pixels.shape)

    def _with_hole(self, pixels: Tensor) -> Tensor:
        """Cutout (DeVries and Taylor, 2017), filled with the mean colour."""
        (n_rows, height, width, channels), device = pixels.shape, pixels.device
        lines, columns = (
            (torch.arange(side, device=device) + 0.5 - side * torch.rand(n_rows, 1, device=device)).abs() < hole / 2
            for side, hole in zip((height, width), self._hole, strict=True)
        )
        inside = lines.byte()[:, :, None] * columns.byte().repeat_interleave(channels, dim=1)[:, None]
        flat = pixels.view(n_rows, height, -1)
        return (flat + inside * (self._fill.repeat(width) - flat)).view(pixels.shape)  # bytes wrap round, and back

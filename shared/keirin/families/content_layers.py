"""Layers over rows of bytes, which keep the padding at zero so that it looks like the void past a batch's end."""

import torch
from torch import Tensor, nn


def presence(content: Tensor, lengths: Tensor) -> Tensor:
    """(n_rows, n_bytes, 1): true at a row's own bytes, false at its padding."""
    return (torch.arange(content.shape[1], device=content.device) < lengths[:, None]).unsqueeze(2)


class ByteConv(nn.Module):
    """A convolution along the bytes. An even kernel sees one more byte ahead than behind."""

    def __init__(self, d_in: int, d_out: int, kernel: int, *, dilation: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(d_in, d_out, (1, kernel), padding=(0, kernel // 2 * dilation), dilation=(1, dilation))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, units: Tensor) -> Tensor:
        """(n_rows, n_bytes, d_in) to (n_rows, n_bytes, d_out): as an image one pixel high, that is channels-last."""
        mixed: Tensor = self.conv(units.unsqueeze(1).permute(0, 3, 1, 2))
        return mixed.permute(0, 2, 3, 1).squeeze(1)[:, -units.shape[1] :]

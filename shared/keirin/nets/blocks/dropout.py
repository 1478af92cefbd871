"""Dropout with a cheaper mask. Drawing torch's own took a fifth of a small net's time on a CPU."""

import torch
from torch import Tensor, nn

_LEVELS = 2**16


class Dropout(nn.Module):
    """One 64-bit draw decides four units, so the rate is kept to the nearest 1 in 65,536."""

    def __init__(self, rate: float) -> None:
        super().__init__()
        self.set_rate(rate)

    def set_rate(self, rate: float) -> None:
        n_dropped = min(round(rate * _LEVELS), _LEVELS - 1)
        self._lowest_kept = n_dropped - _LEVELS // 2
        self._gain = _LEVELS / (_LEVELS - n_dropped)

    def forward(self, units: Tensor) -> Tensor:
        if not self.training:
            return units
        if units.device.type != "cpu":
            return nn.functional.dropout(units, 1 - 1 / self._gain)
        return units * self.mask(units)

    def mask(self, units: Tensor) -> Tensor:
        draws = torch.empty(-(-units.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        levels = draws.view(torch.int16)[: units.numel()].view(units.shape).float()
        return levels.ge_(self._lowest_kept).mul_(self._gain).to(units.dtype)

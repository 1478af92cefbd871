"""The first stage of a net for tables: all columns as one vector.

Piecewise-linear encoding (Gorishniy et al., 2022) gives each bin of a numeric column its own input, which
rises linearly across that bin. The net can then bend anywhere along a column, as a tree does. Periodic
encoding, from the same paper, does so with learnt waves. Robust scaling with smooth clipping, and keeping a
column beside its waves, are from RealMLP (Holzmüller et al., 2024).
"""

import math
from collections.abc import Mapping
from itertools import accumulate

import torch
from torch import Tensor, nn

from keirin.nets.blocks.column_layout import N_FREQUENCIES, ColumnLayout
from keirin.plugins import TableShape


class ColumnEncoder(nn.Module):
    def __init__(self, layout: ColumnLayout) -> None:
        super().__init__()
        self.robust = RobustScaling(layout.shape) if layout.is_robust else None
        self.bins = _Bins(layout.bins) if layout.bins else None
        self.waves = _Waves(layout.waved, layout.frequency_scale, layout.d_periodic) if layout.waved else None
        self.one_hot = Codes(layout.one_hot) if layout.one_hot else None
        self.embedded = Codes(layout.large) if layout.large and layout.d_embedding else None
        if self.embedded is not None:
            self.embedding = nn.Embedding(self.embedded.n_codes, layout.d_embedding)
            # Small, so that a category seen twice starts as next to no evidence.
            nn.init.normal_(self.embedding.weight, std=0.05)

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """(n_rows, n_numeric) and (n_rows, n_categorical) to (n_rows, d_encoded)."""
        pieces = self._dense_pieces(numeric, categorical)
        if self.one_hot is not None:
            zeros = numeric.new_zeros(len(numeric), self.one_hot.n_codes)
            pieces.append(zeros.scatter_(1, self.one_hot(categorical), 1.0))
        return _side_by_side(pieces)

    def apart(self, numeric: Tensor, categorical: Tensor) -> tuple[Tensor, Tensor]:
        """The vector up to its one-hot part, and the places (n_rows, n_columns) of the ones in that part."""
        assert self.one_hot is not None
        return _side_by_side(self._dense_pieces(numeric, categorical)), self.one_hot(categorical)

    def _dense_pieces(self, numeric: Tensor, categorical: Tensor) -> list[Tensor]:
        numeric = numeric if self.robust is None else self.robust(numeric)
        pieces = [numeric if self.bins is None else self.bins(numeric)]
        if self.waves is not None:
            pieces.append(self.waves(numeric))
        if self.embedded is not None:
            pieces.append(self.embedding(self.embedded(categorical)).flatten(1))
        return pieces


def _side_by_side(pieces: list[Tensor]) -> Tensor:
    return pieces[0] if len(pieces) == 1 else torch.cat(pieces, dim=1)


class RobustScaling(nn.Module):
    median: Tensor
    spread: Tensor

    def __init__(self, shape: TableShape) -> None:
        super().__init__()
        self.register_buffer("median", torch.tensor(shape.medians), persistent=False)
        self.register_buffer("spread", torch.tensor(shape.spreads).clamp(min=1e-9), persistent=False)

    def forward(self, numeric: Tensor) -> Tensor:
        """Nearly linear within an interquartile range or two of the median, and never beyond 3."""
        scaled = (numeric - self.median).div_(self.spread)
        return scaled.mul_(scaled.square().div_(9).add_(1).rsqrt_())


class _Waves(nn.Module):
    column: Tensor

    def __init__(self, columns: list[int], frequency_scale: float, d_periodic: int) -> None:
        super().__init__()
        n, bound = len(columns), N_FREQUENCIES**-0.5
        self.register_buffer("column", torch.tensor(columns), persistent=False)
        self.frequency = nn.Parameter(torch.randn(n, N_FREQUENCIES, 1) * frequency_scale)
        self.phase = nn.Parameter(torch.rand(n, N_FREQUENCIES, 1) * math.tau)
        self.weight = nn.Parameter(torch.empty(n, d_periodic, N_FREQUENCIES).uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(n, d_periodic, 1))

    def forward(self, numeric: Tensor) -> Tensor:
        """(n_rows, n_numeric) to (n_rows, n_columns * d_periodic). The rows lie last meanwhile, which vectorises."""
        values = numeric.T.index_select(0, self.column).unsqueeze(1).mul_(math.tau)
        waves = torch.addcmul(self.phase, self.frequency, values).cos()
        return torch.baddbmm(self.bias, self.weight, waves).flatten(0, 1).T.to(numeric.dtype)


class _Bins(nn.Module):
    column: Tensor
    middle: Tensor
    width: Tensor

    def __init__(self, bins: list[tuple[int, float, float]]) -> None:
        super().__init__()
        column, low, high = torch.tensor(bins, dtype=torch.float64).reshape(-1, 3).T
        self.register_buffer("column", column.long(), persistent=False)
        self.register_buffer("middle", ((low + high) / 2).float(), persistent=False)
        self.register_buffer("width", (high - low).float().clamp(min=1e-30), persistent=False)

    def forward(self, numeric: Tensor) -> Tensor:
        """(n_rows, n_numeric) to (n_rows, n_bins), each from -0.5 below its bin to 0.5 above it."""
        spread = numeric.gather(1, self.column.expand(len(numeric), -1))
        return spread.sub_(self.middle).div_(self.width).clamp_(-0.5, 0.5)


class Codes(nn.Module):
    """Picks some categorical columns, and shifts their codes into one shared range."""

    column: Tensor
    offset: Tensor

    def __init__(self, sizes: Mapping[int, int]) -> None:
        super().__init__()
        *offsets, self.n_codes = accumulate(sizes.values(), initial=0)
        self.register_buffer("column", torch.tensor(list(sizes)), persistent=False)
        self.register_buffer("offset", torch.tensor(offsets), persistent=False)

    def forward(self, categorical: Tensor) -> Tensor:
        return categorical.gather(1, self.column.expand(len(categorical), -1)).add_(self.offset)

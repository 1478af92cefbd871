"""The first stage of a net for tables: all columns as one vector.

Piecewise-linear encoding (Gorishniy et al., 2022) gives each bin of a numeric column its own input, which
rises linearly across that bin. The net can then bend anywhere along a column, as a tree does.
"""

from collections.abc import Mapping
from itertools import accumulate

import torch
from torch import Tensor, nn

from keirin.families.columns import D_EMBEDDING, ColumnLayout


class ColumnEncoder(nn.Module):
    def __init__(self, layout: ColumnLayout) -> None:
        super().__init__()
        self.bins = _Bins(layout.bins) if layout.is_binned else None
        self.one_hot = _Codes(layout.one_hot) if layout.one_hot else None
        self.embedded = _Codes(layout.embedded) if layout.embedded else None
        if self.embedded is not None:
            self.embedding = nn.Embedding(self.embedded.n_codes, D_EMBEDDING)
            # Small, so that a category seen twice starts as next to no evidence.
            nn.init.normal_(self.embedding.weight, std=0.05)

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """(n_rows, n_numeric) and (n_rows, n_categorical) to (n_rows, d_encoded)."""
        pieces = [numeric if self.bins is None else self.bins(numeric)]
        if self.one_hot is not None:
            zeros = numeric.new_zeros(len(numeric), self.one_hot.n_codes)
            pieces.append(zeros.scatter_(1, self.one_hot(categorical), 1.0))
        if self.embedded is not None:
            pieces.append(self.embedding(self.embedded(categorical)).flatten(1))
        return pieces[0] if len(pieces) == 1 else torch.cat(pieces, dim=1)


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


class _Codes(nn.Module):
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

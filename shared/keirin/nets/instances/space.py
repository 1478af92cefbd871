"""Rows as points, in a space where each column is stretched by how much it tells of the label."""

import math

import torch
from torch import Tensor, nn

from keirin.nets.blocks.column_encoder import Codes, ColumnEncoder, RobustScaling
from keirin.nets.blocks.column_layout import ColumnLayout
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

_MOST_ONE_HOT = 32  # and the inputs of a column with more codes


class Space(nn.Module):
    column: Tensor  # of each input: the numeric ones count first
    gain: Tensor
    directions: Tensor

    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__()
        layout = ColumnLayout(shape, params, most_one_hot=_MOST_ONE_HOT, d_embedding=0)
        self.columns = ColumnEncoder(layout)
        self.large = Codes(layout.large) if layout.large else None
        self.robust = RobustScaling(shape) if layout.bins else None
        n_numeric = shape.n_numeric * (2 if layout.bins else 1)
        widths = layout.one_hot | dict.fromkeys(layout.large, _MOST_ONE_HOT)
        of_numbers = [*range(shape.n_numeric), *(shape.n_numeric + column for column, _, _ in layout.bins)]
        column = torch.tensor(of_numbers + [n_numeric + c for c, width in widths.items() for _ in range(width)])
        # Two rows at random then differ about as much in any column.
        is_bin = (column >= shape.n_numeric) & (column < n_numeric)
        gain = torch.where(is_bin, 2 * column.bincount()[column] ** -0.5, 1.0)
        self.register_buffer("column", column, persistent=False)
        self.register_buffer("gain", gain, persistent=False)
        self.register_buffer("directions", _directions(sum(layout.large.values())), persistent=False)
        n_columns = n_numeric + len(shape.cardinalities)
        self.log_scale = nn.Parameter(torch.tensor(-0.5 * math.log(n_columns)))
        self.log_relevance = nn.Parameter(torch.zeros(n_columns))

    def encode(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """(n_rows, d), which `scales` turns into points."""
        pieces = [self.robust(numeric)] if self.robust else []
        pieces.append(self.columns(numeric, categorical))
        if self.large:
            pieces.append(self.directions[self.large(categorical)].flatten(1))
        return torch.cat(pieces, dim=1)

    def scales(self) -> Tensor:
        return (self.log_scale + self.log_relevance).exp().index_select(0, self.column) * self.gain


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    """(n_points, n_others). Rounding may leave one a little below 0."""
    lengths = points.square().sum(1, keepdim=True)
    return torch.addmm(others.square().sum(1), points, others.T, alpha=-2).add_(lengths)


def distances(points: Tensor, others: Tensor) -> Tensor:
    """Never quite 0, where the root has no gradient."""
    return squared_distances(points, others).clamp_(min=1e-10).sqrt_()


def _directions(n_codes: int) -> Tensor:
    """Unit vectors that are all nearly at right angles, as one-hot codes are, but in few dimensions."""
    frequencies = torch.arange(2, 2 + _MOST_ONE_HOT // 2, dtype=torch.float64) ** math.e
    angles = torch.arange(n_codes, dtype=torch.float64)[:, None] * frequencies
    return torch.cat([angles.cos(), angles.sin()], dim=1).float() / math.sqrt(len(frequencies))

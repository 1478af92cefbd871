from collections.abc import Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from keirin.families.realmlp import layout_of
from keirin.nets.blocks.column_encoder import ColumnEncoder
from keirin.nets.blocks.dropout import Dropout
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

_ACTIVATIONS = {"mish": nn.functional.mish, "selu": nn.functional.selu}
_SLOW = 0.1  # the rate of biases, activations and waves, over that of weights
_N_MIXED = 5


class RealMlpNet(nn.Module):
    bounds: Tensor  # of an output, once training is over

    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__()
        layout, self._scale_lr_factor = layout_of(params, shape), params["scale_lr_factor"]
        sizes = [layout.d_encoded, *params["widths"]]
        self.columns = ColumnEncoder(layout)
        self.scale = nn.Parameter(torch.ones(layout.d_encoded))
        dense = nn.ModuleList(Dense(d_in, d_out) for d_in, d_out in pairwise([*sizes, shape.d_out]))
        activations = nn.ModuleList(Activation(params["activation"], width) for width in sizes[1:])
        self.dense, self.activations = cast(Sequence[Dense], dense), cast(Sequence[Activation], activations)
        self.dropout = Dropout(params["dropout"])
        self.register_buffer("bounds", torch.tensor([-1e30, 1e30]))

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        units = self.columns(numeric, categorical) * self.scale
        for dense, activation in zip(self.dense, self.activations, strict=False):
            units = self.dropout(activation(dense(units)))
        outputs: Tensor = self.dense[-1](units)
        return outputs if self.training else outputs.clamp(self.bounds[0], self.bounds[1])

    @torch.no_grad()
    def initialise(self, numeric: Tensor, categorical: Tensor) -> None:
        units = self.columns(numeric, categorical)
        for dense, activation in zip(self.dense, [*self.activations, nn.Identity()], strict=True):
            units = activation(dense.initialise(units))

    def lr_factor(self, name: str) -> float:
        if name == "scale":
            return float(self._scale_lr_factor)
        return 1.0 if name.endswith(".weight") and not name.startswith("columns.waves") else _SLOW

    def decay_factor(self, name: str) -> float:
        """The scales decay much faster than the weights, so that a column of no use fades."""
        return 0.0 if name.endswith(".bias") else self.lr_factor(name)


class Dense(nn.Module):
    """In the neural tangent parametrisation: weights are near 1 at any width, so one rate suits every layer."""

    def __init__(self, d_in: int, d_out: int) -> None:
        super().__init__()
        self.gain: float = d_in**-0.5
        self.weight, self.bias = nn.Parameter(torch.randn(d_in, d_out)), nn.Parameter(torch.zeros(d_out))

    def forward(self, units: Tensor) -> Tensor:
        return torch.addmm(self.bias, units, self.weight, alpha=self.gain)

    def initialise(self, units: Tensor) -> Tensor:
        """Each output gets a variance of 1, and is 0 at a random mix of a few of these rows. It returns them."""
        outputs = units @ self.weight * self.gain
        spread = outputs.std(0, correction=0)
        spread = torch.where(spread > 1e-4, spread, 1.0)
        self.weight.div_(spread)
        rows = torch.randint(len(units), (_N_MIXED, len(spread))).to(units.device)
        shares = torch.empty(rows.shape).exponential_().to(units.device)
        self.bias.copy_(-(outputs.div_(spread).gather(0, rows) * shares).sum(0) / shares.sum(0))
        return outputs.add_(self.bias)


class Activation(nn.Module):
    """Each unit learns how far to go from the identity to the function."""

    def __init__(self, name: str, width: int) -> None:
        super().__init__()
        self.name, self.share = name, nn.Parameter(torch.ones(width))

    def forward(self, units: Tensor) -> Tensor:
        return units + self.share * (_ACTIVATIONS[self.name](units) - units)

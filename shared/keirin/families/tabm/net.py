from itertools import pairwise

import torch
from torch import Tensor, nn

from keirin.nets.blocks.column_encoder import ColumnEncoder
from keirin.nets.blocks.column_layout import ColumnLayout
from keirin.nets.blocks.dense import activation_and_dropout
from keirin.plugins import TableShape
from keirin.plugins.definition import Params


class TabMNet(nn.Module):
    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__()
        layout, n_members = ColumnLayout(shape, params), params["members"]
        sizes = [layout.d_encoded, *params["widths"]]
        self.columns = ColumnEncoder(layout)
        self.signs = nn.Parameter(torch.randint(2, (n_members, 1, layout.d_encoded)) * 2.0 - 1)
        self.shared = nn.ModuleList(nn.Linear(d_in, d_out) for d_in, d_out in pairwise(sizes))
        self.between = nn.Sequential(*activation_and_dropout(params))
        bound = sizes[-1] ** -0.5
        self.head_weight = nn.Parameter(torch.empty(n_members, sizes[-1], shape.d_out).uniform_(-bound, bound))
        self.head_bias = nn.Parameter(torch.zeros(n_members, 1, shape.d_out))

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """In training (n_members, n_rows, d_out); in evaluation their mean, (n_rows, d_out)."""
        units = self.columns(numeric, categorical) * self.signs
        for layer in self.shared:
            units = self.between(layer(units))
        outputs = torch.baddbmm(self.head_bias, units, self.head_weight)
        if self.training:
            return outputs
        return outputs.mean(dim=0) if outputs.shape[2] == 1 else outputs.log_softmax(dim=2).logsumexp(dim=0)

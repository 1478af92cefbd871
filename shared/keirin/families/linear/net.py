import torch
from torch import Tensor, nn

from keirin.nets.blocks.column_encoder import Codes, ColumnEncoder
from keirin.nets.blocks.column_layout import ColumnLayout
from keirin.plugins import TableShape
from keirin.plugins.definition import Params


class LinearNet(nn.Module):
    """`weight` has a row for each dense input, and then one for each code of the large categorical columns."""

    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__()
        self.layout = layout = ColumnLayout(shape, params, d_embedding=0)
        self.columns = ColumnEncoder(layout)
        self.large = Codes(layout.large) if layout.large else None
        self.weight = nn.Parameter(torch.zeros(layout.d_encoded + sum(layout.large.values()), shape.d_out))
        self.bias = nn.Parameter(torch.zeros(shape.d_out))

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        d_dense = self.layout.d_encoded
        outputs = self.bias + (self.columns(numeric, categorical) @ self.weight[:d_dense] if d_dense else 0)
        for codes in self.large(categorical).unbind(1) if self.large else ():
            outputs = outputs + self.weight[d_dense:].index_select(0, codes)
        return outputs

from itertools import accumulate

import torch
from torch import Tensor, nn

from keirin.nets.blocks.column_encoder import RobustScaling
from keirin.nets.blocks.dense import dense_stack
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

_SPREAD = 0.05  # of new embeddings: small, so that a rare id starts as next to no evidence


class FieldMlpNet(nn.Module):
    """A numeric column is a field with one id. A categorical one has the value 1, unless the table gives it others."""

    offset: Tensor

    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__()
        self._valued = shape.field_values
        self._plain = sorted({*range(shape.n_numeric)} - {column for _, column, _, _ in self._valued})
        *offsets, n_codes = accumulate(shape.cardinalities, initial=0)
        self.register_buffer("offset", torch.tensor(offsets, dtype=torch.int64), persistent=False)
        self.robust = RobustScaling(shape)
        self.of_numbers = nn.Parameter(torch.randn(len(self._plain), params["embedding"]) * _SPREAD)
        self.of_codes = nn.Parameter(torch.randn(n_codes, params["embedding"]) * _SPREAD)
        sizes = [(len(self._plain) + len(offsets)) * params["embedding"], *params["widths"], shape.d_out]
        self.layers = dense_stack(sizes, params, batch_norm=True)

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        codes = self.of_codes.index_select(0, (categorical + self.offset).flatten())
        codes = codes.view(*categorical.shape, self.of_codes.shape[1])
        scaled = self.robust(numeric)
        if self._valued:
            values = numeric.new_ones(categorical.shape)
            for field, column, mean, scale in self._valued:
                values[:, field] = numeric[:, column] * scale + mean
            codes, scaled = codes * values.unsqueeze(2), scaled[:, self._plain]
        fields = torch.cat([scaled.unsqueeze(2) * self.of_numbers, codes], dim=1)
        outputs: Tensor = self.layers(fields.flatten(1))
        return outputs

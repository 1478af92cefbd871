from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from keirin.families.column_encoder import ColumnEncoder
from keirin.families.columns import ColumnLayout
from keirin.families.dense import dense_stack
from keirin.plugins import TableShape


class MlpNet(nn.Module):
    def __init__(self, params: Mapping[str, Any], shape: TableShape) -> None:
        super().__init__()
        layout = ColumnLayout(shape, params)
        self.columns = ColumnEncoder(layout)
        sizes = [layout.d_encoded, *params["widths"], shape.d_out]
        self.layers = dense_stack(sizes, params, batch_norm=params["batch_norm"])

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """(n_rows, n_numeric) and (n_rows, n_categorical) to (n_rows, d_out)."""
        outputs: Tensor = self.layers(self.columns(numeric, categorical))
        return outputs

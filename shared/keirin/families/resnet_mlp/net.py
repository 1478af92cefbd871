from torch import Tensor, nn

from keirin.nets.blocks.column_encoder import ColumnEncoder
from keirin.nets.blocks.column_layout import ColumnLayout
from keirin.nets.blocks.dense import activation_and_dropout, dense_stack
from keirin.plugins import TableShape
from keirin.plugins.definition import Params


class ResnetMlpNet(nn.Module):
    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__()
        layout, width = ColumnLayout(shape, params), params["width"]
        self.columns = ColumnEncoder(layout)
        self.stem = nn.Linear(layout.d_encoded, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.BatchNorm1d(width), *dense_stack([width, params["hidden_width"], width], params, batch_norm=False)
            )
            for _ in range(params["blocks"])
        )
        self.head = nn.Sequential(nn.BatchNorm1d(width), *activation_and_dropout(params), nn.Linear(width, shape.d_out))

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        units = self.stem(self.columns(numeric, categorical))
        for block in self.blocks:
            units = units + block(units)
        outputs: Tensor = self.head(units)
        return outputs

import torch
from torch import Tensor, nn

from keirin.nets.blocks.column_encoder import ColumnEncoder
from keirin.nets.blocks.column_layout import ColumnLayout
from keirin.nets.blocks.dense import dense_stack
from keirin.plugins import TableShape
from keirin.plugins.definition import Params

# Adding a looked-up weight costs about two multiplications, and the further calls of a batch about this many.
_FIXED_COST = 2**20


class MlpNet(nn.Module):
    def __init__(self, params: Params, shape: TableShape) -> None:
        super().__init__()
        layout = ColumnLayout(shape, params)
        self.columns = ColumnEncoder(layout)
        sizes = [layout.d_encoded, *params["widths"], shape.d_out]
        self.layers = dense_stack(sizes, params, batch_norm=params["batch_norm"])

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """(n_rows, n_numeric) and (n_rows, n_categorical) to (n_rows, d_out)."""
        if torch.is_inference_mode_enabled() and numeric.is_cpu and self.gains_by_looking_up(len(numeric)):
            return self._looked_up(numeric, categorical)
        outputs: Tensor = self.layers(self.columns(numeric, categorical))
        return outputs

    @property
    def first(self) -> nn.Linear:
        layer = self.layers[0]
        assert isinstance(layer, nn.Linear)
        return layer

    def gains_by_looking_up(self, n_rows: int) -> bool:
        """Whether a CPU is quicker to add up the weights of a batch's codes than to multiply its one-hot inputs."""
        if (codes := self.columns.one_hot) is None:
            return False
        return n_rows * self.first.out_features * (codes.n_codes - 2 * len(codes.column)) > _FIXED_COST

    def _looked_up(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """The same, but for the last bits."""
        dense, codes = self.columns.apart(numeric, categorical)
        of_dense, of_codes = self.first.weight.detach().t().contiguous().tensor_split([dense.shape[1]])
        units = nn.functional.embedding_bag(codes, of_codes, mode="sum").addmm_(dense, of_dense).add_(self.first.bias)
        for layer in list(self.layers)[1:]:
            units = layer(units)
        return units

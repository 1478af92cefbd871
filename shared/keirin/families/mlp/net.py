from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn

from keirin.families.column_encoder import ColumnEncoder
from keirin.families.columns import ColumnLayout
from keirin.families.dropout import Dropout
from keirin.plugins import TableShape

_ACTIVATIONS = {"relu": nn.ReLU, "gelu": nn.GELU, "silu": nn.SiLU, "tanh": nn.Tanh}


class MlpNet(nn.Module):
    def __init__(
        self,
        shape: TableShape,
        *,
        widths: Sequence[int],
        activation: str,
        dropout: float,
        batch_norm: bool,
        numeric_encoding: str,
    ) -> None:
        super().__init__()
        layout = ColumnLayout(shape, numeric_encoding)
        sizes = [layout.d_encoded, *widths]
        self.columns = ColumnEncoder(layout)
        self.layers = nn.Sequential()
        for d_in, d_out in pairwise(sizes):
            self.layers.append(nn.Linear(d_in, d_out))
            if batch_norm:
                self.layers.append(nn.BatchNorm1d(d_out))
            self.layers.append(_ACTIVATIONS[activation]())
            if dropout:
                self.layers.append(Dropout(dropout))
        self.layers.append(nn.Linear(sizes[-1], shape.d_out))

    def forward(self, numeric: Tensor, categorical: Tensor) -> Tensor:
        """(n_rows, n_numeric) and (n_rows, n_categorical) to (n_rows, d_out)."""
        outputs: Tensor = self.layers(self.columns(numeric, categorical))
        return outputs

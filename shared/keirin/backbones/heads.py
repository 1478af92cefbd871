"""The last layers, on a backbone's features."""

from itertools import pairwise

from torch import Tensor, nn

from keirin.backbones.base import Backbone
from keirin.nets.blocks.dense import activation_and_dropout
from keirin.nets.blocks.dropout import Dropout
from keirin.plugins.definition import Params

_BACKBONE_LR_FACTOR = 0.01


class Head(nn.Module):
    def __init__(self, params: Params, d_features: int, d_out: int) -> None:
        super().__init__()
        sizes = [d_features, *params["widths"]]
        self.layers = nn.Sequential(nn.LayerNorm(d_features, elementwise_affine=False))
        if params["dropout"]:
            self.layers.append(Dropout(params["dropout"]))
        for d_in, width in pairwise(sizes):
            self.layers.extend([nn.Linear(d_in, width), *activation_and_dropout(params)])
        self.output = nn.Linear(sizes[-1], d_out)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def forward(self, features: Tensor) -> Tensor:
        """(n_rows, d_features) to (n_rows, d_out)."""
        outputs: Tensor = self.output(self.layers(features))
        return outputs


class FineTuned(nn.Module):
    def __init__(self, backbone: Backbone, params: Params, d_out: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = Head(params, backbone.d_features, d_out)

    def lr_factor(self, parameter_name: str) -> float:
        return _BACKBONE_LR_FACTOR if parameter_name.startswith("backbone.") else 1.0

    def forward(self, *given: Tensor, **named: Tensor) -> Tensor:
        """What the backbone takes, to (n_rows, d_out)."""
        outputs: Tensor = self.head(self.backbone(*given, **named))
        return outputs

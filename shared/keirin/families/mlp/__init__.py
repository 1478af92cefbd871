"""The multilayer perceptron: encoded columns, then Linear, BatchNorm, activation and Dropout for each width."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from marshmallow import fields

from keirin.nets.blocks.column_layout import NET_SPACE, ColumnLayout, NetSchema, n_dense_parameters, widths_field
from keirin.plugins import TableShape

if TYPE_CHECKING:
    from torch.nn import Module


class MlpSchema(NetSchema):
    widths = widths_field(256, 256)
    batch_norm = fields.Boolean(load_default=False)


class Mlp:
    schema = MlpSchema
    space: ClassVar[Mapping[str, Any]] = {
        "widths": {"each": [64, 128, 256, 384], "length": [1, 2, 3]},
        "batch_norm": [False, True],
        **NET_SPACE,
    }

    def n_parameters(self, params: Mapping[str, Any], shape: TableShape) -> int:
        layout = ColumnLayout(shape, params)
        sizes = [layout.d_encoded, *params["widths"], shape.d_out]
        return layout.n_parameters + n_dense_parameters(sizes, batch_norm=params["batch_norm"])

    def build(self, params: Mapping[str, Any], shape: TableShape) -> "Module":
        from keirin.families.mlp.net import MlpNet

        return MlpNet(params, shape)
